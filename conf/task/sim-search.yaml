# Simulated. A narrow camera looks for a small obstacle among plants, steered by a coarse glance.
_target_: alenv.simulator.search.generate_task
grid: [6, 8]
frames: 400
world: 0
