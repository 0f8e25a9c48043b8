"""Tests of `alenv verify` and of entry validation."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from alenv.leaderboard.entry import Entry
from alenv.leaderboard.verify import VerificationStatus, verify_records
from alenv.records.record import read_record
from alenv.records.run import Run
from tests.fixtures.records import load_ranking
from tests.leaderboard.helpers import replace_first_run


def assert_verify_fails(cli, record_path, value_pattern):
    """Assert exit status 1, and a line with `record_path` followed by `value_pattern`."""
    result = cli("verify")
    assert result.code == 1
    assert re.search(f"{re.escape(str(record_path))}: .*{value_pattern}", result.out)


@pytest.mark.parametrize(
    ("edit_text", "value_pattern"),
    [
        (lambda text: text.replace("[39,38,", "[38,39,", 1), "checksum"),
        (lambda text: text.replace('"auc":[0.', '"auc":[0.9', 1), "checksum"),
        (lambda text: text.replace('"format": 2', '"format": 9'), r"format\W+9"),
        (lambda text: text[:-40], "JSON"),
    ],
    ids=["actions", "scores", "format", "truncated"],
)
def test_edited_file_fails(cli, record_path, edit_text, value_pattern):
    record_path.write_text(edit_text(record_path.read_text()))
    assert_verify_fails(cli, record_path, value_pattern)


def test_wrong_scores_with_valid_checksum_fail(cli, record_path):
    scores = read_record(record_path).runs[0].scores
    replace_first_run(record_path, scores=scores | {"ap": [0.7] * 4})
    assert_verify_fails(cli, record_path, r"0\.7000")


@pytest.mark.parametrize(
    ("actions", "value_pattern"),
    [
        ([0, 1, 2, 3], "first_obstacle"),
        ([39, 39, 37, 36], r"\b39\b"),
        ([39, 38, 37, 40], r"\b40\b"),
    ],
    ids=["different", "repeated", "out_of_range"],
)
def test_wrong_actions_with_valid_checksum_fail(cli, record_path, actions, value_pattern):
    replace_first_run(record_path, actions=[actions])
    assert_verify_fails(cli, record_path, value_pattern)


def test_missing_task_data_is_not_checked(cli, record_path, monkeypatch):
    monkeypatch.setenv("ALENV_DATA", "empty")
    (result,) = verify_records(Path("leaderboard"))
    assert (result.path, result.status) == (record_path, VerificationStatus.NOT_CHECKED)
    assert cli("verify").code == 2


@pytest.mark.parametrize("component", ["agent", "task", "learner"])
def test_replay_imports_no_module_named_in_record(cli, record_path, component):
    Path("untrusted.py").write_text("open('was_imported', 'w')\nclass X: ...")
    record = read_record(record_path)
    reference = replace(getattr(record, component), name="untrusted.X")
    replace(record, target="untrusted.X", **{component: reference}).write_json(record_path)
    cli("verify")
    cli("board")
    assert not Path("was_imported").exists()


def replace_budget_with_one(record):
    runs = tuple(Run(seed, [[0]], {"auc": [0.5]}) for seed in record.seeds)
    return replace(record, settings=replace(record.settings, budget=1), runs=runs)


@pytest.mark.parametrize(
    ("modify_record", "value_pattern"),
    [
        (lambda record: record.select_seeds(range(11)), r"\b11\b"),
        (lambda record: replace(record, task=replace(record.task, version="0123abcd")), "0123abcd"),
        (lambda record: replace(record, task=replace(record.task, name="toy")), "rare"),
        (lambda record: replace(record, settings=replace(record.settings, batch=2)), "batch 2"),
        (replace_budget_with_one, "budget 1"),
    ],
    ids=["seeds", "fingerprint", "task", "batch", "budget"],
)
def test_invalid_entry_is_unranked_and_its_error_is_published(
    cli, record_path, modify_record, value_pattern
):
    modify_record(read_record(record_path)).write_json(record_path)
    assert cli("verify").code == 1
    assert cli("board").code == 0
    assert not load_ranking("tiny").valid_entries
    (error,) = Entry(record_path.parent).validation_errors
    assert re.search(value_pattern, error)
    assert error in Path("leaderboard/README.md").read_text()
    assert error in Path("site/index.html").read_text()


def test_nested_leaderboard_is_rejected_by_every_command(cli, cli_error, record_path):
    cli("board")
    nested_entry = Entry("leaderboard" / record_path.parent)
    nested_entry.install_records(Entry(record_path.parent).details, [read_record(record_path)])
    for arguments in (["board", "--check"], ["board"], ["verify"], ["verify", "--rerun"]):
        assert str(Path("leaderboard/leaderboard")) in cli_error(*arguments)


def test_entry_directory_must_match_agent_label(cli, record_path):
    record = read_record(record_path)
    replace(record, agent=replace(record.agent, name="manual", changes={})).write_json(record_path)
    assert cli("verify").code == 1
    (error,) = Entry(record_path.parent).validation_errors
    assert "manual" in error
    assert record_path.parent.name in error
    assert not load_ranking("tiny").valid_entries
