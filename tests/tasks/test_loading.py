"""`save_task` and `load_task`."""

import numpy as np
import pytest

import alenv
from alenv.labels import BINARY_SCHEMA, LabelSchema
from tests.fixtures.tasks import make_fixation_task, make_query_arrays, make_query_task

pytestmark = pytest.mark.usefixtures("empty_data_directory")


def test_saved_task_gives_the_same_scores():
    task = make_query_task()
    alenv.save_task(task, "saved")
    assert alenv.evaluate("udf", "saved", 1).score.equals(alenv.evaluate("udf", task, 1).score)
    assert alenv.load_task("saved").label_schema == BINARY_SCHEMA


def test_overwriting_requires_replace_and_does_not_modify_an_open_task():
    original, replacement = make_query_task(0), make_query_task(1)
    alenv.save_task(original, "mine")
    alenv.save_task(make_query_task(0), "mine")
    open_task = alenv.load_task("mine")
    with pytest.raises(alenv.AlenvError, match="replace=True"):
        alenv.save_task(replacement, "mine")
    alenv.save_task(replacement, "mine", replace=True)
    assert np.array_equal(open_task.pool_features, original.pool_features)
    assert np.array_equal(alenv.load_task("mine").pool_features, replacement.pool_features)
    assert alenv.load_task("mine").fingerprint != open_task.fingerprint


def test_saved_task_keeps_its_class_names():
    task = make_fixation_task()
    labels = np.array(["road", "field", "città"])[task.labels]
    alenv.save_task(alenv.FixationTask.from_arrays(task.features, labels, (2, 3)), "mine")
    loaded = alenv.load_task("mine")
    assert np.array(loaded.classes)[loaded.labels].tolist() == labels.tolist()
    assert loaded.label_schema == LabelSchema(("città", "field", "road"))


@pytest.mark.parametrize("C", [0.3, np.float64(0.3)])
def test_saved_task_keeps_its_learner(C):
    alenv.save_task(alenv.QueryTask.from_arrays(*make_query_arrays(), C=C, components=2), "mine")
    assert alenv.load_task("mine").learner == ("logistic", {"C": 0.3, "components": 2})
