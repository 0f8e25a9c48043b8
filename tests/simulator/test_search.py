"""The simulated search task."""

import alenv


def test_odd_frames_contain_an_obstacle_and_all_frames_have_glances():
    task = alenv.load_task("sim-search", frames=20, grid=[3, 4])
    assert task.labels.tolist() == [0, 1] * 10
    assert task.glances.shape == (20, 12, 8, 8)
