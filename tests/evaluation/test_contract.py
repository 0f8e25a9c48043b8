"""The agent contract checks, and `alenv check`."""

import gc
from pathlib import Path

import numpy as np
import pytest

from alenv import masked_argmax
from alenv.config.registry import list_built_in_configs
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.contract import (
    check_agent,
    has_fixation_label_leakage,
    has_query_label_leakage,
)
from alenv.labels import is_positive
from alenv.query.env import ImageQueryEnv
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE


class FirstLegalAgent:
    kind = "query"

    def __init__(self, problem, rng):
        self.problem, self.rng = problem, rng

    def act(self, observation):
        return observation["action_mask"].argmax()


class UnseededAgent(FirstLegalAgent):
    def act(self, observation):
        return np.random.default_rng().choice(np.flatnonzero(observation["action_mask"]))


class MutatingAgent(FirstLegalAgent):
    def act(self, observation):
        observation["summary"] *= 2
        return super().act(observation)


class PositiveRequiringAgent(FirstLegalAgent):
    """Raises near the end of an episode if no positive label has been revealed."""

    def act(self, observation):
        if (observation["labels"][-2] > -2).all():
            np.flatnonzero(is_positive(observation["labels"])).max()
        return super().act(observation)


def has_problem(env, problem):
    try:
        return env.problem is problem
    except Exception:  # an environment of another test, which was never reset
        return False


class LabelReadingAgent(FirstLegalAgent):
    """Finds the whole task through the garbage collector, and reads its hidden labels."""

    def __init__(self, problem, rng):
        super().__init__(problem, rng)
        envs = (candidate for candidate in gc.get_objects() if type(candidate) is ImageQueryEnv)
        self.task = next(env for env in envs if has_problem(env, problem)).task

    def act(self, observation):
        scores = self.task.pool_labels.sum(axis=1)
        return masked_argmax(scores, observation["action_mask"], self.rng)


class OutOfPoolReadingAgent(LabelReadingAgent):
    def act(self, observation):
        mask = observation["action_mask"]
        return masked_argmax(self.task.pool_features[-len(mask) :, 0, 0], mask, self.rng)


def list_failed_checks(agent):
    return [result.name for result in check_agent(agent) if result.status == "FAILED"]


@pytest.mark.parametrize(
    "name", [name for name in list_built_in_configs("agent") if name != "activeml"]
)
def test_built_in_agent_passes_every_check(name):
    factory = resolve_agent(name)
    results = check_agent(factory)
    assert len(results) >= 7
    exceptions = [result for result in results if result.status != "ok"]
    expected = [("no label leakage", "skipped")] if factory.access == "oracle" else []
    if name == "ripu":  # it requires neighboring patches
        expected = [("one patch per image", "skipped")]
    actual = [(result.name.partition(": ")[2], result.status) for result in exceptions]
    assert actual == expected, exceptions


def test_label_leakage_is_detected_in_oracles():
    class FixationOracle:
        access = "oracle"

        def __init__(self, problem, rng):
            self.labels = iter(problem.hidden_labels.repeat(4))

        def act(self, observation):
            return np.flatnonzero(observation["action_mask"])[next(self.labels)]

    assert has_query_label_leakage(resolve_agent("manual"))
    assert has_fixation_label_leakage(resolve_agent(FixationOracle))


def test_valid_agent_fails_no_check():
    assert list_failed_checks(FirstLegalAgent) == []


@pytest.mark.parametrize(
    ("agent", "check_name"),
    [
        (UnseededAgent, "deterministic"),
        (MutatingAgent, "inputs unmodified"),
        (PositiveRequiringAgent, "no positive patch"),
        (OutOfPoolReadingAgent, "independent of frames outside the pool"),
        (LabelReadingAgent, "no label leakage"),
    ],
)
def test_contract_violation_fails_its_check(agent, check_name):
    assert f"query: {check_name}" in list_failed_checks(agent)


def test_command_exits_with_1_for_an_illegal_action(cli):
    legal_action = 'observation["action_mask"].nonzero()[0][self.skip]'
    Path("valid.py").write_text(FIRST_LEGAL_AGENT_SOURCE)
    Path("invalid.py").write_text(FIRST_LEGAL_AGENT_SOURCE.replace(legal_action, "0"))
    assert cli("check", "valid.Mine").code == 0
    result = cli("check", "invalid.Mine")
    assert result.code == 1
    assert "step 2: action 0" in result.out


def test_command_accepts_single_valued_overrides(cli, cli_error):
    result = cli("check", "udf", "agent.k=-7")
    assert result.code == 1
    assert "-7" in result.out
    assert "agent.k=1,2" in cli_error("check", "udf", "agent.k=1,2")
