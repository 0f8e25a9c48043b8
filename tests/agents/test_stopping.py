"""Early stopping of fixation agents in environments with a cost."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import alenv
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.rollout import make_env, run_rollout
from alenv.parts.stopping import select_confidence_threshold
from tests.fixtures.tasks import make_fixation_task

TASK = make_fixation_task(scenes=60)
STOP_ACTION = 6


class SequentialAgent:
    """Reveal the cells in index order. It has no score for the stop action."""

    def __init__(self, problem, rng):
        self.rng, self.scores = rng, -np.arange(problem.prior.shape[1])

    def act(self, observation):
        return alenv.masked_argmax(self.scores, observation["action_mask"], self.rng)


def run_agent(agent_name, task=TASK, cost=0.02, learner=None, **parameters):
    env = make_env(task, 4, learner, cost=cost)
    return run_rollout(env, resolve_agent(agent_name, parameters), 0)


def count_revealed_cells(rollout):
    return ((rollout.actions >= 0) & (rollout.actions != STOP_ACTION)).sum(axis=1)


def compute_knn_confidence(prior, labels, scene):
    neighbor_indices = np.argsort(-cosine_similarity(prior, scene)[:, 0])[:10]
    return np.bincount(labels[neighbor_indices]).max() / 10


def compute_naive_bayes_confidence(prior, labels, scene):
    return GaussianNB().fit(prior, labels).predict_proba(scene).max()


@pytest.mark.parametrize("agent_name", ["centre", "puap", "sruap", "eig", "ppo_fixation"])
def test_agent_without_stopping_rule_uses_the_full_budget(agent_name):
    rollout = run_agent(agent_name)
    assert (count_revealed_cells(rollout) == 4).all()
    assert rollout.scores[:, -1] == pytest.approx(rollout.metrics["accuracy"][:, -1] - 0.08)


@pytest.mark.parametrize(
    ("learner", "compute_confidence"),
    [(None, compute_knn_confidence), (GaussianNB(), compute_naive_bayes_confidence)],
)
def test_stop_when_sure_stops_at_the_first_confidence_above_threshold(learner, compute_confidence):
    env = make_env(TASK, 4, learner, cost=0.02)
    factory = resolve_agent("stop_when_sure", {"planner": SequentialAgent, "confidence": 0.75})
    rollout = run_rollout(env, factory, 0)
    cell_counts = count_revealed_cells(rollout)
    priors = [fold.prior_indices for fold in env.folds for _ in fold.test_indices]
    prefixes = [TASK.features[:, :length].reshape(60, -1) for length in (1, 2, 3)]
    for prior, scene_index, cell_count in list(zip(priors, rollout.scenes, cell_counts))[:18]:
        is_confident = [
            compute_confidence(features[prior], TASK.labels[prior], features[[scene_index]]) > 0.75
            for features in prefixes
        ]
        assert cell_count == 1 + [*is_confident, True].index(True)
    assert len(set(cell_counts)) > 2


def test_stop_when_sure_equals_its_planner_without_a_cost():
    rollout = run_agent("stop_when_sure", cost=None, planner="sruap")
    assert (rollout.actions == run_agent("sruap", cost=None).actions).all()


def test_stop_when_sure_requires_a_learner_with_probabilities():
    with pytest.raises(alenv.Unfit, match="predict_proba"):
        run_agent("stop_when_sure", learner=LinearSVC(), planner="centre", confidence=0.9)


def test_stop_when_sure_rejects_confidence_out_of_range():
    with pytest.raises(alenv.AlenvError, match=r"confidence.*90"):
        run_agent("stop_when_sure", confidence=90)


@pytest.mark.parametrize(("cost", "expected"), [(0.02, 0.7), (0.11, 0.7), (0.5, 0.6)])
def test_threshold_trades_accuracy_against_cost(cost, expected):
    """A second cell corrects 1 of the 10 scenes with confidence 0.7: a gain of 0.1 per cell.

    A cost of 0.11 exceeds that gain, but is within the tolerance.
    """
    is_correct = np.array([[0, 0, *[1] * 10], [1] * 12])
    confidences = np.array([[0.6, *[0.7] * 10, 0.9], [1] * 12])
    assert select_confidence_threshold(is_correct, confidences, cost) == expected


@pytest.mark.parametrize("learner", ["knn", "linear"])
def test_foresight_reveals_a_second_cell_only_for_ambiguous_scenes(learner):
    """Cell 0 identifies classes 0 and 1, and cell 1 separates class 2 from class 3."""
    labels = np.arange(120) % 4
    features = 0.2 + 0.2 * np.random.default_rng(0).random((120, 6, 24))
    features[np.arange(120), 0, labels.clip(max=2)] += 1
    features[np.arange(120), 1, labels // 3] += 1
    task = alenv.FixationTask.from_arrays(features, labels, (2, 3))
    adaptive, fixed = (
        run_agent(agent_name, task, 0.05, learner) for agent_name in ("foresight", "fixed_order")
    )
    assert adaptive.metrics["accuracy"][:, -1].mean() > 0.95
    assert count_revealed_cells(adaptive)[labels[adaptive.scenes] < 2].mean() < 1.5
    assert (count_revealed_cells(fixed) == 2).all()
    assert adaptive.scores[:, -1].mean() > fixed.scores[:, -1].mean()
