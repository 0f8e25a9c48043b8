"""Simulated scenes for fixation."""

import pytest

import alenv
from alenv.simulator.scenes import SCENE_TERRAINS, render_scene


def test_scenes_of_one_class_differ():
    assert len(SCENE_TERRAINS) == 8
    assert abs(render_scene("farm", 0, 0).astype(float) - render_scene("farm", 0, 1)).mean() > 10


@pytest.mark.slow
def test_accuracy_with_one_cell_is_far_below_full_scene_accuracy():
    scores = alenv.evaluate("random", "sim-scenes", [1000], 16).score
    assert scores[0] + 0.2 < scores[15]
    assert 0.7 < scores[15] < 0.95
