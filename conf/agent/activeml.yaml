_target_: alenv.agents.activeml.ActiveMl
strategy: UncertaintySampling  # a class of skactiveml.pool
options: null  # keyword arguments for that class
pooling: topk  # or max, mean
k: 8
start: scout  # acts until both classes are labelled; any query agent, such as random or residual
