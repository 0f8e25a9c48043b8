_target_: alenv.agents.badge.Badge
start: scout  # acts until both classes are labelled; any query agent, such as random or residual
