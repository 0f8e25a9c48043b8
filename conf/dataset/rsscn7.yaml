# RSSCN7 (Zou, Ni, Zhang and Wang, 2015).
_target_: alenv.datasets.public.SceneDataset
layout: alenv.datasets.scene_layouts.find_rsscn7_scenes
expected_layout: aGrass/<name>.jpg to gParking/<name>.jpg
tasks: [rsscn7]
megabytes: {archive: 370, files: 370, hog: 60, rich: 70, dinov2: 120}
content_hash: "63f0c02af62a476c"
download:
  https://github.com/palewithout/RSSCN7/archive/6d77849df87d242b323184ab096e44dd63730c7e.zip: /
