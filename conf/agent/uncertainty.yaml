_target_: alenv.agents.uncertainty.Uncertainty
start: scout  # acts until both classes are labelled; any query agent, such as random or residual
pooling: topk  # or max, mean
k: 8
