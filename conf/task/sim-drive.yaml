# Simulated. Trees, fences and buildings along a farm road, after the paper's FmDriveDown.
_target_: alenv.simulator.drives.generate_task
terrain: farm
frames: 2030
test_frames: 1191
rarity: 0.6
world: 2
views: [colour, texture, laser]  # any of colour, texture, laser, infrared
