_target_: alenv.agents.class_balanced.ClassBalanced
sample: 32768  # random patches that are scored for each batch
