"""Preparation of the public datasets, from synthetic copies and from samples of the real files."""

import shutil
import zipfile
from dataclasses import astuple, replace
from unittest.mock import Mock

import numpy as np
import pytest

import alenv
from alenv.config.registry import list_built_in_configs
from alenv.datasets import downloads, public
from alenv.datasets.options import PrepareOptions
from alenv.datasets.public import load_public_dataset, open_public_drive
from alenv.datasets.results import SceneTaskSummary
from alenv.features.extractors import Extractor
from alenv.labels import is_positive
from alenv.tasks import store
from tests.fixtures.datasets import DATASET_WRITERS, write_dataset, write_image
from tests.fixtures.tasks import compute_expected_labels

pytestmark = pytest.mark.usefixtures("empty_data_directory")

DRIVE_TASKS = {  # each dataset's first task, with its patch count and feature count
    "ycor": ("ycor-obstacle", 544, 29),
    "camvid": ("camvid-people", 660, 29),
    "msrs": ("msrs-person", 660, 31),
    "potholes": ("potholes", 640, 29),
    "hituav": ("hituav-bicycle", 832, 29),
    "nyuv2": ("nyuv2-person", 768, 31),
    "waterscenes": ("waterscenes-vessel", 576, 29),
    "thaicctv": ("thaicctv-bus", 510, 29),
    "austin": ("austin-pedestrian", 576, 29),
}
REGION_CLASSES = {  # the classes of each synthetic copy's background and red blocks
    "camvid": ("sky", "pedestrian"),
    "ycor": ("traversable grass", "obstacle"),
    "suim": ("water", "fish"),
    "dlrsd": ("water", "ship"),
    "nyuv2": ("wall", "person"),
    "waterscenes": ("background", "vessel"),
    "vocalfolds": ("other tissue", "tool"),
    "trashcan": ("background", "metal"),
    "atlantis": ("water", "boat"),
    "kitti": ("road", "car"),
}
SCENE_CLASSES = {
    "scenes8": ("insidecity", "opencountry"),
    "ucmerced": ("beach", "harbor"),
    "rsscn7": ("grass", "riverlake"),
}


def prepare_dataset(name, path, regions=False, **config_changes):
    dataset = replace(load_public_dataset(name), **config_changes)
    options = PrepareOptions(Extractor.from_name(dataset.default_features), regions=regions)
    return dataset.prepare_tasks([path], options)


def test_every_dataset_has_a_synthetic_copy_and_size_estimates():
    names = set(list_built_in_configs("dataset"))
    assert {*DRIVE_TASKS, *REGION_CLASSES, *SCENE_CLASSES} == set(DATASET_WRITERS) == names
    for dataset in map(load_public_dataset, names):
        task_keys = {"dinov2", dataset.default_features} if dataset.tasks else set()
        assert {"archive", "files", *task_keys} <= set(dataset.megabytes)
        assert ("regions" in dataset.megabytes) == (dataset.name in REGION_CLASSES)


@pytest.mark.parametrize("name", REGION_CLASSES)
def test_region_task_has_the_documented_split_and_classes(empty_data_directory, name):
    prepare_dataset(name, write_dataset(name), regions=True, size=[96, 64])
    assert store.list_task_names() == [f"{name}-regions"]
    stored = store.read_task(f"{name}-regions")
    pool_labels, test_labels = map(stored.load_array, ("pool_labels", "test_labels"))
    assert len(pool_labels) == 4
    class_names = np.array(stored.manifest.classes)[np.vstack([pool_labels, test_labels])]
    assert (class_names == np.array(REGION_CLASSES[name])[compute_expected_labels(6)]).all()
    redness = stored.load_array("pool_features")[..., 1]
    assert ((redness > 20) == compute_expected_labels(4)).all()
    assert not list(empty_data_directory.glob("cache/*/*.npy"))


def test_region_frames_are_evenly_spaced(monkeypatch):
    monkeypatch.setattr(public, "MAX_REGION_FRAME_COUNTS", (2, 1))
    prepare_dataset("kitti", write_dataset("kitti"), size=[96, 64])
    labels = store.read_task("kitti-regions").load_array("pool_labels")
    assert ((labels > 0) == compute_expected_labels(4)[::2]).all()


@pytest.mark.parametrize("order", ["query first", "query first, as 0.2.0", "regions first"])
def test_query_and_region_tasks_compute_each_frame_once(empty_data_directory, monkeypatch, order):
    directory, is_region_first = write_dataset("nyuv2"), order == "regions first"
    prepare_dataset("nyuv2", directory, regions=is_region_first, size=[96, 64])
    if order.endswith("0.2.0"):
        next(empty_data_directory.glob("arrays/*/frames.json")).unlink()
    monkeypatch.setattr(Extractor, "extract_batch_views", Mock(side_effect=AssertionError))
    prepare_dataset("nyuv2", directory, regions=not is_region_first, size=[96, 64])
    query_task, region_task = map(store.read_task, ("nyuv2-person", "nyuv2-regions"))
    assert list(region_task.manifest.views) == ["colour", "texture", "depth"]
    assert region_task.manifest.views == query_task.manifest.views
    for key in ("pool_features", "test_features"):
        assert np.array_equal(query_task.load_array(key), region_task.load_array(key))


def test_features_of_another_size_or_of_a_corrupt_task_are_not_reused():
    directory = write_dataset("camvid")
    prepare_dataset("camvid", directory, size=[96, 64])
    expected = store.read_task("camvid-people").load_array("pool_features").copy()
    prepare_dataset("camvid", directory, regions=True, size=[192, 128])
    assert store.read_task("camvid-regions").load_array("pool_features").shape == (4, 96, 29)
    shutil.rmtree(store.read_task("camvid-regions").directory)
    (store.read_task("camvid-people").directory / "pool.npy").write_bytes(b"truncated")
    prepare_dataset("camvid", directory, size=[96, 64])
    assert np.array_equal(store.read_task("camvid-people").load_array("pool_features"), expected)


