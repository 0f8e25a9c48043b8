_target_: alenv.agents.centre.CentreFirst
