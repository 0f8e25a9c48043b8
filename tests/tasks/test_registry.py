"""Task names, and the parameters that apply when a prepared task is loaded."""

import mmap

import numpy as np
import pytest

import alenv
from alenv.errors import NotPreparedError
from tests.fixtures.datasets import write_dataset
from tests.fixtures.tasks import (
    PREPARE_ARGUMENTS,
    make_fixation_task,
    make_query_arrays,
    make_query_task,
    write_drive,
)

pytestmark = pytest.mark.usefixtures("empty_data_directory")


@pytest.mark.parametrize("name", ["../x", "digits", "ycor-obstacle-dinov2", "a b"])
def test_invalid_and_reserved_names_are_rejected(cli_error, name):
    write_drive()
    arguments = ("prepare", "masks", "--name", name, *PREPARE_ARGUMENTS[4:], "--obstacle", "5")
    assert name in cli_error(*arguments)


@pytest.mark.parametrize(
    ("name", "expected_arguments"),
    [
        ("ycor-puddle-dinov2", "ycor --features dinov2"),
        ("rsscn7-8x8-rich", "rsscn7 --grid 8x8 --features rich"),
        ("potholes-search-dinov2", "search --public potholes --features dinov2"),
    ],
)
def test_unprepared_task_error_ends_with_the_prepare_command(name, expected_arguments):
    with pytest.raises(NotPreparedError, match=f"alenv prepare {expected_arguments}$"):
        alenv.load_task(name)


def test_grid_parameter_selects_the_task_prepared_with_that_grid(cli, cli_error):
    directory = write_dataset("scenes8")
    cli("prepare", "scenes8", directory)
    message = cli_error("run", "task=scenes8", "task.grid=8x8", "seeds=1")
    assert "alenv prepare scenes8 --grid 8x8" in message
    cli("prepare", "scenes8", directory, "--grid", "8x8")
    assert alenv.load_task("scenes8", grid="8x8").features.shape == (6, 64, 9)
    assert alenv.load_task("scenes8-8x8", grid=[4, 4]).features.shape == (6, 16, 9)


@pytest.mark.parametrize(
    ("views", "columns", "is_memory_mapped"),
    [(["b", "c"], [2, 3, 4], True), (["a", "c"], [0, 1, 4], False)],
)
def test_views_parameter_is_equivalent_to_selecting_columns(views, columns, is_memory_mapped):
    arrays = make_query_arrays()
    all_views = {"a": [0, 1], "b": [2, 3], "c": [4]}
    alenv.save_task(alenv.QueryTask.from_arrays(*arrays, views=all_views), "mine")
    task = alenv.load_task("mine", views=views)
    arrays[::2] = (features[..., columns] for features in arrays[::2])
    expected = alenv.evaluate("qbbag", alenv.QueryTask.from_arrays(*arrays), 2).score
    assert alenv.evaluate("qbbag", task, 2).score.equals(expected)
    buffer = task.pool_features
    while isinstance(buffer, np.ndarray):
        buffer = buffer.base
    assert isinstance(buffer, mmap.mmap) == is_memory_mapped


@pytest.mark.parametrize(
    ("make_task", "parameter", "value"),
    [
        (make_query_task, "views", []),
        (make_query_task, "views", ["laser"]),
        (make_fixation_task, "views", ["colour"]),
        (make_fixation_task, "find", "rock"),
        (make_fixation_task, "grid", "3x2"),
    ],
)
def test_inapplicable_parameter_is_named_in_the_error(make_task, parameter, value):
    alenv.save_task(make_task(), "mine")
    with pytest.raises(alenv.AlenvError, match=parameter):
        alenv.load_task("mine", **{parameter: value})
