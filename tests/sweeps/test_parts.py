"""Running one part of a suite."""

from pathlib import Path

import pytest

import alenv

COMMAND = ("run", "-m", "agent=random", "first_seed=1000")


@pytest.fixture(autouse=True)
def suite(saved_tasks, saved_figures):
    task = alenv.load_task("toy")
    alenv.save_task(task, "toycopy")
    entry = f"fingerprint: '{task.fingerprint}', learner: logistic"
    Path("conf/suite").mkdir(parents=True)
    Path("conf/suite/mine.yaml").write_text(
        "description: d\nseeds: 1\nbudget: 2\n"
        f"tasks: {{toy: {{{entry}, part: development}}, toycopy: {{{entry}, part: test}}}}"
    )


@pytest.mark.parametrize(("part", "task_name"), [("development", "toy"), ("test", "toycopy")])
def test_part_runs_only_its_tasks(cli, part, task_name):
    assert cli(*COMMAND, "suite=mine", f"part={part}").code == 0
    assert set(alenv.load_results().task) == {task_name}


@pytest.mark.parametrize(
    ("overrides", "reported_value"),
    [
        ("suite=mine part=dev", "part=dev"),
        ("suite=mine part=development task=toycopy", "toycopy"),
        ("suite=mine part=development,test", "part"),
        ("task=toy part=development", "suite="),
    ],
)
def test_invalid_part_is_rejected(cli_error, overrides, reported_value):
    assert reported_value in cli_error(*COMMAND, *overrides.split())
    assert not Path("results").exists()
