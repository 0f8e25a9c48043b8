"""Search tasks in the environment, with the built-in agents, and in records."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import alenv
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.job import Job
from alenv.evaluation.replay import replay_record
from alenv.evaluation.rollout import make_env, run_rollout
from alenv.labels import NEGATIVE, is_positive
from alenv.reporting.comparison import estimate_score
from alenv.rl.candidates import Candidates
from tests.fixation.helpers import make_search_task
from tests.fixtures.tasks import start_agent

TASK = make_search_task()
STOP_ACTION = 12
RENDER_SETTINGS = {"task": TASK, "cost": 0.02, "render_mode": "rgb_array"}


def test_prediction_is_positive_once_any_revealed_cell_contains_the_obstacle():
    env, rng = make_env(TASK, 12), np.random.default_rng(0)
    for episode in range(20):
        observation, _ = env.reset(seed=None if episode else 0)
        assert observation["glance"] * 255 == pytest.approx(TASK.glances[env.scene_index])
        order = rng.permutation(12)
        expected_predictions = np.maximum.accumulate(TASK.cell_labels[env.scene_index, order])
        accuracies = [env.step(cell)[4]["accuracy"] for cell in order]
        assert accuracies == (expected_predictions == TASK.labels[env.scene_index]).tolist()


def test_prior_cell_labels_require_prior_access():
    env = make_env(TASK)
    env.reset(seed=0)
    with pytest.raises(alenv.AlenvError, match=r'prior_cell_labels.*"prior"'):
        _ = env.get_problem("none").prior_cell_labels


def test_foresight_locates_the_obstacle_from_the_glance_and_stops_after_one_cell():
    rollout = run_rollout(make_env(TASK, cost=0.05), resolve_agent("foresight"), 0)
    has_obstacle = is_positive(TASK.labels[rollout.scenes])
    first_cell_labels = TASK.cell_labels[rollout.scenes, rollout.actions[:, 0]]
    assert first_cell_labels[has_obstacle].mean() > 0.9
    assert (rollout.actions[:, 1] == STOP_ACTION).mean() > 0.9


def test_fixed_order_starts_at_the_most_frequent_obstacle_cell():
    env = make_env(TASK)
    agent, observation = start_agent(env, "fixed_order")
    obstacle_counts = env.get_problem("prior").prior_cell_labels.sum(axis=0)
    assert obstacle_counts[agent.act(observation)] == obstacle_counts.max()


@pytest.mark.parametrize(
    "agent_name", ["random", "centre", "puap", "sruap", "eig", "ppo_fixation", "stop_when_sure"]
)
def test_agent_without_glance_takes_legal_actions_with_no_false_positive(agent_name):
    rollout = run_rollout(make_env(TASK, cost=0.02), resolve_agent(agent_name), 0)
    assert rollout.metrics["accuracy"][TASK.labels[rollout.scenes] == NEGATIVE].all()


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_env_and_candidates_wrapper_pass_the_gymnasium_checker():
    env = gym.make("alenv/Fixation-v0", **RENDER_SETTINGS)
    check_env(env.unwrapped)
    check_env(Candidates(env), skip_render_check=True)


def test_vector_env_observation_and_image_match_the_single_env():
    env = gym.make("alenv/Fixation-v0", **RENDER_SETTINGS)
    envs = gym.make_vec("alenv/Fixation-v0", 2, **RENDER_SETTINGS)
    envs.reset(seed=0)
    env.reset(seed=0)
    initial_image, observations = env.render(), envs.step([5, 6])[0]
    np.testing.assert_equal({key: batch[0] for key, batch in observations.items()}, env.step(5)[0])
    assert np.array_equal(envs.render()[0], env.render())
    assert not np.array_equal(initial_image, env.render())


def test_saved_search_task_round_trips():
    alenv.save_task(TASK, "saved-search")
    task = alenv.load_task("saved-search")
    np.testing.assert_equal(task.to_stored(), TASK.to_stored())
    assert (task.classes, task.learner[0]) == (("free", "obstacle"), "detector")


def test_standard_error_is_clustered_by_group_and_replay_verifies_the_groups():
    alenv.save_task(TASK, "grouped-search")
    record = Job(("grouped-search", {}), ("centre", {})).compute_record([0])
    scores, groups = record.compute_episode_scores(), TASK.groups[record.runs[0].scenes]
    group_means = [scores[groups == group].mean() for group in range(3)]
    expected_error = np.std(group_means, ddof=1) / np.sqrt(3)
    assert estimate_score(record).standard_error == pytest.approx(expected_error)
    assert replay_record(record).runs[0].groups == groups.tolist()
    with pytest.raises(alenv.AlenvError, match="groups"):
        replay_record(replace(record, runs=(replace(record.runs[0], groups=None),)))
