"""Region query through `evaluate`, `run`, records, replay and `check`."""

from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import alenv
from alenv.envs.settings import EnvSettings
from alenv.evaluation.contract import check_agent
from alenv.evaluation.contract_tasks import make_region_task
from alenv.evaluation.job import Job
from alenv.evaluation.replay import replay_record
from alenv.records.record import read_record
from alenv.records.store import find_record_paths
from alenv.region.env import RegionQueryEnv

SETTINGS = {
    "patches": {"budget": 22, "batch": 5},
    "images": {"region": "image", "budget": 4},
    "clicks": {"region": "2x2", "labelling_cost": "clicks", "budget": 120, "batch": 2},
    "initial and noisy": {"budget": 12, "batch": 4, "initial_region_count": 9, "label_noise": 0.2},
}


class FirstLegalAgent:
    def __init__(self, problem, rng):
        pass

    def act(self, observation):
        return observation["action_mask"].argmax()


@pytest.fixture(scope="module", autouse=True)
def saved_region_task(data_directory):
    alenv.save_task(make_region_task(), "toyregions")


def compute_record(**settings):
    return Job(("toyregions", {}), ("random", {}), settings=settings).compute_record([0, 1])


@pytest.mark.parametrize("case", SETTINGS)
def test_evaluate_gives_the_score_at_each_cost_of_a_manual_episode(case):
    env = gym.make("alenv/RegionQuery-v0", task="toyregions", **SETTINGS[case])
    observation, info = env.reset(seed=3)
    expected, terminated = np.full(SETTINGS[case]["budget"] + 1, info["accuracy"]), False
    while not terminated:
        observation, _, terminated, _, info = env.step(observation["action_mask"].argmax())
        expected[info["spent"] :] = info["accuracy"]
    curves = alenv.evaluate(FirstLegalAgent, "toyregions", [3], metric="accuracy", **SETTINGS[case])
    assert curves.step.tolist() == list(range(1, len(expected)))
    assert curves.score.tolist() == expected[1:].tolist()
    assert curves.miou.iloc[-1] == info["miou"] > 0


@pytest.mark.parametrize("case", SETTINGS)
def test_stored_record_has_the_evaluated_curves_and_replays(tmp_path, case):
    compute_record(**SETTINGS[case]).write_json(tmp_path / "record.json")
    record = read_record(tmp_path / "record.json")
    expected = alenv.evaluate("random", "toyregions", 2, **SETTINGS[case]).score
    assert record.get_episode_curves().ravel() == pytest.approx(expected, abs=1e-6)
    assert replay_record(record) == record
    for run in record.runs:
        assert np.mean(list(run.class_iou.values())) == pytest.approx(run.scores["miou"][-1], 1e-4)
        assert run.reference.keys() == {"miou", "accuracy", "balanced_accuracy"}


@pytest.mark.parametrize(
    "tamper",
    [
        lambda run: replace(run, spent=[0, *(cost - 1 for cost in run.spent[1:])]),
        lambda run: replace(run, class_iou=dict.fromkeys(run.class_iou, 1.0)),
        lambda run: replace(run, actions=[run.actions[0][::-1]]),
        lambda run: replace(run, actions=[[10**6, *run.actions[0][1:]]]),
    ],
    ids=["earlier costs", "class IoU", "order", "unknown action"],
)
def test_tampered_run_fails_replay(tamper):
    record = compute_record(**SETTINGS["patches"])
    with pytest.raises(alenv.AlenvError):
        replay_record(replace(record, runs=(tamper(record.runs[0]),)))


def test_sweep_uses_the_defaults_of_each_region_and_skips_other_kinds(
    saved_tasks, cli, saved_figures
):
    command = "run -m task=toyregions,toy region=patch,2x2,image seeds=2"
    assert cli(*command.split()).code == 0
    records = map(read_record, find_record_paths(Path("results")))
    assert {(r.task.name, r.settings) for r in records} == {
        ("toy", EnvSettings(20)),
        *(
            ("toyregions", RegionQueryEnv("toyregions", region=region).settings)
            for region in ("patch", "2x2", "image")
        ),
    }
    assert cli("verify", "results").code == 0


def test_setting_of_another_environment_is_rejected():
    with pytest.raises(alenv.Unfit, match="examples"):
        alenv.evaluate("random", "toyregions", 1, 5, examples=1)


def test_check_detects_a_region_agent_that_reads_hidden_labels(monkeypatch):
    class LabelReader:
        kind = "region"

        def __init__(self, problem, rng):
            self.scores = problem.group_by_action(problem.hidden.labels).max(axis=1)
            self.rng = rng

        def act(self, observation):
            return alenv.masked_argmax(self.scores, observation["action_mask"], self.rng)

    get_problem = RegionQueryEnv.get_problem
    monkeypatch.setattr(RegionQueryEnv, "get_problem", lambda env, _: get_problem(env, "oracle"))
    failures = [result.name for result in check_agent(LabelReader) if result.status != "ok"]
    assert failures == ["region: no label leakage"]
