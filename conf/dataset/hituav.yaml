# HIT-UAV (Suo, Wang, Zhang, Chen, Zhou and Shi, 2023), CC BY 4.0.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_hituav
expected_layout: normal_xml/JPEGImages, normal_xml/Annotations and normal_json/annotations
size: [512, 416]
max_frame_counts: [600, 250]
tasks:
  hituav-bicycle: {obstacle: [Bicycle], find: [bicycle]}
  hituav-vehicle: {obstacle: [OtherVehicle], find: [truck]}
megabytes: {archive: 830, files: 210, paper: 90, dinov2: 740, search: 50}
content_hash: "3d4cbbe18ee29313"
download:
  https://github.com/suojiashun/HIT-UAV-Infrared-Thermal-Dataset/archive/f8100db7ce3ab602005dd9f32854bb57d4de9b87.zip: /normal_(xml|json/annotations)/
