"""Hydra's features through `alenv run` and `evaluate`: composition, completion and sweepers."""

from pathlib import Path

import pytest
from omegaconf import OmegaConf
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import alenv
from alenv.records.store import read_record_directory
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE

pytestmark = pytest.mark.usefixtures("saved_tasks", "saved_figures")
SHORT_RUN = ("run", "task=toy", "seeds=1", "budget=6")
PIPELINE_CONFIG = """
_target_: sklearn.pipeline.Pipeline
steps:
  - [squares, {_target_: sklearn.preprocessing.PolynomialFeatures, degree: 2}]
  - [model, {_target_: sklearn.linear_model.LogisticRegression}]
"""


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def read_records():
    """Return the current records by agent label."""
    return {record.agent.label: record for record in read_record_directory(Path("results")).current}


def test_experiment_file_with_bom_and_crlf_defines_a_sweep(cli):
    write_file(
        "conf/experiment/first.yaml",
        "\ufeff# @package _global_\r\ndefaults: [override /task: toy, override /agent: udf]\r\n"
        "seeds: 2\r\nbudget: 3\r\nhydra: {mode: MULTIRUN, sweeper: {params: {agent.k: '2,3'}}}",
    )
    assert cli("run", "+experiment=first").code == 0
    seeds = {label: record.seeds for label, record in read_records().items()}
    assert seeds == {"udf(k=2)": [0, 1], "udf(k=3)": [0, 1]}


def test_user_primary_config_extends_alenvs_and_local_config_yaml_is_ignored(cli, cli_error):
    write_file("my_agent.py", FIRST_LEGAL_AGENT_SOURCE)
    write_file("conf/config.yaml", "model: resnet")
    write_file(
        "conf/mine.yaml",
        "defaults: [config, _self_, override task: toy, override agent: my_agent.Mine]\nseeds: 1",
    )
    assert cli("run", "--config-name", "mine", "budget=3").code == 0
    assert read_records()["my_agent.Mine"].runs[0].actions == [[0, 1, 2]]
    write_file("conf/bare.yaml", "seeds: 1")
    message = cli_error("run", "--config-name", "bare")
    assert "bare.yaml" in message
    assert "`config`" in message


@pytest.mark.parametrize(
    ("prefix", "expected"), [("agent=qb", "agent=qbbag"), ("task=toys", "task=toyscenes")]
)
def test_tab_completion(cli, monkeypatch, prefix, expected):
    monkeypatch.setenv("COMP_LINE", f"alenv run {prefix}")
    assert cli("-sc", "query=bash").out.split() == [expected]


def test_dotted_parameter_is_applied_to_the_selected_part(cli):
    write_file("my_agent.py", FIRST_LEGAL_AGENT_SOURCE)
    cli(*SHORT_RUN, "agent=qbbag", "agent.start=my_agent.Mine", "agent.start.skip=3")
    cli(*SHORT_RUN, "agent=qbbag", "agent.start.k=1")
    records = read_records()
    assert records["qbbag(start=my_agent.Mine, start.skip=3)"].runs[0].actions[0][:3] == [3, 4, 5]
    expected = alenv.evaluate("udf", "toy", 1, 5, params={"k": 1}).score.tolist()
    curve = records["qbbag(start.k=1)"].compute_seed_curves()[0]
    assert curve[:5] == pytest.approx(expected, abs=1e-6)
    for params in ({"start.k": 1}, {"start": {"k": 1}}):
        assert alenv.evaluate("qbbag", "toy", 1, 5, params=params).score.tolist() == expected


def test_nested_targets_build_a_pipeline_in_run_evaluate_and_replay(cli):
    write_file("conf/learner/squares.yaml", PIPELINE_CONFIG)
    assert cli(*SHORT_RUN, "learner=squares", "learner.steps.0.1.degree=3").code == 0

    def compute_scores(learner):
        return alenv.evaluate("random", "toy", 1, 6, learner=learner).score.tolist()

    quadratic_scores, cubic_scores = (
        compute_scores(make_pipeline(PolynomialFeatures(degree), LogisticRegression()))
        for degree in (2, 3)
    )
    assert read_records()["random"].compute_seed_curves()[0] == pytest.approx(
        cubic_scores, abs=1e-6
    )
    assert compute_scores("squares") == quadratic_scores != cubic_scores
    assert cli("verify", "results").code == 0


def test_interpolations_resolve_equally_in_run_and_evaluate(cli, monkeypatch):
    monkeypatch.setenv("NODES", "30")
    write_file(
        "conf/agent/tied.yaml", "defaults: [udf]\nk: ${budget}\nnodes: ${oc.decode:${oc.env:NODES}}"
    )
    cli("run", "task=toy", "seeds=1", "agent=tied")
    expected = alenv.evaluate("udf", "toy", 1, params={"k": 20, "nodes": 30}).score.tolist()
    curve = read_records()["tied(k=20, nodes=30)"].compute_seed_curves()[0]
    assert curve == pytest.approx(expected, abs=1e-6)
    assert alenv.evaluate("tied", "toy", 1).score.tolist() == expected


@pytest.mark.parametrize(
    ("arguments", "log_path"),
    [
        (["hydra.run.dir=é (a)", "hydra.job.chdir=true"], "é (a)/alenv.log"),
        (["-m", "hydra.sweep.dir=é (a)"], "é (a)/0/alenv.log"),
    ],
)
def test_custom_hydra_directory_keeps_logs_failures_and_records(cli, arguments, log_path):
    body = "logging.getLogger(__name__).info('hello'); self.skip = 1 // rng.integers(1).item()"
    source = FIRST_LEGAL_AGENT_SOURCE.replace("self.skip = skip", body)
    write_file("failing.py", "import logging" + source)
    result = cli(*SHORT_RUN, "agent=failing.Mine", *arguments)
    assert result.code == 1
    assert "hello" in result.out
    assert "ZeroDivisionError" in result.err
    assert "hello" in Path(log_path).read_text()
    assert cli(*SHORT_RUN, *arguments).code == 0
    assert {label: record.seeds for label, record in read_records().items()} == {"random": [0]}


@pytest.mark.filterwarnings("ignore")
def test_optuna_maximizes_the_mean_score(cli):
    pytest.importorskip("optuna")
    write_file("my_agent.py", FIRST_LEGAL_AGENT_SOURCE)
    sweeper = ("hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.sampler.seed=0")
    overrides = ("agent=my_agent.Mine", "agent.skip=range(0,20)", "hydra.sweep.dir=study")
    assert cli(*SHORT_RUN, "-m", *sweeper, *overrides).code == 0
    mean_scores = alenv.load_results().groupby("agent").score.mean()
    assert mean_scores.max() > mean_scores.min()
    best_value = OmegaConf.load("study/optimization_results.yaml").best_value
    assert best_value == pytest.approx(mean_scores.max())
