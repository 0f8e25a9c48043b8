# UC Merced Land Use (Yang and Newsam, 2010).
_target_: alenv.datasets.public.SceneDataset
layout: alenv.datasets.scene_layouts.find_ucmerced_scenes
expected_layout: <class>/<name>.tif
tasks: [ucmerced]
megabytes: {archive: 460, files: 410, hog: 40, rich: 50, dinov2: 90}
content_hash: "1d247d908966b2fc"
download:
  https://github.com/shounakd56/GNR638_Assignment_1/archive/31922d8611bf03deb318d9e4915f514fbe93b961.zip: /Images/
