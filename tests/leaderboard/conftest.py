"""Working directories in which an external agent has run the one-task suite `tiny`."""

import shutil
import sys
from pathlib import Path

import pytest

import alenv
from alenv.cli import main
from tests.fixtures.records import write_suite
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE, make_query_arrays
from tests.leaderboard.helpers import DETAIL_OPTIONS, SUITE_DIRECTORY, run_agent


@pytest.fixture(autouse=True)
def disabled_figures(monkeypatch):
    monkeypatch.setattr("alenv.reporting.figures.save_curves", lambda *_, **__: None)


@pytest.fixture(scope="session")
def submission_template(tmp_path_factory, data_directory):
    """A directory with the suite, the agent's source and records, and its submitted entry."""
    arrays = make_query_arrays(0, 40, signal=3)
    arrays[1][:36] = 0  # only frames 36 to 39 can be positive
    alenv.save_task(alenv.QueryTask.from_arrays(*arrays), "rare")
    directory = tmp_path_factory.mktemp("submission")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.syspath_prepend(directory)
        patch.setattr(sys, "dont_write_bytecode", True)
        fingerprint = alenv.load_task("rare").fingerprint
        write_suite("tiny", {"rare": None}, seed_count=12, budget=4, fingerprint=fingerprint)
        Path("my_agent.py").write_text(FIRST_LEGAL_AGENT_SOURCE)
        run_agent("my_agent.Mine", skip=-1)
        assert main(["submit", *DETAIL_OPTIONS]) == 0
        del sys.modules["my_agent"]
    return directory


@pytest.fixture
def completed_suite(working_directory, submission_template):
    """Copy the template into the working directory, without its leaderboard."""
    ignore = shutil.ignore_patterns("leaderboard")
    shutil.copytree(submission_template, working_directory, ignore=ignore, dirs_exist_ok=True)


@pytest.fixture
def record_path(completed_suite, submission_template):
    """Also copy the leaderboard, and return the path of its only record."""
    shutil.copytree(submission_template / "leaderboard", "leaderboard")
    return next(SUITE_DIRECTORY.glob("*/rare.record.json"))
