_target_: alenv.agents.residual.Residual
components: null  # null: a sixth of the feature count
pooling: topk  # or max, mean
k: 8
