"""Named agents, tasks, learners, features, public sets and suites, as Hydra groups."""
