# Frozen: any change is a new version.
description: "Simulated drives."
seeds: 50
budget: 20
tasks:
  sim-course: {fingerprint: "a793cb6f88e0b72d", learner: logistic}
  sim-meadow: {fingerprint: "7aae3f1ac6aa293a", learner: logistic}
  sim-drive: {fingerprint: "a58dd45bcdbe20d4", learner: logistic}
