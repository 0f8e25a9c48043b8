"""The dynamics, rewards and access levels of `FixationEnv`."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import GaussianNB

from alenv import AlenvError
from tests.fixtures.tasks import make_fixation_task

TASK = make_fixation_task()


def make_env(task=TASK, **settings):
    return gym.make("alenv/Fixation-v0", task=task, **settings).unwrapped


def predict_knn(prior, labels, scene):
    similarities = cosine_similarity(prior, scene[None])[:, 0]
    neighbor_labels = labels[np.argsort(-similarities)[:10]].tolist()
    return max(neighbor_labels, key=neighbor_labels.count)


def predict_naive_bayes(prior, labels, scene):
    return GaussianNB().fit(prior, labels).predict(scene[None])[0]


@pytest.mark.parametrize(
    ("learner", "predict_label"), [(None, predict_knn), (GaussianNB(), predict_naive_bayes)]
)
def test_score_matches_reference_classifier_on_revealed_cells(learner, predict_label):
    env, rng, scores = make_env(budget=6, learner=learner), np.random.default_rng(0), []
    for episode in range(25):
        env.reset(seed=None if episode else 0)
        problem, order = env.get_problem("prior"), rng.permutation(6)
        for cell_count in range(1, 7):
            cells = order[:cell_count]
            scores.append(env.step(cells[-1])[4]["score"])
            prior = problem.prior[:, cells].reshape(len(problem.prior), -1)
            scene = TASK.features[env.scene_index, cells].ravel()
            prediction = predict_label(prior, problem.prior_labels, scene)
            assert scores[-1] == (prediction == TASK.labels[env.scene_index])
    assert 0.4 < np.mean(scores) < 1


def list_legal_cells(revealed_cells, reach):
    """List the legal cells of a 3x4 grid by brute force."""
    unrevealed_cells = [cell for cell in range(12) if cell not in revealed_cells]
    if not revealed_cells or reach is None:
        return unrevealed_cells
    row, column = divmod(revealed_cells[-1], 4)
    reachable_cells = [
        cell
        for cell in unrevealed_cells
        if max(abs(cell // 4 - row), abs(cell % 4 - column)) <= reach
    ]
    return reachable_cells or unrevealed_cells


@given(
    st.lists(st.integers(0, 12), min_size=1, max_size=12),
    st.sampled_from([None, 1, 2]),
    st.sampled_from([None, 0, 0.02]),
)
def test_episode_invariants_hold_for_unmasked_actions(actions, reach, cost):
    task, stop_actions = make_fixation_task(scenes=30, grid=(3, 4)), [] if cost is None else [12]
    env = make_env(task, budget=len(actions), reach=reach, cost=cost)
    observation, _ = env.reset(seed=0)
    revealed_cells, episode_return = [], 0
    for step, action in enumerate(np.array(actions) % (12 + len(stop_actions)), 1):
        legal_cells = list_legal_cells(revealed_cells, reach)
        legal_actions = legal_cells + (stop_actions if revealed_cells else [])
        assert np.flatnonzero(observation["action_mask"]).tolist() == legal_actions
        observation, reward, terminated, _, info = env.step(action)
        assert info["repeated"] == (action in revealed_cells)
        assert info["out_of_reach"] == (action not in revealed_cells + legal_actions)
        if action in legal_cells:
            revealed_cells.append(action)
        is_revealed = np.isin(range(12), revealed_cells)
        expected_features = task.features[env.scene_index] * is_revealed[:, None]
        assert (observation["features"] == expected_features).all()
        assert info["accuracy"] in (0, 1)
        assert info["score"] == pytest.approx(info["accuracy"] - (cost or 0) * len(revealed_cells))
        assert terminated == (step == len(actions) or action == 12)
        episode_return += reward
        if terminated:
            break
    assert episode_return == pytest.approx(info["score"])
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize("reward", ["gain", "mean"])
def test_stop_action_has_zero_reward_and_return_is_accuracy_minus_cost(reward):
    env_without_cost, env_with_cost = make_env(), make_env(cost=0.1, reward=reward)
    for episode in range(12):
        for env in (env_without_cost, env_with_cost):
            env.reset(seed=None if episode else 0)
        accuracy = [env_without_cost.step(cell)[4]["score"] for cell in (4, 1)][-1]
        rewards = [env_with_cost.step(action)[1] for action in (4, 1, 6)]
        assert (sum(rewards), rewards[-1]) == (pytest.approx(accuracy - 0.2), 0)


@pytest.mark.parametrize(
    ("name", "value"),
    [*(("cost", cost) for cost in (-0.1, 2, np.nan, True, "0.02")), ("budget", 7)],
)
def test_invalid_setting_raises_with_its_name_and_value(name, value):
    with pytest.raises(AlenvError, match=name) as error:
        make_env(**{name: value})
    assert repr(value) in str(error.value)


@pytest.mark.parametrize("learner", ["knn", "gaussian", GaussianNB()])
def test_reference_equals_accuracy_with_all_cells_revealed(learner):
    env = make_env(make_fixation_task(scenes=30, signal=0.3), budget=6, learner=learner)
    final_scores = []
    for episode in range(30):
        env.reset(seed=None if episode else 0)
        final_scores.append([env.step(cell)[4]["score"] for cell in range(6)][-1])
    assert env.reference() == {"accuracy": np.mean(final_scores)}


def test_hidden_labels_are_in_episode_order():
    env = make_env()
    env.reset(seed=0)
    hidden_labels, episode_labels = env.get_problem("oracle").hidden_labels.tolist(), []
    for _ in hidden_labels:
        episode_labels.append(TASK.labels[env.scene_index])
        env.reset()
    assert episode_labels == hidden_labels


def test_prior_labels_require_prior_access():
    env = make_env()
    env.reset(seed=0)
    with pytest.raises(AlenvError, match="prior_labels"):
        _ = env.get_problem("none").prior_labels
