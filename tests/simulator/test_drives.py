"""Simulated drives and the query tasks generated from them."""

import numpy as np
import pytest

import alenv
from alenv.evaluation.rollout import make_env
from alenv.records.suites import Suite
from alenv.simulator.drives import SimulatedDrive
from alenv.utils.files import get_data_directory

SMALL_TASK_PARAMETERS = {"frames": 24, "test_frames": 24, "rarity": 0.5}


def render_patch_means(seed, frame_index):
    frame = SimulatedDrive("course", 100, 0.1, (seed, 0)).render_frame(frame_index)
    return frame.color.reshape(15, 16, 20, 16, 3).mean(axis=(1, 3))


def list_generated_directories():
    return sorted(get_data_directory().glob("arrays/generated-course*"))


def test_frames_are_deterministic_and_consecutive_frames_are_near_duplicates():
    patch_means = render_patch_means(0, 10)
    assert (patch_means == render_patch_means(0, 10)).all()
    next_frame_distance = abs(patch_means - render_patch_means(0, 11)).mean()
    other_world_distance = abs(patch_means - render_patch_means(1, 10)).mean()
    assert next_frame_distance < other_world_distance / 2


def test_laser_height_is_zero_on_the_ground_and_positive_on_obstacles():
    drive = SimulatedDrive("farm", 100, 1, (0, 0))
    frames = [drive.render_frame(index) for index in range(0, 100, 10)]
    heights = np.array([frame.laser_height for frame in frames])
    is_obstacle_return = np.array(
        [frame.obstacle_mask & (frame.laser_range > 0) for frame in frames]
    )
    assert abs(np.median(heights[:, -20:, 150:170])) < 0.05
    assert np.median(heights[is_obstacle_return]) > 0.5


def test_view_subsets_select_from_35_features_and_share_the_stored_arrays():
    full_task = alenv.load_task("sim-course", views=None, **SMALL_TASK_PARAMETERS)
    directories = list_generated_directories()
    subset = alenv.load_task("sim-course", views=["infrared", "colour"], **SMALL_TASK_PARAMETERS)
    view_sizes = {view: len(columns) for view, columns in full_task.views.items()}
    assert view_sizes == {"colour": 5, "texture": 24, "laser": 4, "infrared": 2}
    assert full_task.pool_features.shape == (24, 300, 35)
    assert (subset.test_features == full_task.test_features[..., [0, 1, 2, 3, 4, 33, 34]]).all()
    assert subset.fingerprint != full_task.fingerprint
    assert list_generated_directories() == directories
    assert not np.allclose(full_task.pool_features[0], full_task.test_features[0])


@pytest.mark.parametrize(
    ("parameters", "pattern"),
    [
        ({"rarity": 0}, "rarity"),
        ({"frames": 10**9}, "frames"),
        ({"world": -1}, "world"),
        ({"colour": 1}, "colour"),
        ({"views": ["sonar"]}, "sonar"),
    ],
)
def test_invalid_parameter_raises(parameters, pattern):
    with pytest.raises(alenv.AlenvError, match=pattern):
        alenv.load_task("sim-course", **SMALL_TASK_PARAMETERS | parameters)


@pytest.mark.slow
@pytest.mark.parametrize("task_name", ["sim-course", "sim-meadow"])
def test_low_rarity_task_is_learnable_and_manual_outperforms_random(task_name):
    task = alenv.load_task(task_name)
    env, reference_aucs = make_env(task), []
    for seed in range(1000, 1005):
        env.reset(seed=seed)
        reference_aucs.append(env.reference()["auc"])
    manual_score, random_score = (
        alenv.evaluate(agent_name, task, range(1000, 1010)).score.mean()
        for agent_name in ("manual", "random")
    )
    assert task.fingerprint == Suite.from_name("query-sim-v1").tasks[task_name].fingerprint
    assert task.rarity < 0.15
    assert 0.9 < np.mean(reference_aucs) < 0.995
    assert manual_score > random_score + 0.05
