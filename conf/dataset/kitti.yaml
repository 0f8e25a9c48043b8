# KITTI semantics (Abu Alhaija and others, 2018). CC BY-NC-SA 3.0: not for commercial use.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_kitti
expected_layout: image_2/<n>_10.png and semantic_rgb/<n>_10.png
size: [1024, 304]
# Cityscapes' 19 evaluation classes.
classes: {
  road: "#804080", sidewalk: "#f423e8", building: "#464646", wall: "#66669c", fence: "#be9999",
  pole: "#999999", traffic light: "#faaa1e", traffic sign: "#dcdc00", vegetation: "#6b8e23",
  terrain: "#98fb98", sky: "#4682b4", person: "#dc143c", rider: "#ff0000", car: "#00008e",
  truck: "#000046", bus: "#003c64", train: "#005064", motorcycle: "#0000e6", bicycle: "#770b20"
  }
megabytes: {archive: 160, files: 160, regions: 240}
content_hash: "57fe99ccc6d69aab"
download:
  https://github.com/ika-rwth-aachen/acdc-notebooks/archive/93f610a07ddb0926237c12d2659a71888d9e8074.zip: /datasets/kitti/(image_2|semantic_rgb)/
