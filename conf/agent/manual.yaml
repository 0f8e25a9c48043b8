_target_: alenv.agents.manual.Manual
share: 0.25  # the fraction of the obstacle frames that is listed, by obstacle patch count
least: 20  # the minimum length of the list
