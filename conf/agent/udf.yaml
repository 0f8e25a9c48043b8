_target_: alenv.agents.udf.Udf
pooling: topk  # or max, mean
k: 8
nodes: 160  # on each side of the density's grid
