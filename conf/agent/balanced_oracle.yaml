_target_: alenv.agents.balanced_oracle.BalancedOracle