@pytest.mark.parametrize(
    "arguments",
    [
        ("potholes", "--regions"),
        ("scenes8", "--regions"),
        ("suim", "--find", "fish"),
        ("search", "--public", "suim-regions"),
    ],
)
def test_inapplicable_region_options_fail_before_a_download(cli_error, monkeypatch, arguments):
    monkeypatch.setattr(downloads, "_download_archive", None)
    assert arguments[1] in cli_error("prepare", *arguments)


@pytest.mark.parametrize("name", DRIVE_TASKS)
def test_drive_has_the_documented_split_and_labels(empty_data_directory, name):
    task_name, patch_count, feature_count = DRIVE_TASKS[name]
    assert prepare_dataset(name, write_dataset(name)).unpinned_dataset == name
    task = alenv.load_task(task_name)
    assert task.pool_features.shape == (4, patch_count, feature_count)
    labels = np.concatenate([task.pool_labels, task.test_labels])
    assert labels.any(axis=1).tolist() == [True, False] * 3
    redness = np.concatenate([task.pool_features, task.test_features])[..., 1]  # the u of LUV
    assert redness[is_positive(labels)].min() > 20
    assert is_positive(labels[redness > 100]).all()
    assert not list(empty_data_directory.glob("cache/*/*.npy"))  # no features are stored twice


@pytest.mark.parametrize("name", SCENE_CLASSES)
def test_scene_dataset_has_its_classes(name):
    assert prepare_dataset(name, write_dataset(name)).unpinned_dataset == name
    task = alenv.load_task(name)
    assert (task.features.shape, task.classes) == ((6, 16, 9), SCENE_CLASSES[name])


def test_scene_dataset_samples_each_class_to_the_smallest_size(working_directory):
    for index, class_name in enumerate(["coast"] * 4 + ["forest"] * 2):
        write_image(index, f"images/{class_name}_{index}.jpg")
    result = prepare_dataset("scenes8", working_directory / "images")
    assert result.tasks == [SceneTaskSummary("scenes8", {"coast": 4, "forest": 2}, 2)]
    folds = alenv.load_task("scenes8").draw_folds(np.random.default_rng(0))
    assert sum(len(test) for _, test in folds) == 4


def test_nyuv2_has_a_depth_view_and_skips_a_task_without_test_obstacles(cli):
    result = prepare_dataset("nyuv2", write_dataset("nyuv2"))
    assert result.skipped_tasks == ["nyuv2-bag"]
    task = alenv.load_task("nyuv2-person", views=["depth"])
    assert task.pool_features[..., 0].max(axis=1).tolist() == [90, 0, 90, 0]
    skipped_line, task_line, unpinned_line = cli("prepare", "nyuv2", "datasets").out.splitlines()
    assert "nyuv2-bag" in skipped_line
    assert "nyuv2-person" in task_line
    assert "nyuv2" in unpinned_line


def test_open_drive_includes_the_frames_outside_both_splits():
    with open_public_drive("potholes", [write_dataset("potholes")]) as drive:
        assert (len(drive.pool), len(drive.test)) == (4, 2)
        numbers = [int(labeled.frame.path.name.split("_")[0]) for labeled in drive.frames]
        assert numbers == [*range(998, 1005)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ycor", "camvid", "msrs", "scenes8", "ucmerced"])
def test_sample_of_the_real_files_prepares_and_runs(sample_directory, name):
    assert prepare_dataset(name, sample_directory / name).unpinned_dataset == name
    task_name = DRIVE_TASKS[name][0] if name in DRIVE_TASKS else name
    assert alenv.evaluate("random", task_name, 1).score.between(0, 1).all()


def test_drive_above_max_frame_counts_is_subsampled_evenly():
    result = prepare_dataset("thaicctv", write_dataset("thaicctv"), max_frame_counts=[2, 1])
    (summary,) = result.tasks
    assert astuple(summary)[:5] == ("thaicctv-bus", 2, 2, 1, 1)


def test_fingerprint_is_independent_of_layout_and_archive_format(cli, empty_data_directory):
    for index in range(6):
        write_image(index, f"flat/{('insidecity', 'opencountry')[index % 2]}_{9 - index}.jpg")
    directory = write_dataset("scenes8")
    with zipfile.ZipFile("windows.zip", "w") as zip_file:
        for path in directory.rglob("*.jpg"):
            zip_file.writestr(f"{path.parent.name}\\{path.name}", path.read_bytes())
    fingerprints = set()
    for path in ("flat", directory, "windows.zip", shutil.make_archive("flat", "gztar", "flat")):
        assert cli("prepare", "scenes8", path, "--replace").code == 0
        fingerprints.add(alenv.load_task("scenes8").fingerprint)
    assert len(fingerprints) == 1
    assert not list(empty_data_directory.glob("unpacking/*"))


def test_error_for_another_dataset_states_the_expected_layout(cli_error):
    message = cli_error("prepare", "ycor", write_dataset("scenes8"))
    assert load_public_dataset("ycor").expected_layout in message


def test_error_lists_every_unreadable_frame(cli_error):
    directory = write_dataset("austin")
    empty_path, _, truncated_path, *_ = sorted(directory.glob("img/frame_[023]*00.jpg"))
    empty_path.write_bytes(b"")
    truncated_path.write_bytes(truncated_path.read_bytes()[:900])
    message = cli_error("prepare", "austin", directory)
    assert f"{empty_path.absolute()}, {truncated_path.absolute()}" in message
    assert message.count(".jpg") == 2
