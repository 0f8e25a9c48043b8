"""`alenv prepare search`."""

import numpy as np
import pytest

import alenv
from alenv.datasets.options import PrepareOptions
from alenv.datasets.results import SearchFrameCounts
from alenv.datasets.search import prepare_search
from alenv.features.extractors import Extractor
from tests.fixtures.labels import load_labeled_test_drive
from tests.fixtures.tasks import save_image, write_drive

pytestmark = pytest.mark.usefixtures("empty_data_directory")

PREPARE_SEARCH = ("prepare", "search", "--images", "images", "--masks", "masks", "--obstacle", "5")
TASK_ARGUMENTS = ("--name", "mine", "--grid", "1x2", "--features", "hog")


def prepare_hog_search(grid):
    drive = load_labeled_test_drive("5", cover=0.01)
    options = PrepareOptions(Extractor.from_name("hog"), grid=grid)
    return prepare_search("mine", drive.pool, drive.mapping, options)


def test_task_has_cell_labels_glances_and_balanced_classes():
    write_drive(25)  # every other 96x64 frame has a red 16x32 block
    summary = prepare_hog_search((2, 3))
    assert summary.input_counts == SearchFrameCounts(25, positive=13, negative=12, below_cover=0)
    assert (summary.name, summary.frame_count) == ("mine-hog", 24)
    task = alenv.load_task("mine-hog")
    assert summary.group_count == len(set(task.groups))
    assert (task.features.shape, task.labels.tolist()) == ((24, 6, 9), [1, 0] * 12)
    assert task.cell_labels[:3].tolist() == [[1, 0, 0] * 2, [0] * 6, [0, 1, 0] * 2]
    obstacle_luma = round(0.299 * 220 + 0.587 * 30 + 0.114 * 30)
    assert (task.glances[0, 0, 5:, :3] == obstacle_luma).all()
    assert (task.glances[0, 0, :3] > obstacle_luma + 10).all()


def test_frame_with_an_obstacle_below_cover_is_in_neither_class():
    write_drive(14)
    single_pixel_mask = np.zeros((64, 96), np.uint8)
    single_pixel_mask[0, 0] = 5
    save_image(single_pixel_mask, "masks/frame1.png")
    summary = prepare_hog_search((1, 2))
    assert summary.input_counts == SearchFrameCounts(14, positive=7, negative=6, below_cover=1)
    assert summary.frame_count == 12


def test_different_frame_limit_requires_replace(cli, cli_error):
    write_drive(14)
    assert "mine-hog" in cli(*PREPARE_SEARCH, *TASK_ARGUMENTS).out
    assert "--replace" in cli_error(*PREPARE_SEARCH, *TASK_ARGUMENTS, "--frames", "10")


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ((*PREPARE_SEARCH, *TASK_ARGUMENTS, "--cover", "0.9"), "--cover"),
        ((*PREPARE_SEARCH, *TASK_ARGUMENTS, "unexpected-path"), "unexpected-path"),
        (PREPARE_SEARCH, "--name"),
        ((*PREPARE_SEARCH, "--public", "potholes"), "--images"),
        (("prepare", "search", "--public", "scenes8"), "hituav-bicycle"),
    ],
)
def test_invalid_arguments_are_rejected(cli_error, arguments, expected_text):
    write_drive(14)
    assert expected_text in cli_error(*arguments)
