_target_: alenv.agents.ppo.QueryPolicy
weights: null  # a file from benchmarks/train_ppo.py; null: alenv's own weights
