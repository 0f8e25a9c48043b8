_target_: alenv.features.cell_features.Rich
