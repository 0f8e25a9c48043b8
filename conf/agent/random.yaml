_target_: alenv.agents.random.Random
