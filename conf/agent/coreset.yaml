_target_: alenv.agents.coreset.CoreSet
