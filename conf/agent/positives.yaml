_target_: alenv.agents.positives.Positives
start: scout  # acts until both classes are labelled; any query agent, such as random or residual
pooling: topk  # or max, mean
k: 8
