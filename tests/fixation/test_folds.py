"""The construction of fixation tasks and their cross-validation folds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alenv
from alenv import AlenvError, FixationTask
from tests.fixtures.tasks import make_fixation_task

TASK = make_fixation_task()


@given(st.integers(0, 99))
def test_folds_are_a_stratified_partition_that_does_not_split_duplicates(seed):
    features = TASK.features.copy()
    features[7], features[10] = features[3], features[4]  # scenes 3 and 7 differ in class
    task = FixationTask.from_arrays(features, TASK.labels, (2, 3))
    folds = task.draw_folds(np.random.default_rng(seed))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(150))
    for prior, test in folds:
        assert sorted([*prior, *test]) == list(range(150))
        assert (3 in test, 4 in test) == (7 in test, 10 in test)
        assert abs(np.bincount(TASK.labels[test]) - 5).max() <= 2


def test_built_in_task_samples_balanced_classes():
    task = alenv.load_task("digits")
    prior, test = task.draw_folds(np.random.default_rng(0))[0]
    assert np.bincount(task.labels[[*prior, *test]]).tolist() == [174] * 10


def test_groups_linked_by_a_duplicate_scene_share_a_fold():
    features, groups = TASK.features.copy(), [f"clip {index // 5}" for index in range(150)]
    features[149] = features[0]
    task = FixationTask.from_arrays(features, TASK.labels, (2, 3), groups=groups)
    folds = task.draw_folds(np.random.default_rng(0))
    assert len(folds) == 10
    for prior, test in folds:
        assert not set(prior // 5) & set(test // 5)
        assert (1 in test) == (148 in test)


def test_saved_task_preserves_class_names_and_groups():
    names, groups = np.array([2, 10, 33])[TASK.labels], np.arange(150) // 3
    alenv.save_task(FixationTask.from_arrays(TASK.features, names, (2, 3), groups=groups), "named")
    task = alenv.load_task("named")
    assert [task.classes[label] for label in task.labels] == list(map(str, names))
    assert (task.groups == groups).all()


@pytest.mark.parametrize(
    ("labels", "grid", "pattern"),
    [
        (TASK.labels, (4, 4), r"\b6\b"),
        (np.zeros(150), (2, 3), "class"),
        ([np.nan] * 150, (2, 3), r"labels\[0\]"),
    ],
    ids=["grid_mismatch", "single_class", "missing_label"],
)
def test_from_arrays_rejects_invalid_input(labels, grid, pattern):
    with pytest.raises(AlenvError, match=pattern):
        FixationTask.from_arrays(TASK.features, labels, grid)
