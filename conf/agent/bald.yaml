_target_: alenv.agents.bald.Bald
start: scout  # acts until both classes are labelled; any query agent, such as random or residual
samples: 15
pooling: topk  # or max, mean
k: 8
