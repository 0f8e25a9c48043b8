# TrashCan (Hong, Fulton and Sattar, 2020). The frames are (c) JAMSTEC.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_trashcan
expected_layout: images/vid_<clip>_frame<n>.jpg and annotations/<image name>.json
size: [480, 272]
classes: {
  background: background, rov: rov, plastic: plastic, metal: metal, wood: wood, fabric: fabric,
  other trash: other trash, fish: fish, crab: crab, eel: eel, starfish: starfish,
  other animal: other animal, plant: plant
  }
megabytes: {archive: 230, files: 230, regions: 270}
content_hash: "3e4823dca3ad3261"
download:
  https://github.com/xiehou1314/TrashCan/archive/a222b618374aaa9e3c3a6c3d1891fc631b5724e8.zip: /original_data/
