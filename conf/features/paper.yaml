_target_: alenv.features.patch_features.PaperFeatures
