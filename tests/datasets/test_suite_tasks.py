"""`alenv prepare SUITE`."""

import shutil
from pathlib import Path

import pytest

from alenv.config.registry import list_built_in_configs, read_yaml
from alenv.datasets import downloads, suite_tasks
from alenv.tasks import registry, store
from alenv.utils.files import get_data_directory
from tests.fixtures.datasets import write_dataset, write_image

DATASETS = ("camvid", "msrs")
TASKS = ["camvid-people", "camvid-rare", "msrs-person"]


@pytest.fixture
def suite(cli, empty_data_directory, monkeypatch):
    """The name of a suite that pins the synthetic copies of `DATASETS`. No task is prepared."""
    for name in DATASETS:
        cli("prepare", name, write_dataset(name))
    tasks = {name: {"fingerprint": store.read_task(name).manifest.fingerprint} for name in TASKS}
    shutil.rmtree(empty_data_directory)
    monkeypatch.setattr(suite_tasks, "read_yaml", lambda _: {"tasks": tasks})
    monkeypatch.setattr(downloads, "_download_archive", None)  # any download fails at once
    return "query-real-v1"


def test_dry_run_reports_the_sizes_and_stores_nothing(cli, suite):
    sizes = [registry.read_dataset_config(name)["megabytes"] for name in DATASETS]
    expected = [sum(size[key] for size in sizes) for key in ("archive", "files", "paper")]
    plan = suite_tasks.build_suite_plan(suite, None, replace=False)
    assert plan.missing_tasks == TASKS
    assert [plan.download_megabytes, plan.extracted_megabytes, plan.stored_megabytes] == expected
    output = cli("prepare", suite, "--dry-run").out
    assert all(f" {megabytes:,} MB" in output for megabytes in expected)
    assert not store.list_task_names()


def test_only_missing_tasks_are_prepared(cli, suite):
    assert suite_tasks.build_suite_plan(suite, Path("datasets"), False).download_megabytes == 0
    output = cli("prepare", suite, "datasets").out
    assert output.index(" 0 MB") < output.index("camvid-people:")  # the plan precedes the work
    assert store.list_task_names() == TASKS
    assert not suite_tasks.build_suite_plan(suite, None, replace=False).steps
    result = cli("prepare", suite)
    assert (result.code, len(result.out.splitlines())) == (0, 1)


def test_directory_without_the_datasets_is_rejected(cli_error, suite):
    message = cli_error("prepare", suite, ".")
    assert all(name in message for name in DATASETS)


def test_data_that_differ_from_the_pinned_fingerprint_fail_until_replaced(cli, cli_error, suite):
    write_image(9, "datasets/msrs/test_imgs/vi/00055D.png")
    message = cli_error("prepare", suite, "datasets")
    assert [name for name in TASKS if name in message] == ["msrs-person"]
    assert "replace=True" in cli_error("prepare", suite, "datasets")
    write_dataset("msrs")
    assert cli("prepare", suite, "datasets", "--replace").code == 0


@pytest.mark.parametrize("suite_name", ["query-real-v2", "query-warm-v2"])
def test_v2_suites_pin_the_descriptions_of_their_datasets(suite_name):
    tasks = read_yaml(list_built_in_configs("suite")[suite_name])["tasks"]
    assert [entry["part"] for entry in tasks.values()] == ["development"] * 6 + ["test"] * 5
    for name, entry in tasks.items():
        public_task = registry.parse_public_task_name(name)
        assert entry["source"] == public_task.dataset
        config = registry.read_dataset_config(public_task.dataset)
        assert [entry["find"]] == config["tasks"][public_task.task]["find"]


@pytest.mark.usefixtures("empty_data_directory")
def test_region_suite_prepares_only_its_region_tasks(cli, monkeypatch):
    names = ["camvid-regions", "dlrsd-regions"]
    for name in names:
        reference = registry.parse_public_task_name(name)
        cli(*reference.command.split()[1:], write_dataset(reference.dataset))
    tasks = {name: {"fingerprint": store.read_task(name).manifest.fingerprint} for name in names}
    shutil.rmtree(get_data_directory())
    monkeypatch.setattr(suite_tasks, "read_yaml", lambda _: {"tasks": tasks})
    assert cli("prepare", "query-real-v1", "datasets").code == 0
    assert store.list_task_names() == names
