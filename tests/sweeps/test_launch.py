"""Sweeps through `alenv run`: results, failures, launchers and resumption."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

import alenv
from alenv.evaluation.job import Job
from alenv.evaluation.rollout import create_agent_rng
from alenv.records.store import read_record_directory
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE, make_query_task

pytestmark = pytest.mark.usefixtures("saved_tasks", "saved_figures")
SWEEP = ("run", "-m", "task=toy", "seeds=3", "budget=6")


@pytest.fixture
def executed_seeds(monkeypatch):
    """The seed of each run that this process executes to store it."""
    seeds, original_run_seed = [], Job.run_seed

    def run_seed(job, seed):
        seeds.append(seed)
        return original_run_seed(job, seed)

    monkeypatch.setattr(Job, "run_seed", run_seed)
    return seeds


def write_agent(file_name, constructor_body, imports=""):
    source = FIRST_LEGAL_AGENT_SOURCE.replace("self.skip = skip", constructor_body)
    Path(file_name).write_text(imports + source)


def load_curves(directory="results"):
    table = alenv.load_results(directory)
    return table.sort_values(["task", "agent", "seed", "step"], ignore_index=True)


def read_actions(directory="results"):
    """Return the actions of each seed, by agent label."""
    return {
        record.agent.label: [run.actions[0] for run in record.runs]
        for record in read_record_directory(Path(directory)).current
    }


def parse_run_counts(output):
    """Return the numbers of new and reused runs from the summary line, which names the figure."""
    (line,) = (line for line in output.splitlines() if "curves.png" in line)
    return [int(number) for number in re.findall(r"\d+", line)]


def test_sweep_equals_evaluate_and_reports_skipped_jobs(cli):
    directory = "é (a)/~b=c"
    result = cli(
        "run", "task=toy,toyscenes", "-m", "agent=random,udf,puap", "seeds=3", f"out={directory}"
    )
    assert result.code == 0
    assert "puap on toy:" in result.out
    assert "udf on toyscenes:" in result.out
    assert Path(directory, "curves.png").exists()
    curves, expected = load_curves(directory), alenv.evaluate("udf", "toy", 3).score
    assert curves[curves.agent == "udf"].score.tolist() == pytest.approx(
        expected.tolist(), abs=1e-6
    )
    difference = expected.mean() - alenv.evaluate("random", "toy", 3).score.mean()
    assert f"{difference:+.3f}" in next(line for line in result.out.splitlines() if " udf " in line)


def test_parameter_applies_only_to_agents_that_have_it(cli):
    Path("my_agent.py").write_text(FIRST_LEGAL_AGENT_SOURCE)
    cli(*SWEEP, "agent=my_agent.Mine,qbbag", "agent.skip=0,2", "agent.start=manual")
    curves = load_curves()
    assert set(zip(curves.agent, curves.access)) == {
        ("my_agent.Mine", "none"),
        ("my_agent.Mine(skip=2)", "none"),
        ("qbbag(start=manual)", "oracle"),
    }
    assert read_actions()["my_agent.Mine(skip=2)"][0] == [2, 3, 4, 5, 6, 7]


def test_learners_can_be_swept(cli):
    assert cli("run", "-m", "task=toyscenes", "learner=knn,gaussian", "seeds=1").code == 0
    assert set(alenv.load_results().learner) == {"knn", "gaussian"}


def test_each_combination_of_settings_has_its_own_replayable_record(cli):
    cli(*SWEEP, "learner=default,sklearn.naive_bayes.GaussianNB", "batch=1,2")
    assert load_curves().task.nunique() == 4
    result = cli("verify", "results")
    assert result.code == 0
    assert re.findall(r"(\d+) (\w+)", result.out.splitlines()[-1])[-1] == ("4", "ok")


def test_sweep_over_suites_runs_each_task_with_its_own_suites_settings(cli):
    Path("conf/suite").mkdir(parents=True)
    for name, task, learner, budget in (("a", "toy", "logistic", 3), ("b", "toyscenes", "knn", 2)):
        fingerprint = alenv.load_task(task).fingerprint
        Path(f"conf/suite/{name}.yaml").write_text(
            f"description: Test\nseeds: 1\nbudget: {budget}\n"
            f"tasks: {{{task}: {{fingerprint: '{fingerprint}', learner: {learner}}}}}"
        )
    assert cli("run", "-m", "suite=a,b").code == 0
    curves = load_curves()
    assert set(zip(curves.task, curves.budget, curves.seed)) == {("toy", 3, 0), ("toyscenes", 2, 0)}


def test_second_sweep_runs_only_missing_seeds_unless_fresh(cli, executed_seeds):
    cli(*SWEEP, "agent=udf")
    assert parse_run_counts(cli(*SWEEP, "agent=udf", "seeds=5").out) == [2, 3]
    assert parse_run_counts(cli(*SWEEP, "agent=udf", "fresh=true").out) == [3, 0]
    assert executed_seeds == [0, 1, 2, 3, 4, 0, 1, 2]


def test_agent_modified_during_a_sweep_fails_the_remaining_jobs(cli):
    body = "self.skip = skip; Path('my_agent.py').write_text('# modified')"
    write_agent("my_agent.py", body, "from pathlib import Path")
    result = cli(*SWEEP, "agent=my_agent.Mine", "agent.skip=1,2")
    assert result.code == 1
    assert set(load_curves().agent) == {"my_agent.Mine(skip=1)"}
    assert "my_agent.py" in result.err
    assert "Traceback" not in result.err


def test_task_replaced_during_a_sweep_is_reported_separately(cli):
    alenv.save_task(make_query_task(1), "replaced")
    old_fingerprint = alenv.load_task("replaced").fingerprint
    body = "self.skip = skip; alenv.save_task(make_query_task(2), 'replaced', replace=True)"
    write_agent(
        "replacer.py", body, "import alenv\nfrom tests.fixtures.tasks import make_query_task"
    )
    result = cli("run", "-m", "task=replaced", "agent=replacer.Mine,random", "seeds=1", "budget=3")
    new_fingerprint = alenv.load_task("replaced").fingerprint
    assert old_fingerprint != new_fingerprint
    for fingerprint in (old_fingerprint, new_fingerprint):
        assert f"replaced [logistic, budget 3, data {fingerprint[:6]}]" in result.out


def test_failed_seeds_show_the_users_traceback_and_other_seeds_are_stored(cli):
    failing_draws = [create_agent_rng(seed, 0).random() for seed in (0, 2)]
    write_agent("flaky.py", f"self.skip = 1 // (rng.random() not in {failing_draws})")
    result = cli(*SWEEP, "agent=flaky.Mine,random", "seeds=4")
    assert result.code == 1
    assert "seed 0, 2: Traceback" in result.err
    assert 'flaky.py", line 4' in result.err
    assert "rollout.py" not in result.err
    assert load_curves().groupby("agent").seed.unique().map(list).to_dict() == {
        "flaky.Mine": [1, 3],
        "random": [0, 1, 2, 3],
    }


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launcher_equals_serial_run_for_every_agent_source(cli_process, monkeypatch, launcher):
    if launcher != "joblib":
        pytest.importorskip("submitit")
    Path("my_agent.py").write_text(FIRST_LEGAL_AGENT_SOURCE)
    Path("conf/agent").mkdir(parents=True)
    Path("conf/agent/tuned.yaml").write_text("_target_: my_agent.Mine\nskip: 1")
    metadata_directory = Path("site/plugin-1.dist-info")
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: plugin\nVersion: 1")
    (metadata_directory / "entry_points.txt").write_text("[alenv.agent]\ninstalled = plugin:Mine")
    shutil.copy("my_agent.py", "site/plugin.py")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()), prepend=os.pathsep)
    arguments = (*SWEEP, "agent=qbbag,my_agent.Mine,tuned,installed")
    process = cli_process(*arguments, f"hydra/launcher={launcher}", "out=parallel")
    assert process.returncode == 0, process.stderr
    cli_process(*arguments, "out=serial")
    assert len(read_actions("serial")) == 4
    assert read_actions("parallel") == read_actions("serial")
    assert load_curves("parallel").equals(load_curves("serial"))


def test_killed_sweep_resumes_to_the_same_results(cli_process, cli, monkeypatch):
    body = "self.skip = skip; time.sleep(600 * (skip == 2 and 'BLOCK' in os.environ))"
    write_agent("blocking.py", body, "import os, time")
    arguments = (*SWEEP, "agent=blocking.Mine", "agent.skip=range(4)", "seeds=1")
    with monkeypatch.context() as patch:
        patch.setenv("BLOCK", "1")
        process = cli_process(*arguments, wait=False)
    deadline = time.monotonic() + 120
    while len(list(Path().glob("results/toy/*.record.json"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    process.kill()
    process.wait()
    assert parse_run_counts(cli(*arguments).out) == [2, 2]
    cli(*arguments, "out=uninterrupted")
    assert load_curves().equals(load_curves("uninterrupted"))
