"""Creating a `FixationTask` from features of extreme magnitude, and from invalid labels."""

import numpy as np
import pandas as pd
import pytest

import alenv
from alenv.fixation.env import FixationEnv

LABELS = np.arange(60) % 3


def make_features():
    rng = np.random.default_rng(0)
    return rng.normal(size=(60, 4, 50)) + 0.3 * rng.normal(size=(3, 4, 50))[LABELS]


def compute_accuracy(features, learner):
    task = alenv.FixationTask.from_arrays(features, LABELS, (2, 2), groups=np.arange(60) // 30)
    env = FixationEnv(task, learner=learner)
    env.reset(seed=0)
    return env.reference()["accuracy"]


@pytest.mark.parametrize("learner", ["knn", "gaussian", "linear"])
def test_accuracy_is_invariant_to_a_common_scale(learner):
    features = make_features()
    expected = compute_accuracy(features, learner)
    assert expected > 0.7
    for factor in (1e-300, 1e-50, 1e-25, 1e-12, 1e11, 2e17):
        assert compute_accuracy(features * factor, learner) == expected


@pytest.mark.parametrize(
    "labels",
    [pd.Series(["a", 1] * 30), pd.Series(["a", "b", None] * 20, dtype="string"), [[0], [1, 2]]],
)
def test_invalid_labels_are_rejected(labels):
    with pytest.raises(alenv.AlenvError, match="labels"):
        alenv.FixationTask.from_arrays(make_features(), labels, (2, 2))
