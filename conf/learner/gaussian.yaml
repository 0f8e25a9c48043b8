_target_: alenv.fixation.gaussian.GaussianScores
ridge: 0.3
shrinkage: 0.1
