# Frozen: any change is a new version.
description: "Simulated terrain and handwritten digits, labelled by 200 single patches or samples. No download."
seeds: 20
budget: 200
batch: 10
region: patch
tasks:
  sim-terrain:
    {fingerprint: "5033450082486b72", learner: "ridge(whiten=False)"}
  digits-pool:
    {fingerprint: "2fd4f22a9ab34e96", learner: "ridge(whiten=False)"}
