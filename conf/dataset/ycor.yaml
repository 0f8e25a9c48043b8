# Yamaha-CMU Off-Road (Maturana, Chou, Uenoyama and Scherer, 2018), CC BY 4.0.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_ycor
expected_layout: <id>/rgb.jpg and <id>/labels.png, with test ids 412-598 among them
size: [512, 272]
tasks:
  ycor-obstacle: {obstacle: [5], find: [obstacle]}
  ycor-puddle: {obstacle: [4], find: [puddle]}
  ycor-terrain: {obstacle: [5, 6, 7]}
classes: {
  smooth trail: 1, traversable grass: 2, rough trail: 3, puddle: 4, obstacle: 5, low vegetation: 6,
  high vegetation: 7, sky: 8
  }
megabytes: {archive: 140, files: 140, paper: 70, dinov2: 640, regions: 290}
content_hash: "54082c0370769cee"
download:  # archive URL: a pattern in the paths of the members to extract
  https://github.com/thatsrux/Off-Road-Image-Segmentation/archive/1fabcfb7d9394d25f4beeff037fb474295dc758c.zip: /train/
