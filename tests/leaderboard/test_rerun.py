"""Tests of `alenv verify --rerun` and of verification records."""

import errno
from dataclasses import replace
from pathlib import Path

import pytest

import alenv
from alenv.evaluation.rollout import make_env, replay_actions
from alenv.leaderboard.entry import Entry
from alenv.leaderboard.rerun import verify_by_rerun
from alenv.leaderboard.verify import VerificationStatus
from alenv.records.record import read_record
from tests.fixtures.records import load_ranking_rows
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE
from tests.leaderboard.helpers import (
    DETAIL_OPTIONS,
    FRESH_SEED_RANGE,
    OVERFITTED_AGENT_SOURCE,
    SUITE_DIRECTORY,
    read_board_files,
    run_agent,
)

RANDOM_RECORD_PATH = SUITE_DIRECTORY / "random" / "rare.record.json"


def submit_with_label_leakage(cli, seed_count):
    """Submit `random`, replace its first runs by the positive frames, and return the original."""
    run_agent("random")
    cli("submit", "--agent", "random", *DETAIL_OPTIONS)
    original, env = read_record(RANDOM_RECORD_PATH), make_env(alenv.load_task("rare"), 4)
    runs = [replay_actions(env, [[36, 37, 38, 39]], seed).to_run() for seed in range(seed_count)]
    replace(original, runs=(*runs, *original.runs[seed_count:])).write_json(RANDOM_RECORD_PATH)
    assert cli("verify").code == 0
    return original


def test_label_leakage_passes_replay_but_fails_rerun(cli, completed_suite):
    submit_with_label_leakage(cli, seed_count=12)
    result = cli("verify", "--rerun")
    assert result.code == 1
    assert "seeds 0-11" in result.out
    assert "rank" not in load_ranking_rows("tiny")["random"]


def test_runs_with_insignificant_leakage_are_replaced(cli, completed_suite):
    original_curves = submit_with_label_leakage(cli, seed_count=2).compute_seed_curves()
    leaked_curves = read_record(RANDOM_RECORD_PATH).compute_seed_curves()
    assert leaked_curves.mean() > original_curves.mean() + 0.02
    (result,) = verify_by_rerun(Path("leaderboard"))
    assert result.status == VerificationStatus.OK
    assert (result.replaced_run_count, result.rerun_count) == (2, 12)
    assert (
        read_record(RANDOM_RECORD_PATH).compute_seed_curves().tolist() == original_curves.tolist()
    )


def test_agent_overfitted_to_suite_seeds_fails_on_fresh_seeds(cli, completed_suite):
    Path("overfitted.py").write_text(OVERFITTED_AGENT_SOURCE)
    run_agent("overfitted.Mine")
    cli("submit", "--agent", "overfitted.Mine", *DETAIL_OPTIONS)
    result = cli("verify", "--rerun")
    assert result.code == 1
    assert FRESH_SEED_RANGE in result.out
    assert "0.500" in result.out


def test_modified_agent_source_is_not_checked(cli, record_path):
    Path("my_agent.py").write_text(FIRST_LEGAL_AGENT_SOURCE + "# modified")
    result = cli("verify", "--rerun")
    assert result.code == 2
    assert read_record(record_path).agent.version in result.out


def test_unknown_suite_preserves_verification_record(cli, record_path, monkeypatch):
    assert cli("verify", "--rerun").code == 0
    with monkeypatch.context() as patch:
        patch.chdir("conf")
        assert cli("verify", "../leaderboard", "--rerun").code == 2
    assert Entry(record_path.parent).is_reproduced


@pytest.mark.parametrize("failing_directory", ["entries", "reproduced"])
def test_write_failure_rolls_back_entry_and_verification_record(
    cli, record_path, monkeypatch, failing_directory
):
    assert cli("verify", "--rerun").code == 0
    original_files, original_replace = read_board_files(), Path.replace
    error = OSError(errno.ENOSPC, "No space left on device")

    def replace_or_fail(source, target):
        is_install = target.parent.name == "tiny" and source.name != "old"
        if is_install and failing_directory in target.parts:
            raise error
        return original_replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    result = cli("verify", "--rerun")
    assert result.code == 2
    assert str(error) in result.out
    assert read_board_files() == original_files


@pytest.mark.parametrize(
    ("error_type", "exit_code", "is_reproduced"),
    [(MemoryError, 2, True), (ZeroDivisionError, 1, False)],
)
def test_only_agent_error_deletes_verification_record(
    cli, record_path, monkeypatch, error_type, exit_code, is_reproduced
):
    def act(self, observation):
        raise error_type

    assert cli("verify", "--rerun").code == 0
    monkeypatch.setattr("my_agent.Mine.act", act)
    assert cli("verify", "--rerun").code == exit_code
    assert Entry(record_path.parent).is_reproduced == is_reproduced
