"""Tests of benchmarks/fill_board.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from alenv.evaluation.rollout import run_rollout
from alenv.leaderboard.entry import Entry
from tests.fixtures.records import load_ranking_rows
from tests.leaderboard.helpers import (
    FRESH_SEED_RANGE,
    OVERFITTED_AGENT_SOURCE,
    SUITE_DIRECTORY,
    read_board_files,
    run_agent,
)

SCRIPT_PATH = Path(__file__).parents[2] / "benchmarks" / "fill_board.py"


@pytest.fixture
def fill_board(completed_suite, monkeypatch, capsys):
    """A function that runs the script and returns its exit code, output and executed seeds."""
    main, executed_seeds = runpy.run_path(str(SCRIPT_PATH))["main"], []

    def record_rollout(env, agent_factory, seed):
        executed_seeds.append(seed)
        return run_rollout(env, agent_factory, seed)

    def run_script(*arguments):
        executed_seeds.clear()
        capsys.readouterr()
        code = main(["tiny", "--agents", *arguments])
        out = capsys.readouterr().out
        statuses = [line.split()[0] for line in out.splitlines()]
        return SimpleNamespace(code=code, out=out, statuses=statuses, seeds=list(executed_seeds))

    monkeypatch.setattr("alenv.evaluation.job.run_rollout", record_rollout)
    return run_script


def test_each_seed_runs_once_across_invocations(cli, fill_board):
    run_agent("coreset", seed_count=5)
    # The first executed seed of each call is the reproducibility check of the stored runs.
    result = fill_board("coreset", "--unstamped", "--description", "Test.", "--trained-on", "Toys.")
    assert (result.statuses, result.seeds[1:]) == (["unverified"], list(range(5, 12)))
    assert load_ranking_rows("tiny")["coreset"]["status"] == "replayed only, trained"
    result = fill_board("coreset", "puap")
    assert (result.code, result.statuses) == (0, ["verified", "skipped"])
    assert result.seeds[1:] == list(range(10**6, 10**6 + 10))
    entry = Entry(SUITE_DIRECTORY / "coreset")
    assert entry.is_reproduced
    assert (entry.details.description, entry.details.code) == ("Test.", "agents/coreset.py")
    original_files = read_board_files()
    result = fill_board("coreset")
    assert (result.statuses, result.seeds) == (["unchanged"], [])
    assert len(fill_board("coreset", "--recheck").seeds) == 1
    assert read_board_files() == original_files
    assert cli("verify").code == 0


def test_agent_that_fails_on_fresh_seeds_is_not_installed(fill_board):
    Path("overfitted.py").write_text(OVERFITTED_AGENT_SOURCE)
    result = fill_board("overfitted.Mine")
    assert (result.code, result.statuses) == (1, ["FAILED"])
    assert FRESH_SEED_RANGE in result.out
    assert "0.500" in result.out
    assert not SUITE_DIRECTORY.exists()
