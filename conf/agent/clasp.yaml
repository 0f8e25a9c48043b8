_target_: alenv.agents.clasp.Clasp
stratified_fraction: 0.66  # of the picks, which is divided evenly among the classes
sample: 32768  # random patches that are scored for each batch
