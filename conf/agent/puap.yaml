_target_: alenv.agents.puap.Puap
greedy: true  # false ranks single cells by the first gain map
