# Vocal folds in laryngeal endoscopy (Laves, Bicker, Kahrs and Ortmaier, 2019), CC BY 4.0.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_vocalfolds
expected_layout: img and annot, each with patient<p>/seq<s>/<n>.png
size: [384, 384]
classes: {
  vocal folds: 1, other tissue: 2, glottal space: 3, pathology: 4, tool: 5, intubation: 6
  }
megabytes: {archive: 210, files: 210, regions: 310}
content_hash: "d221c7ae9fb3a7ae"
download:
  https://github.com/imesluh/vocalfolds/archive/82485aea8db1fe87d5a2f6bab8997a1f4ce9d9c4.zip: /(img|annot)/
