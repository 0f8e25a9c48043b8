# WaterScenes (Yao and others, 2024), a sample of 1,000 frames. CC BY-NC-SA 4.0: not for commercial use.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_waterscenes
expected_layout: JPEGImages, SegmentationClass and Annotations side by side
size: [512, 288]
max_frame_counts: [600, 250]
tasks:
  waterscenes-vessel: {obstacle: [6], find: [tour boat]}
classes: {
  background: 0, pier: 1, buoy: 2, sailor: 3, ship: 4, boat: 5, vessel: 6, kayak: 7, water: 8
  }
megabytes: {archive: 240, files: 220, paper: 70, dinov2: 570, regions: 310}
content_hash: "cb42583564cf8462"
download:
  https://github.com/Seonghak35/ASY-VRNet/archive/07cd125b1d7e299e705d53673b6e675cfd007d8b.zip: /VOCdevkit/VOC2007/
