"""The fixation agents, compared with brute-force implementations of their formulas."""

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.metrics.pairwise import cosine_similarity

import alenv
from alenv.evaluation.rollout import make_env
from tests.fixation.helpers import compute_soft_accuracies, flatten_cells
from tests.fixtures.tasks import make_fixation_task, start_agent

TASK = make_fixation_task(scenes=300, grid=(3, 3))


def compute_gain(prior, cells):
    vectors = flatten_cells(prior, cells)
    return 1 - cosine_similarity(vectors, vectors.mean(axis=0, keepdims=True)).mean()


def iter_steps(agent_name, episode_count=1, budget=9, **parameters):
    """Yield the environment, the agent, the revealed cells and the action before each step."""
    env = make_env(TASK, budget)
    agent, observation = start_agent(env, agent_name, **parameters)
    for _ in range(episode_count):
        revealed_cells = []
        for _ in range(budget):
            action = agent.act(observation)
            yield env, agent, list(revealed_cells), action
            observation, *_ = env.step(action)
            revealed_cells.append(action)
        observation, _ = env.reset()


def find_best_cell(scores, revealed_cells):
    return max((cell for cell in range(9) if cell not in revealed_cells), key=scores.__getitem__)


@pytest.mark.parametrize("greedy", [True, False])
def test_puap_maximizes_gain_on_the_full_prior(greedy):
    for env, _, revealed_cells, action in iter_steps("puap", episode_count=2, greedy=greedy):
        context = revealed_cells if greedy else []
        gains = [compute_gain(env.problem.prior, [*context, cell]) for cell in range(9)]
        assert action == find_best_cell(gains, revealed_cells)


@pytest.mark.parametrize(
    ("discard", "retention_rate"), [("halving", 0.5), ("geometric", (10 / 270) ** (1 / 9))]
)
def test_sruap_maximizes_gain_on_the_retained_scenes(discard, retention_rate):
    for env, agent, revealed_cells, action in iter_steps("sruap", episode_count=5, discard=discard):
        if not revealed_cells:
            retained = env.problem.prior
        else:
            scene = flatten_cells(TASK.features[[env.scene_index]], revealed_cells)
            similarities = cosine_similarity(flatten_cells(retained, revealed_cells), scene)[:, 0]
            retained_count = max(10, round(270 * retention_rate ** len(revealed_cells)))
            retained = retained[np.argsort(-similarities)[:retained_count]]
        gains = {
            cell: compute_gain(retained, [*revealed_cells, cell])
            for cell in set(range(9)) - set(revealed_cells)
        }
        assert action == find_best_cell(gains, revealed_cells)
        assert agent.explain(action)[action] == pytest.approx(gains[action], abs=1e-6)


@pytest.mark.parametrize("agent_name", ["puap", "sruap"])
@pytest.mark.parametrize(("mean", "std"), [(0, 0), (0, 1e-3), (0.3, 0), (-50, 0.01)])
@pytest.mark.parametrize("offset", [-1, 0, 20])
def test_planners_rank_near_constant_cells_last(agent_name, mean, std, offset):
    features, constant_cells = TASK.features[:60] + offset, [0, 4, 8]
    features[:, constant_cells] = np.random.default_rng(0).normal(mean, std, (60, 3, 4))
    env = make_env(alenv.FixationTask.from_arrays(features, TASK.labels[:60], (3, 3)), 6)
    agent, observation = start_agent(env, agent_name)
    for _ in range(6):
        observation, *_ = env.step(agent.act(observation))
    assert sorted(observation["path"]) == [1, 2, 3, 5, 6, 7]


@pytest.mark.slow
def test_planners_outperform_random_on_digits():
    mean_scores = {
        agent_name: alenv.evaluate(agent_name, "digits", [1000]).score.mean()
        for agent_name in ("random", "puap", "sruap")
    }
    assert min(mean_scores["puap"], mean_scores["sruap"]) > mean_scores["random"] + 0.15


def test_centre_orders_cells_by_distance_from_the_center():
    order = [action for *_, action in iter_steps("centre")]
    assert (order[0], set(order[1:5])) == (4, {1, 3, 5, 7})


def test_fixed_order_greedily_maximizes_leave_one_out_soft_accuracy():
    for env, _, revealed_cells, action in iter_steps("fixed_order", budget=4):
        problem = env.get_problem("prior")
        scores = [
            compute_soft_accuracies(problem, [*revealed_cells, cell]).mean() for cell in range(9)
        ]
        assert action == find_best_cell(scores, revealed_cells)


def test_eig_maximizes_expected_entropy_reduction():
    for env, agent, revealed_cells, action in iter_steps("eig", episode_count=3, budget=3, words=6):
        posterior = agent.model.compute_posterior(revealed_cells, TASK.features[env.scene_index])
        joints = agent.model.likelihoods * posterior  # [cells, codewords, classes]
        reductions = [
            entropy(posterior) - sum(row.sum() * entropy(row) for row in joint) for joint in joints
        ]
        assert agent.explain(action) == pytest.approx(reductions)
        assert action == find_best_cell(reductions, revealed_cells)


@pytest.mark.parametrize("learner", ["knn", "gaussian"])
def test_foresight_outperforms_fixed_order_if_the_informative_cell_depends_on_the_scene(learner):
    """Cell 0 identifies a pair of classes, and each pair is separated by a different cell."""
    rng, labels = np.random.default_rng(0), np.arange(240) % 6
    features = 0.3 + 0.15 * rng.random((240, 4, 3))
    features[np.arange(240), 0, labels // 2] += 1
    features[np.arange(240), 1 + labels // 2, labels % 2] += 0.7
    is_distractor = np.arange(3) != labels[:, None] // 2
    features[:, 1:] += 0.7 * np.eye(3)[rng.integers(2, size=(240, 3))] * is_distractor[..., None]
    task = alenv.FixationTask.from_arrays(features, labels, (2, 2))
    second_step_scores = {
        agent_name: alenv.evaluate(agent_name, task, 1, 2, learner=learner).score[1]
        for agent_name in ("foresight", "fixed_order")
    }
    assert second_step_scores["foresight"] > second_step_scores["fixed_order"] + 0.1
