# SUIM (Islam and others, 2020). No terms for the images were found.
_target_: alenv.datasets.public.DriveDataset
layout: alenv.datasets.layouts.split_suim
layout_settings:
  near_copies:
    [d_r_386_, f_r_403_, f_r_1892_, n_l_0_, n_l_26_, n_l_29_, n_l_79_, n_l_87_, n_l_100_, n_l_102_]
expected_layout: train_val and TEST, each with images/<name>.jpg and masks/<name>.bmp
size: [512, 384]
classes: {
  water: 0, diver: 1, plant: 2, wreck: 3, robot: 4, reef: 5, fish: 6, sea floor: 7
  }
megabytes: {archive: 1500, files: 1900, regions: 380}
content_hash: "977f7f116aec9045"
download:
  https://github.com/SaiKrishna1207/Underwater-Image-Segmentation/archive/78def27e577b10e6722c02807bdcfeb7ba53d760.zip: /data/(train_val|TEST)/(images|masks)/[^/]+$
