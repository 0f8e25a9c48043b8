_target_: alenv.agents.margin.Margin
pooling: topk  # or max, mean
k: 8
sample: 32768  # random patches that are scored for each batch
