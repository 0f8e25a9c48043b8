_target_: alenv.agents.prompted.Prompted
k: 32  # the number of top patches that are averaged
variety: 3.0  # the penalty, in standard deviations, for an image identical to a pick
patience: 20  # the number of picks after which coverage has the same weight as novelty
match_k: 8  # the number of top patches that are averaged for the description's match
