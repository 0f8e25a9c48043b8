# Simulated. Small objects beside a trail, after the obstacle paper's FmObsCourseNonPoles.
_target_: alenv.simulator.drives.generate_task
terrain: course
frames: 436
test_frames: 558
rarity: 0.1
world: 0
views: [colour, texture]  # any of colour, texture, laser, infrared
