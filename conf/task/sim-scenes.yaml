# Simulated. Eight kinds of outdoor environment.
_target_: alenv.simulator.scenes.generate_task
grid: [4, 4]
per_class: 100
world: 0
