# Cracks and Potholes in Road Images (Passos, Cassaniga, Fernandes, Medeiros and Comunello, 2020), MIT.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_potholes
expected_layout: <id>_RAW.jpg and <id>_POTHOLE.png, from the highways RS_386 and DF_080 or DF_251
size: [512, 320]
max_frame_counts: [600, 250]
tasks:
  potholes: {obstacle: [255], find: [pothole]}
megabytes: {archive: 250, files: 250, paper: 70, dinov2: 610, search: 50}
content_hash: "0f500b463a9c21bb"
download:
  https://github.com/biankatpas/Cracks-and-Potholes-in-Road-Images-Dataset/archive/1f200541d2e88596fb9dcd91f4262c1ac5f6202e.zip: /Dataset/
