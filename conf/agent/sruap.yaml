_target_: alenv.agents.sruap.Sruap
discard: halving  # or geometric
least: 10
