# UT Austin Road Dataset (Shah, Maurya, Singh, Gullapalli and Gadde, 2025), CC BY 4.0.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_austin
expected_layout: img/frame_<n>.jpg and labels/frame_<n>.txt, with numbers inside and outside 87000-208000
size: [512, 288]
max_frame_counts: [600, 250]
tasks:
  austin-pedestrian: {obstacle: [4], find: [pedestrian], draw: {rarity: 0.05}}
megabytes: {archive: 230, files: 230, paper: 40, dinov2: 370}
content_hash: "2c8591580e726245"
download:
  https://github.com/rbhdsks/UT_Austin_Road_Dataset/archive/7331817f841f6b6f78ca14741954e4eb63ea2895.zip: /(img|labels)/frame_
