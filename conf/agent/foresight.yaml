_target_: alenv.agents.foresight.Foresight
donors: 96  # the number of prior scenes that are sampled at each step
likeness: 0.25  # approximately the nearest fraction of a class that donors are sampled from
steadying: 0.3  # the weight of the donors' own outcomes
