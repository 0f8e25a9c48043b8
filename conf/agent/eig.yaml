_target_: alenv.agents.eig.ExpectedInformationGain
words: 32  # the codebook size for each cell
