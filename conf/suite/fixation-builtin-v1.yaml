# Frozen: any change is a new version.
description: "Handwritten digits and simulated scenes."
seeds: 3
budget: 4
tasks:
  digits: {fingerprint: "01a3ba66a4cd22e5", learner: knn}
  sim-scenes: {fingerprint: "b3ff7d63eb0753c4", learner: knn}
  sim-scenes-8x8: {fingerprint: "b1fa181260a36f4d", learner: knn}
