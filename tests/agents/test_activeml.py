"""Tests of the adapter for scikit-activeml strategies."""

from importlib.util import find_spec

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import alenv
from alenv.evaluation.contract import check_agent
from alenv.evaluation.rollout import make_env
from tests.fixtures.tasks import compute_z_scores, make_query_task, start_agent
from tests.region.helpers import make_region_env, make_region_task

pytestmark = pytest.mark.skipif(not find_spec("skactiveml"), reason="requires the activeml extra")


def evaluate_strategy(strategy):
    task = make_query_task(images=12)
    return alenv.evaluate("activeml", task, 1, 4, params={"strategy": strategy})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "strategy",
    [
        "UncertaintySampling",
        "QueryByCommittee",
        "GreedyBALD",
        "CoreSet",
        "Clue",
        "ContrastiveAL",
        "RandomSampling",
    ],
)
def test_supported_strategy_completes_an_episode(strategy):
    assert evaluate_strategy(strategy).score.iloc[-1] > 0.75


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "strategy", ["TypiClust", "ProbabilisticAL", "GreedySamplingTarget", "Nonexistent"]
)
def test_unsupported_strategy_raises_an_error_that_names_it(strategy):
    with pytest.raises(alenv.AlenvError, match=strategy):
        evaluate_strategy(strategy)


def test_coreset_utilities_are_pooled_by_top_eight():
    task = make_query_task()
    agent, observation = start_agent(make_env(task), "activeml", [0, 1], strategy="CoreSet")
    inputs = compute_z_scores(task.pool_features, task.pool_features)
    distances = [cdist(patches, inputs[:2].reshape(-1, 5)).min(axis=1) for patches in inputs]
    assert agent.act(observation) == np.sort(distances)[:, -8:].mean(axis=1).argmax()


def test_entropy_strategy_agrees_with_the_uncertainty_agent():
    task, options = make_query_task(), {"method": "entropy"}
    adapter, observation = start_agent(make_env(task), "activeml", [0, 1], options=options)
    built_in_agent, _ = start_agent(make_env(task), "uncertainty")
    assert adapter.act(observation) == built_in_agent.act(observation)


@pytest.mark.filterwarnings("ignore")
def test_adapter_passes_the_agent_contract():
    assert {result.status for result in check_agent("activeml")} == {"ok"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("region", ["patch", "4x3", "image"])
def test_entropy_strategy_agrees_with_the_uncertainty_agent_in_region_query(region):
    env, picks = make_region_env(region=region, batch=10), range(0, 20, 2)
    adapter, observation = start_agent(env, "activeml", picks, options={"method": "entropy"})
    built_in_agent, _ = start_agent(env, "uncertainty")
    assert adapter.select_batch(observation, 4) == built_in_agent.select_batch(observation, 4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("strategy", ["QueryByCommittee", "Badge", "TypiClust"])
def test_strategy_selects_its_own_batches_of_single_patches(strategy):
    task, parameters = make_region_task(images=5), {"strategy": strategy}
    curves = alenv.evaluate("activeml", task, 1, 30, batch=10, params=parameters)
    assert curves.score.iloc[-1] > 0.2
