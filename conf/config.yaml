# The primary config of `alenv run`. Its keys, types and defaults come from the schema
# `alenv_settings`, which is RunSchema in alenv/sweeps/schema.py. See `alenv run --help`.
defaults:
  - alenv_settings
  - _self_
  - task: sim-course
  - agent: random
  - learner: default  # the learner that the task specifies
  - suite: null

hydra:
  job:
    chdir: false
  run:
    dir: ${out}/.sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: ${out}/.sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
  hydra_logging:
    loggers:  # alenv shows its own progress bar
      hydra: {level: WARNING}
      hydra_plugins.hydra_joblib_launcher: {level: WARNING}
