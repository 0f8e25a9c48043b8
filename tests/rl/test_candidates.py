"""Tests of the candidate wrappers, and of the native vector environments under and without them."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from alenv import AlenvError
from alenv.rl.candidates import Candidates, Shortlist, VectorCandidates
from tests.fixtures.tasks import make_fixation_task, make_query_task
from tests.rl.helpers import FIXATION_ID, QUERY_ID, make_sampled_task


def make_vector_pair(env_id, use_candidates, **settings):
    """Create three environments as a native vector, and as Gymnasium's `SyncVectorEnv`."""
    native = gym.make_vec(env_id, 3, **settings)
    wrappers = [Candidates] if use_candidates else []
    sync = gym.make_vec(env_id, 3, vectorization_mode="sync", wrappers=wrappers, **settings)
    return VectorCandidates(native) if use_candidates else native, sync


def assert_equal_trajectories(native, sync, seed, step_count=9):
    rng, reset_mask = np.random.default_rng(0), np.array([False, True, False])
    assert data_equivalence(native.reset(seed=seed), sync.reset(seed=seed))
    for step in range(step_count):
        if step in (2, 6):
            seeds = [7, 8, 9] if step == 2 else None
            actual, expected = (
                envs.reset(seed=seeds, options={"reset_mask": reset_mask})
                for envs in (native, sync)
            )
            assert data_equivalence(actual[0], expected[0])
            assert actual[1]["_score"].tolist() == reset_mask.tolist()
        assert np.array_equal(native.action_masks(), sync.call("action_masks"))
        actions = rng.integers(native.single_action_space.n, size=3)
        actual, expected = native.step(actions), sync.step(actions)
        assert actual[0] in native.observation_space
        assert data_equivalence(actual[:4], expected[:4])
        assert actual[4]["score"] == pytest.approx(expected[4]["score"], abs=1e-5)


@pytest.mark.parametrize("use_candidates", [False, True])
@pytest.mark.parametrize(
    ("seed", "settings"),
    [(4, {"reward": "mean", "batch": 2}), ([5, 1, 5], {"examples": 1, "metric": "ap"})],
)
def test_native_query_vector_equals_sync_vector(use_candidates, seed, settings):
    tasks = [make_sampled_task(0, patches=64), make_sampled_task(1, patches=64)]
    native, sync = make_vector_pair(QUERY_ID, use_candidates, task=tasks, budget=3, **settings)
    assert_equal_trajectories(native, sync, seed)


def test_native_fixation_vector_equals_sync_vector():
    native, sync = make_vector_pair(FIXATION_ID, True, task=make_fixation_task(scenes=60), cost=0.1)
    assert_equal_trajectories(native, sync, [1, 2, 3], step_count=2)


def test_candidates_accept_tasks_of_different_shapes():
    pca_task = replace(
        make_sampled_task(2, images=50, patches=6), learner=("wide", {"components": 3})
    )
    tasks = [make_sampled_task(0, patches=64), make_query_task(1, images=12), pca_task]
    native, sync = make_vector_pair(QUERY_ID, True, task=tasks, budget=3)
    assert_equal_trajectories(native, sync, [0, 1, 2], step_count=14)
    env, sampled_tasks = Candidates(gym.make(QUERY_ID, task=tasks, budget=3)), set()
    for seed in range(12):
        assert env.reset(seed=seed)[0] in env.observation_space
        assert not any(env.step(0)[4]["repeated"] for _ in range(3))
        sampled_tasks.add(env.unwrapped.task)
    assert sampled_tasks == set(tasks)


def test_make_vec_accepts_candidates_as_a_wrapper():
    envs = gym.make_vec("alenv/ImageQuery-v0", 2, wrappers=[Candidates], task=make_query_task())
    assert envs.reset(seed=[3, 4])[0].shape == (2, 16, 7)
    assert len(envs.call("action_masks")) == 2


@pytest.mark.parametrize(
    ("method_name", "arguments", "parameter_name"),
    [
        ("step", {"actions": [0, 1, 30]}, "actions"),
        ("step", {"actions": [0.0, 1.0, 2.0]}, "actions"),
        ("reset", {"seed": [1, 2]}, "seed"),
        ("reset", {"options": {"reset_mask": [1, 0, 0]}}, "reset_mask"),
    ],
)
def test_invalid_vector_argument_raises_and_changes_no_state(
    method_name, arguments, parameter_name
):
    envs = gym.make_vec(QUERY_ID, 3, task=make_query_task())
    envs.reset(seed=0)
    with pytest.raises(AlenvError, match=parameter_name):
        getattr(envs, method_name)(**arguments)
    assert envs.action_masks().all()


def test_vector_candidates_reject_a_generic_vector():
    envs = gym.make_vec("alenv/ImageQuery-v0", 2, task=make_query_task())
    with pytest.raises(AlenvError, match="SyncVectorEnv"):
        VectorCandidates(envs)


def test_candidates_reject_a_changed_observation_space():
    env = gym.wrappers.FlattenObservation(gym.make(QUERY_ID, task=make_query_task()))
    with pytest.raises(AlenvError, match="FlattenObservation"):
        Candidates(env)


def test_shortlist_reproduces_the_table_of_the_wrapper():
    env = Candidates(gym.make(QUERY_ID, task=make_sampled_task(patches=64), examples=1))
    expected_table, _ = env.reset(seed=3)
    shortlist = Shortlist(env.unwrapped.problem, np.random.default_rng([3, 2]))
    for _ in range(4):
        actions, table = shortlist(env.unwrapped.episode.state.build_observation())
        assert table == pytest.approx(expected_table, abs=1e-6)
        expected_table, *_, info = env.step(5)
        assert info["action"] == actions[5]


def test_last_row_is_the_stop_action_after_the_first_fixation_with_a_cost():
    env = Candidates(gym.make(FIXATION_ID, task=make_fixation_task(), cost=0.1), count=4)
    env.reset(seed=0)
    assert env.action_masks().tolist() == [True, True, True, False]
    table, *_ = env.step(0)
    assert env.action_masks().all()
    assert not table[-1, :5].any()
    _, reward, terminated, _, info = env.step(3)
    assert (reward, terminated, info["action"]) == (0, True, 6)
