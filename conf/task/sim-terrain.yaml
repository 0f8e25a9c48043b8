# Simulated. Ten classes, some of them rare, on short drives through seven kinds of terrain.
_target_: alenv.simulator.regions.generate_task
frames: 180
test_frames: 60
world: 0
views: [colour, texture, laser, infrared]  # any of these
