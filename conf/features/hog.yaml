_target_: alenv.features.cell_features.Hog
bins: 9
floor: 0.135  # added to every bin; see docs/fixation.md
