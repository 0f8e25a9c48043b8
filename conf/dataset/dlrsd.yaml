# DLRSD (Shao, Yang and Zhou, 2018): masks for UC Merced's aerial images.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_dlrsd
expected_layout: images/<scene>/<name>.tif and masks/<scene>/<name>.png
size: [256, 256]
classes: {
  airplane: 1, bare soil: 2, buildings: 3, cars: 4, chaparral: 5, court: 6, dock: 7, field: 8,
  grass: 9, mobile home: 10, pavement: 11, sand: 12, sea: 13, ship: 14, tanks: 15, trees: 16,
  water: 17
  }
megabytes: {archive: 340, files: 430, regions: 140}
content_hash: "0312f904c6c05c8b"
download:
  https://github.com/varunkar2003/dlrsd_lclu/archive/2a53ad3c4415c053d9442651659e327338be0d76.zip: /DLRSD/(images|masks)/
