# Simulated. A few objects in tall grass, after the obstacle paper's ApMdSpiral.
_target_: alenv.simulator.drives.generate_task
terrain: meadow
frames: 1393
test_frames: 1000
rarity: 0.05
world: 1
views: [colour, texture, laser]  # any of colour, texture, laser, infrared
