"""The rules of the image-query environment: metrics, rewards, examples and invalid input."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import alenv
from alenv import AlenvError, QueryTask, Unfit
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.rollout import run_rollout
from tests.fixtures.tasks import make_query_arrays, make_query_task
from tests.query.helpers import (
    ScriptedAgent,
    compute_expected_metrics,
    make_query_env,
    make_reference_classifier,
    select_metrics,
)


@pytest.mark.parametrize("positive_fraction", [0.01, 0.15, 0.9])
def test_metrics_match_sklearn_and_exclude_ignored_patches(positive_fraction):
    arrays = make_query_arrays(share=positive_fraction, patches=200)
    arrays[1][:, 50:60] = arrays[3][:, 50:70] = -1
    env = make_query_env(QueryTask.from_arrays(*arrays), budget=8)
    _, info = env.reset(seed=0)
    test_labels = arrays[3][arrays[3] >= 0]
    assert select_metrics(info) == pytest.approx(
        {"auc": 0.5, "ap": average_precision_score(test_labels, np.zeros(len(test_labels)))}
    )
    infos = [env.step(image)[4] for image in range(8)]
    for step in range(3, 9):
        expected = compute_expected_metrics(arrays, range(step), make_reference_classifier())
        assert select_metrics(infos[step - 1]) == pytest.approx(expected, abs=1e-4)
        assert infos[step - 1]["score"] == infos[step - 1]["auc"]
    expected = compute_expected_metrics(arrays, range(30), make_reference_classifier())
    assert env.reference() == pytest.approx(expected, abs=1e-4)


def test_examples_are_seeded_obstacle_frames_outside_the_budget():
    arrays = make_query_arrays()
    arrays[1][:20] = 0
    env = make_query_env(QueryTask.from_arrays(*arrays), budget=3, examples=2, metric="ap", batch=2)
    examples = [env.reset(seed=seed)[0]["picks"][:2].tolist() for seed in (0, 1, 0)]
    assert examples[0] == examples[2] != examples[1]
    observation, initial_info = env.reset(seed=0)
    assert observation in env.observation_space
    assert (observation["labels"][:2] == 1).any(axis=1).all()
    assert observation["action_mask"].sum() == 28
    assert initial_info["obstacle_found"]
    expected = compute_expected_metrics(arrays, examples[0], make_reference_classifier())
    assert initial_info["score"] == pytest.approx(expected["ap"], abs=1e-4)
    observations, rewards, terminated, _, infos = zip(*(env.step(image) for image in range(3)))
    assert terminated == (False, False, True)
    assert observations[-1]["picks"].tolist() == [*examples[0], 0, 1, 2]
    assert sum(rewards) == pytest.approx(infos[-1]["ap"] - initial_info["ap"])


def test_obstacle_found_is_set_when_the_label_is_revealed():
    arrays = make_query_arrays()
    arrays[1][:2], arrays[1][2, 0] = 0, 1
    env = make_query_env(QueryTask.from_arrays(*arrays), batch=2)
    env.reset(seed=0)
    assert [env.step(image)[4]["obstacle_found"] for image in range(4)] == [False] * 3 + [True]


@given(st.lists(st.integers(0, 29), min_size=1, max_size=12), st.integers(1, 5))
def test_episode_invariants_hold_for_unmasked_actions(actions, batch):
    task = make_query_task()
    env = make_query_env(task, budget=len(actions), batch=batch)
    observation, info = env.reset(seed=0)
    total, picks = info["score"], []
    for step, action in enumerate(actions, 1):
        previous_score = info["score"]
        observation, reward, terminated, truncated, info = env.step(action)
        assert info["repeated"] is (action in picks)
        picks += [] if info["repeated"] else [action]
        revealed_count = len(picks) if terminated else len(picks) // batch * batch
        expected_labels = task.pool_labels[picks[:revealed_count]]
        assert observation in env.observation_space
        assert observation["picks"][: len(picks)].tolist() == picks
        assert (observation["labels"][:revealed_count] == expected_labels).all()
        assert (observation["labels"][revealed_count:] == -2).all()
        assert observation["action_mask"].sum() == 30 - len(picks)
        assert (terminated, truncated) == (step == len(actions), False)
        assert terminated or not info["repeated"] or info["score"] == previous_score
        total += reward
    assert total == pytest.approx(info["score"])
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


def test_mean_rewards_sum_to_the_mean_score_of_the_whole_budget():
    env = make_query_env(make_query_task(), budget=25, reward="mean")
    env.reset(seed=0)
    _, rewards, _, _, infos = zip(*(env.step(image) for image in range(25)))
    assert sum(rewards) == pytest.approx(np.mean([info["score"] for info in infos]))


@pytest.mark.parametrize(
    ("settings", "error_type", "pattern"),
    [
        ({"budget": 31}, AlenvError, r"budget=31.*\b30\b"),
        ({"examples": 11}, AlenvError, r"budget=20.*examples=11.*\b30\b"),
        ({"examples": 4}, Unfit, r"examples=4.*\b3\b"),
        ({"metric": "f1"}, AlenvError, r"metric.*auc, ap.*'f1'"),
        ({"learner": "pca"}, Unfit, r"components=64.*\b5\b"),
    ],
)
def test_invalid_setting_error_contains_the_value_and_the_limit(settings, error_type, pattern):
    arrays = make_query_arrays()
    arrays[1][3:] = 0
    with pytest.raises(error_type, match=pattern):
        make_query_env(QueryTask.from_arrays(*arrays), **settings).reset(seed=0)


@pytest.mark.parametrize("action", [-1, 30, float("nan"), 1.0, [1], None, True, "1", np.array([1])])
def test_invalid_action_error_contains_the_agent_the_step_and_the_value(action):
    agent = ScriptedAgent([np.array(3), np.int8(4), action])
    with pytest.raises(AlenvError, match=r"<lambda>.*step\W3") as error:
        alenv.evaluate(lambda *_: agent, make_query_task(), 1)
    assert repr(action) in str(error.value)


def test_evaluate_rejects_a_repeated_action():
    with pytest.raises(AlenvError, match=r"step\W2.*action\W3"):
        alenv.evaluate(lambda *_: ScriptedAgent([3, 3]), make_query_task(), 1)


@pytest.mark.parametrize(
    ("array_index", "index", "value", "pattern"),
    [
        (0, (4, 5, 2), np.nan, r"pool_features\[4, 5, 2\].*nan"),
        (2, (1, 0, 0), -np.inf, r"test_features\[1, 0, 0\].*-inf"),
        (1, (7, 3), 2, r"pool_labels\[7, 3\].*\b2\b"),
        (3, np.s_[:], 0, "test_labels"),
    ],
)
def test_invalid_array_error_contains_the_index_and_the_value(array_index, index, value, pattern):
    arrays = make_query_arrays()
    arrays[array_index][index] = value
    with pytest.raises(AlenvError, match=pattern):
        QueryTask.from_arrays(*arrays)


def test_infinite_float16_feature_error_contains_the_index():
    pool_features, *other_arrays = make_query_arrays()
    pool_features[3, 2, 1] = np.inf
    with pytest.raises(AlenvError, match=r"pool_features\[3, 2, 1\].*inf"):
        QueryTask.from_arrays(pool_features.astype(np.float16), *other_arrays)


def make_transformed_task(arrays, transform):
    return QueryTask.from_arrays(transform(arrays[0]), arrays[1], transform(arrays[2]), arrays[3])


def test_scores_are_invariant_to_feature_units_and_constant_features():
    def transform_features(features):
        return np.dstack([features.astype(float) * 1e-3 + 1e6, np.full(features.shape[:2], 0.1)])

    arrays = make_query_arrays()
    expected = alenv.evaluate("qbbag", QueryTask.from_arrays(*arrays), 1, 10)
    actual = alenv.evaluate("qbbag", make_transformed_task(arrays, transform_features), 1, 10)
    assert actual.score.tolist() == pytest.approx(expected.score.tolist(), abs=1e-4)


@pytest.mark.parametrize("agent", ["scout", "ppo_query", "udf"])
def test_actions_are_invariant_to_an_offset_of_1e8_in_float64_features(agent):
    def run_with_offset(offset):
        arrays = make_query_arrays(patches=64)
        task = make_transformed_task(arrays, lambda features: features + np.float64(offset))
        return run_rollout(make_query_env(task, budget=10), resolve_agent(agent), 0)

    expected, actual = run_with_offset(0), run_with_offset(1e8)
    assert actual.actions.tolist() == expected.actions.tolist()
    assert actual.scores == pytest.approx(expected.scores, abs=1e-4)
