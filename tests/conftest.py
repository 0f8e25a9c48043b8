"""Fixtures shared by all tests."""

import gc
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

import alenv
from alenv.cli import main
from alenv.evaluation.rollout import run_single_threaded
from tests.fixtures.tasks import make_fixation_task, make_query_task

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")

gc.set_threshold(50_000)  # at the default threshold, collection takes a seventh of the run time

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def data_directory(tmp_path_factory):
    """Isolate the tests from the user's data directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALENV_DATA", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session", autouse=True)
def single_thread():
    """Limit BLAS to one thread, since the test processes already use every core."""
    with run_single_threaded():
        yield


@pytest.fixture(autouse=True)
def fixed_rerun_seeds(monkeypatch):
    """Fix the random seeds of `verify --rerun`, on which a valid entry fails 1% of the time."""
    monkeypatch.setattr("alenv.leaderboard.rerun.randbelow", lambda limit: 0)


@pytest.fixture
def released_agent_rng(monkeypatch):
    """Give agents the generator of 0.1.0 and 0.2.0, to compare with those releases' picks."""
    monkeypatch.setattr(
        "alenv.evaluation.rollout.create_agent_rng",
        lambda seed, agent_index: np.random.default_rng([seed, 1, agent_index]),
    )


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty working directory. Modules imported from it are unloaded afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def saved_figures(working_directory, monkeypatch):
    """The figures passed to `savefig`, which writes empty files because rendering is slow."""
    figures = []

    def save_figure(figure, path, **_):
        figures.append(figure)
        Path(path).touch()

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", save_figure)
    return figures


@pytest.fixture
def cli(working_directory, capsys):
    """A function that runs `alenv ARGUMENTS` in this process, returning `code`, `out`, `err`."""

    def run_command(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run_command


@pytest.fixture
def cli_error(cli):
    """A function that runs a command, asserts a one- or two-line error, and returns it."""

    def run_command(*arguments):
        result = cli(*arguments)
        assert result.code == 1, result.out
        assert "Traceback" not in result.err
        assert 1 <= len(result.err.splitlines()) <= 2
        return result.err

    return run_command


@pytest.fixture
def cli_process(working_directory):
    """A function that runs the installed script, whose `sys.path` lacks the working directory."""

    def run_command(*arguments, wait=True):
        command = [Path(sys.executable).with_name("alenv"), *arguments]
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        if not wait:
            return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    return run_command


@pytest.fixture(scope="session")
def saved_tasks(data_directory):
    """Save the query task `toy` and the fixation task `toyscenes`."""
    alenv.save_task(make_query_task(), "toy")
    alenv.save_task(make_fixation_task(scenes=60), "toyscenes")


@pytest.fixture
def sample_directory():
    """Samples of the public data sets. The test is skipped if they are not beside the checkout."""
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("no samples of the public sets")
    return path
