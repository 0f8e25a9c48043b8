_target_: alenv.agents.fisher.Fisher
start: scout  # acts until both classes are labelled; any query agent, such as random or residual
candidates: 12
