"""Creating, validating and storing a `RegionTask`."""

import numpy as np
import pandas as pd
import pytest

import alenv
from tests.region.helpers import make_region_env, make_region_task, run_actions


def make_sample_arguments():
    labels = np.arange(30) % 3
    features = 3 * np.eye(3)[labels] + np.random.default_rng(0).normal(0, 0.1, (30, 3))
    return {
        "features": features,
        "labels": labels,
        "test_features": features,
        "test_labels": labels,
    }


def make_sample_task(**changes):
    return alenv.RegionTask.from_arrays(**make_sample_arguments() | changes)


def test_samples_are_images_with_one_patch():
    task = make_sample_task()
    assert (task.pool_features.shape, task.grid, task.pool_size) == ((30, 1, 3), (1, 1), 24)
    assert task.class_names == ("0", "1", "2")
    env = make_region_env(task)
    assert run_actions(env, range(24))[1][-1]["accuracy"] == env.reference()["accuracy"] == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
def test_labels_can_have_any_numeric_dtype(dtype):
    labels = np.arange(30) % 3 * 100
    task = make_sample_task(labels=labels.astype(dtype), class_names=range(201))
    assert task.pool_labels.ravel().tolist() == labels.tolist()
    assert task.label_schema.class_count == 201


def test_gaps_in_the_labels_do_not_change_noisy_scores():
    labels = np.array([1, 2, 70])[np.arange(30) % 3]
    task = make_sample_task(labels=labels, test_labels=labels)
    assert task.class_names == ("1", "2", "70")
    envs = (make_region_env(source, label_noise=0.4) for source in (task, make_sample_task()))
    scores, expected = ([info["miou"] for info in run_actions(env, range(24))[1]] for env in envs)
    assert scores == expected


def test_ignore_excludes_a_value_of_unsigned_labels():
    labels = np.array([0, 1, 255] * 10, np.uint8)
    task = make_sample_task(labels=labels, test_labels=labels, ignore=255)
    assert task.class_names == ("0", "1")
    assert task.pool_labels.ravel().tolist() == task.test_labels.ravel().tolist() == [0, 1, -1] * 10


def test_255_is_a_class_if_254_is():
    assert make_sample_task(labels=[0, 254, 255] * 10).class_names[-2:] == ("254", "255")


def test_data_frames_must_have_equal_columns():
    features = pd.DataFrame(make_sample_arguments()["features"], columns=["a", "b", "c"])
    task = make_sample_task(features=features, test_features=features)
    assert np.array_equal(task.test_features, make_sample_task().test_features)
    with pytest.raises(alenv.AlenvError, match="test_features"):
        make_sample_task(features=features, test_features=features[["a", "c", "b"]])


def test_column_that_is_constant_in_the_pool_does_not_affect_the_scores():
    features = make_sample_arguments()["features"]
    pool = np.c_[features, np.full(30, 0.1)]
    envs = (
        make_region_env(make_sample_task(features=pool, test_features=test))
        for test in (pool, np.c_[features, np.linspace(-1e6, 1e6, 30)])
    )
    expected, infos = (run_actions(env, range(24))[1] for env in envs)
    assert infos == expected


@pytest.mark.parametrize(
    ("changes", "parameter"),
    [
        ({"features": np.full((30, 3), np.nan)}, "features"),
        ({"features": np.zeros(30)}, "features"),
        ({"features": np.zeros((0, 3))}, "features"),
        ({"features": [[1, 2], [3]]}, "features"),
        ({"test_features": np.full((30, 3), np.inf)}, "test_features"),
        ({"test_features": np.zeros((30, 4))}, "test_features"),
        ({"labels": np.arange(29) % 3}, "labels"),
        ({"labels": np.eye(3)[np.arange(30) % 3]}, "labels"),
        ({"labels": np.arange(30) % 3 - 2}, "labels"),
        ({"labels": np.arange(30) / 2}, "labels"),
        ({"labels": [np.nan, 0, 1] * 10}, "labels"),
        ({"labels": ["road", "sky"] * 15}, "labels"),
        ({"labels": [None, 0, 1] * 10}, "labels"),
        ({"labels": [0, 10**9] * 15}, "labels"),
        ({"labels": [[0], [1, 2]]}, "labels"),
        ({"labels": np.ma.masked_equal(np.arange(30) % 3, 2)}, "labels"),
        ({"labels": np.array([0, 1, 255] * 10, np.uint8)}, "ignore=255"),
        ({"test_labels": [0, 1, 255] * 10}, "ignore=255"),
        ({"ignore": [0, 255]}, "ignore"),
        ({"views": [[0], [1, 2]]}, "views"),
        ({"labels": [1, -1] * 15}, "pool"),
        ({"labels": [-1] * 30, "test_labels": [-1] * 30}, "pool"),
        ({"test_labels": [2] * 30}, "test set"),
        ({"class_names": ["road", "sky"]}, "labels"),
        ({"class_names": ["road", "sky", "road"]}, "class_names"),
        ({"class_names": "abc"}, "class_names"),
        ({"grid": (2, 2)}, "grid"),
        ({"grid": (-1, -1)}, "grid"),
    ],
)
def test_invalid_input_is_named_in_the_error(changes, parameter):
    with pytest.raises(alenv.AlenvError, match=parameter):
        make_sample_task(**changes)


def test_class_that_the_pool_lacks_counts_with_an_iou_of_zero():
    labels = np.arange(30) % 3
    env = make_region_env(make_sample_task(labels=np.where(labels == 2, -1, labels)))
    info = run_actions(env, range(24))[1][-1]
    assert info["class_iou"]["2"] == 0
    assert info["balanced_accuracy"] == pytest.approx(2 / 3)


def test_class_that_the_test_set_lacks_is_not_averaged():
    labels = np.arange(30) % 3
    env = make_region_env(make_sample_task(test_labels=np.where(labels == 0, -1, labels)))
    info = run_actions(env, range(24))[1][-1]
    assert (info["class_iou"], info["miou"]) == ({"1": 1, "2": 1}, 1)


def test_saved_task_has_the_same_pools_and_scores():
    task = make_region_task()
    alenv.save_task(task, "mine")
    original, loaded = (make_region_env(source, budget=40) for source in (task, "mine"))
    assert np.array_equal(original.action_ids, loaded.action_ids)
    assert run_actions(original, range(40))[1] == run_actions(loaded, range(40))[1]
