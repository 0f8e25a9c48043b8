_target_: alenv.agents.greedy.Greedy
candidates: 32
