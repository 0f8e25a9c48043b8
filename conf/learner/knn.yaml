_target_: alenv.fixation.neighbours.CosineNeighbours
neighbours: 10
