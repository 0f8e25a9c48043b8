# Thai highway cameras (Neupane, Horanont and Aryal, 2022), whose terms ask for that citation.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_thaicctv
expected_layout: images/cam*.jpg and labels/cam*.txt, from cam13 or cam23 and from another camera
size: [480, 272]
max_frame_counts: [600, 250]
tasks:
  thaicctv-bus: {obstacle: [1], find: [bus]}
megabytes: {archive: 500, files: 120, paper: 60, dinov2: 520}
content_hash: "e6f7c6c0fd9ac88f"
download:
  https://github.com/Albertojserr/Vehicles-Classification/archive/2612e7626c01279731ce8f813b751ac766c0cfcd.zip: /Practica2/.*/cam
