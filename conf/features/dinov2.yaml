_target_: alenv.features.dinov2.Dinov2
model: facebook/dinov2-small  # at a pinned revision
