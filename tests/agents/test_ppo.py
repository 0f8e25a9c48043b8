"""Tests that the PPO agents reproduce the policy that benchmarks/train_ppo.py exports."""

from pathlib import Path

import pytest

from alenv.evaluation.rollout import make_env
from tests.fixtures.tasks import make_fixation_task, make_query_task, start_agent


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "make_task"), [("query", make_query_task), ("fixation", make_fixation_task)]
)
def test_exported_policy_acts_as_the_trained_model(working_directory, monkeypatch, kind, make_task):
    pytest.importorskip("sb3_contrib")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    import train_ppo

    task = make_task()
    model = train_ppo.train_policy(kind, [task], 1)
    train_ppo.save_policy(model, Path("policy.json"))
    agent, observation = start_agent(make_env(task), f"ppo_{kind}", [0, 1], weights="policy.json")
    actions, table = agent.shortlist(observation)
    agent.shortlist = lambda _: (actions, table)
    row, _ = model.predict(table, action_masks=actions >= 0, deterministic=True)
    assert agent.act(observation) == actions[row]
