# ATLANTIS (Erfani, Wu, Wu, Wang and Goharian, 2022): Creative Commons and US Government photographs.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_atlantis
expected_layout: images and masks, each with train/<theme> and test/<theme>
size: [512, 384]
# The 14 kinds of liquid water are merged. Classes in under 2% of the training images are ignored.
classes: {
  water: [7, 13, 16, 17, 19, 20, 32, 33, 34, 35, 36, 38, 45, 55], bicycle: 1, boat: 2,
  breakwater: 3, bridge: 4, building: 5, car: 8, cliff: 9, culvert: 10, dam: 12, fence: 14,
  glaciers: 18, levee: 21, lighthouse: 22, mangrove: 23, marsh: 24, offshore platform: 26,
  person: 28, pier: 29, pipeline: 30, pole: 31, road: 37, ship: 39, shoreline: 40, sidewalk: 41,
  sky: 42, snow: 43, spillway: 44, terrain: 46, traffic sign: 47, truck: 49, vegetation: 51,
  wall: 52, water tower: 53, wetland: 56
  }
megabytes: {archive: 640, files: 600, regions: 420}
content_hash: "980c6808c7d44f57"
download:
  https://github.com/smhassanerfani/atlantis/archive/63c4d8fb46b0cde2445966714525b9a77d2fd267.zip: /atlantis/(images|masks)/
