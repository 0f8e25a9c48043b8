# MSRS (Tang, Yuan, Zhang, Jiang and Ma, 2022): its test pairs, with third-party boxes.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_msrs
expected_layout: vi/<name>.png, ir/<name>.png and test/<name>.txt, with ids on both sides of 01182
size: [480, 360]
tasks:
  msrs-person: {obstacle: [0]}
megabytes: {archive: 630, files: 160, paper: 30, dinov2: 190}
content_hash: "4ef581f255797492"
download:
  https://github.com/ycc568/my-seafusion/archive/cff58e5c005f5b189010b5de5f5869277852dfa8.zip: /datasets/test_imgs/
  https://github.com/Lele-3/MSRS-detection-label/archive/cb6ffc0a3ee64f979d79a6a0ebf666761decb16a.zip: /test/
