_target_: alenv.agents.variance_reduction.VarianceReduction
sample: 49152  # random patches that are weighted for each batch
targets: 2048  # patches at which the variance is measured
candidates: 1024  # actions that are evaluated
teacher_weight: 0.6  # for single patches; 0 leaves the variance alone
