# Eight outdoor scene categories (Oliva and Torralba, 2001).
_target_: alenv.datasets.public.SceneDataset
layout: alenv.datasets.scene_layouts.find_scenes8_scenes
expected_layout: <class>/<name>.jpg or <class>_<name>.jpg
tasks: [scenes8]
megabytes: {archive: 130, files: 130, hog: 60, rich: 70, dinov2: 120}
content_hash: "5d134b32921e377f"
download:
  https://github.com/alex21th/MCV-M3-Project/archive/f44c6474d72362528c14650b04f3a13adc060a4c.zip: /data/MIT_split/
