"""`alenv prepare scenes`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import alenv
from alenv.datasets.options import PrepareOptions
from alenv.datasets.results import SceneTaskSummary
from alenv.datasets.scenes import prepare_class_directories
from alenv.features.extractors import Extractor
from tests.fixtures.datasets import write_class_directories, write_image
from tests.fixtures.tasks import make_frame, save_image

pytestmark = pytest.mark.usefixtures("empty_data_directory")

PREPARE_SCENES = ("prepare", "scenes", "classes", "--name", "mine")


def test_every_seed_uses_all_scenes_of_imbalanced_classes(cli):
    class_sizes = {"a": 9, "b": 9, "c": 2}
    write_class_directories(class_sizes)
    write_image(99, "classes/cover.png")
    options = PrepareOptions(Extractor.from_name("hog"))
    result = prepare_class_directories("mine", Path("classes"), options)
    assert result.tasks == [SceneTaskSummary("mine", class_sizes, class_sample_size=None)]
    assert [path.name for path in result.unclassified_paths] == ["cover.png"]
    folds = alenv.load_task("mine").draw_folds(np.random.default_rng(0))
    assert sorted(np.concatenate([test for _, test in folds])) == [*range(20)]
    output = cli(*PREPARE_SCENES).out
    assert "a (9), b (9), c (2)" in output
    assert "cover.png" in output


@pytest.mark.parametrize(
    ("directories", "expected_classes"),
    [
        (["train/bus", "train/car", "val/bus", "val/car"], ("bus", "car")),
        (["Training/bus", "seg_test/car"], ("bus", "car")),
        (["train", "car"], ("car", "train")),
        (["bus/train", "bus/val", "car/train"], ("bus", "car")),
    ],
)
def test_split_directories_are_not_classes(cli, directories, expected_classes):
    write_class_directories(dict.fromkeys(directories, 2))
    cli(*PREPARE_SCENES)
    task = alenv.load_task("mine")
    assert (task.classes, len(task.labels)) == (expected_classes, 2 * len(directories))


def test_split_directory_beside_a_class_directory_is_rejected(cli_error):
    write_class_directories({"bus": 3, "car": 3, "train/bus": 2})
    assert "'bus'" in cli_error(*PREPARE_SCENES)


def test_error_lists_every_unreadable_scene(cli_error):
    write_class_directories({"a": 3, "b": 3})
    corrupt_paths = [Path(f"classes/{name}.png") for name in ("a/1", "b/0", "b/2")]
    for path in corrupt_paths:
        path.write_text(str(path))
    message = cli_error(*PREPARE_SCENES)
    assert all(str(path) in message for path in corrupt_paths)


def test_user_extractor_computes_cell_features_for_images_of_different_sizes(cli):
    Path("custom.py").write_text("def compute_means(tiles):\n    return tiles.mean(axis=(1, 2))")
    for index in range(20):
        class_name = "pot é" if index % 2 else "none"
        save_image(make_frame(index, (64 + index, 64))[0], f"classes/{class_name}/{index}.png")
    cli(*PREPARE_SCENES, "--grid", "2x3", "--features", "custom.compute_means")
    task = alenv.load_task("mine-compute_means")
    assert (task.features.shape, task.classes) == ((20, 6, 3), ("none", "pot é"))


def test_every_page_is_a_scene_and_unread_files_are_listed(cli):
    write_class_directories({"a": 2, "b": 2})
    first_page, *other_pages = (Image.fromarray(make_frame(index)[0]) for index in range(10, 13))
    first_page.save("classes/b/stack.tif", save_all=True, append_images=other_pages)
    Path("classes/a/photo.heic").write_bytes(b"unsupported")
    assert "photo.heic" in cli(*PREPARE_SCENES).out
    assert np.bincount(alenv.load_task(PREPARE_SCENES[-1]).labels).tolist() == [2, 5]
