_target_: alenv.agents.uherding.UHerding
candidates: 2560  # random actions from which each batch is selected
