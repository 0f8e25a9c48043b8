"""The task store never loses or replaces a task without being asked to."""

import os
import time
from pathlib import Path

import pytest

import alenv
from alenv.errors import NotPreparedError
from alenv.tasks import store
from tests.fixtures.datasets import write_class_directories
from tests.fixtures.tasks import PREPARE_ARGUMENTS, write_drive

pytestmark = pytest.mark.usefixtures("empty_data_directory")

PREPARE_MASKS = (*PREPARE_ARGUMENTS, "--obstacle", "5")
PREPARE_SCENES = ("prepare", "scenes", "classes", "--name", "mine")
PREPARE_BLOCKING = (*PREPARE_SCENES, "--features", "blocking.compute_means")
BLOCKING_EXTRACTOR_SOURCE = """
import os, time
from pathlib import Path

def compute_means(tiles):
    Path(f"{os.getpid()}.started").touch()
    while not Path("unblock").exists():
        time.sleep(0.02)
    return tiles.mean(axis=(1, 2))
"""
TIMEOUT_SECONDS = 120


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    status_path = Path(f"/proc/{pid}/status")
    return status_path.exists() and "zombie" not in status_path.read_text()


def test_only_different_data_require_replace(cli, cli_error, empty_data_directory):
    write_drive()
    first_output = cli(*PREPARE_MASKS).out
    original_files = read_all_files(empty_data_directory)
    assert cli(*PREPARE_MASKS).out == first_output
    write_drive(15)
    write_class_directories({"a": 2, "b": 2})
    assert "--replace" in cli_error(*PREPARE_MASKS)
    assert "--replace" in cli_error(*PREPARE_SCENES)
    assert read_all_files(empty_data_directory) == original_files
    assert cli(*PREPARE_MASKS, "--replace").code == 0
    assert len(alenv.load_task("mine").pool_labels) == 12
    assert len(list(empty_data_directory.glob("arrays/*"))) == 1


def test_extractors_with_the_same_suffix_do_not_overwrite_each_other(cli, cli_error):
    write_drive()
    Path("first.py").write_text("def f(tiles): return tiles.mean(axis=(1, 2))")
    Path("second.py").write_text("def f(tiles): return tiles.std(axis=(1, 2))")
    assert cli(*PREPARE_MASKS, "--features", "first.f").code == 0
    fingerprint = store.read_task("mine-f").manifest.fingerprint
    message = cli_error(*PREPARE_MASKS, "--features", "second.f")
    assert "mine-f" in message
    assert fingerprint in message
    assert store.is_task_current("mine-f", fingerprint)


def test_preparing_again_repairs_a_corrupt_array(cli, empty_data_directory):
    write_drive()
    cli(*PREPARE_MASKS)
    next(empty_data_directory.glob("arrays/*/pool.npy")).write_bytes(b"")
    with pytest.raises(NotPreparedError, match=r"pool\.npy"):
        alenv.load_task("mine")
    cli(*PREPARE_MASKS)
    assert len(alenv.load_task("mine").pool_features) == 8


def test_replace_repairs_an_invalid_manifest(cli, cli_error, empty_data_directory):
    write_drive()
    cli(*PREPARE_MASKS)
    (empty_data_directory / "tasks" / "mine.json").write_text('{"format": 2}')
    assert "mine.json" in cli_error(*PREPARE_MASKS)
    assert cli(*PREPARE_MASKS, "--replace").code == 0
    assert len(alenv.load_task("mine").pool_features) == 8


def test_open_task_does_not_read_the_thumbnails_of_its_replacement(cli):
    write_drive()
    cli(*PREPARE_MASKS)
    original_task = alenv.load_task("mine")
    write_drive(15)
    cli(*PREPARE_MASKS, "--replace")
    with pytest.raises(NotPreparedError, match=r"pictures\.zip"):
        original_task.thumbnails[0]


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc").is_dir() or os.cpu_count() < 2, reason="needs workers")
def test_sigterm_stops_the_workers_and_the_next_run_cleans_up(
    cli_process, cli, empty_data_directory
):
    write_class_directories({"a": 32, "b": 32})
    Path("blocking.py").write_text(BLOCKING_EXTRACTOR_SOURCE)
    process = cli_process(*PREPARE_BLOCKING, wait=False)
    try:
        wait_until(lambda: len(list(Path().glob("*.started"))) >= 2)
        worker_pids = {int(path.stem) for path in Path().glob("*.started")}
        assert process.pid not in worker_pids
        process.terminate()
        process.wait()
        wait_until(lambda: not any(map(is_running, worker_pids)))
    finally:
        Path("unblock").touch()
    assert cli(*PREPARE_BLOCKING).code == 0
    assert len(list(empty_data_directory.glob("arrays/*"))) == 1


@pytest.mark.slow
def test_concurrent_preparation_waits_for_the_lock_and_does_not_overwrite(cli_process):
    write_class_directories({"a": 2, "b": 2})
    Path("blocking.py").write_text(BLOCKING_EXTRACTOR_SOURCE)
    first_process = cli_process(*PREPARE_BLOCKING, wait=False)
    try:
        wait_until(lambda: list(Path().glob("*.started")))
        second_process = cli_process(*PREPARE_BLOCKING, "--grid", "2x2", wait=False)
        time.sleep(2)
    finally:
        Path("unblock").touch()
    assert (first_process.wait(), second_process.wait()) == (0, 1)
    assert store.read_task("mine-compute_means").manifest.grid == (4, 4)
