_target_: alenv.agents.ripu.Ripu
radius: 1  # in patches, so the window is 3 x 3
sample: 65536  # patches, in whole random images, that are scored for each batch
