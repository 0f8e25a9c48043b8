"""`FixationVectorEnv`, compared with single environments and Gymnasium's `SyncVectorEnv`."""

import gymnasium as gym
import numpy as np
import pytest

from alenv import AlenvError
from alenv.fixation.neighbours import CosineNeighbours
from tests.fixtures.tasks import make_fixation_task

TASK = make_fixation_task()


def make_vector_env(env_count, **settings):
    return gym.make_vec("alenv/Fixation-v0", env_count, task=TASK, **settings)


def test_shared_seed_matches_a_single_env_over_two_episodes():
    env, rng = gym.make("alenv/Fixation-v0", task=TASK, reach=1).unwrapped, np.random.default_rng(0)
    envs = make_vector_env(5, reach=1)
    envs.reset(seed=4)
    for episode in range(2):
        action_batches = rng.integers(6, size=(4, 5))
        results = [envs.step(actions) for actions in action_batches]
        assert results[-1][2].all()
        for env_index in range(5):
            env.reset(seed=None if episode or env_index else 4)
            for actions, (observations, rewards, _, _, infos) in zip(action_batches, results):
                observation, reward, _, _, info = env.step(actions[env_index])
                for key, expected in observation.items():
                    assert (observations[key][env_index] == expected).all()
                assert (rewards[env_index], infos["score"][env_index]) == (reward, info["score"])
        observations, rewards, *_ = envs.step(action_batches[0])  # autoreset
        assert observations["action_mask"].all()
        assert not rewards.any()
    with pytest.raises(AlenvError, match=r"6,? 6,? 6"):
        envs.step(np.full(5, 6))


def test_seed_list_and_reset_mask_match_sync_vector_env():
    rng = np.random.default_rng(0)
    implementations = [
        make_vector_env(3, vectorization_mode=mode, cost=0.05, reach=1)
        for mode in ("vector_entry_point", "sync")
    ]
    np.testing.assert_equal(*(envs.reset(seed=[5, 9, 5]) for envs in implementations))
    for step in range(120):
        actions, reset_mask = rng.integers(7, size=3), rng.permutation([True, False, step % 2 == 0])
        np.testing.assert_equal(*(envs.step(actions) for envs in implementations))
        if step % 7 == 0:
            seeds = [None, step, None] if step % 5 == 0 else None
            actual, expected = (
                envs.reset(seed=seeds, options={"reset_mask": reset_mask})[0]
                for envs in implementations
            )
            np.testing.assert_equal(actual, expected)


def test_unsynchronized_episodes_use_the_classifier_of_their_own_fold():
    envs, rng = make_vector_env(8, cost=0.02), np.random.default_rng(0)
    observations, _ = envs.reset(seed=0)
    concurrent_fold_counts = set()
    for _ in range(25):
        actions = (rng.random((8, 7)) * observations["action_mask"]).argmax(axis=1)
        observations, _, _, _, info = envs.step(actions)
        concurrent_fold_counts.add(len(set(envs.problems)))
        for env_index, path in enumerate(observations["path"]):
            scene_index = envs.state.scene_indices[env_index]
            problem = envs.get_problem("prior", env_index)
            assert not (problem.prior == TASK.features[scene_index]).all(axis=(1, 2)).any()
            if len(cells := path[path >= 0]):
                classifier = CosineNeighbours().fit(problem.prior[:, cells], problem.prior_labels)
                prediction = classifier.predict_scenes(TASK.features[[scene_index]][:, cells])
                assert info["accuracy"][env_index] == (prediction == TASK.labels[scene_index])
    assert concurrent_fold_counts > {1}


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [({"seed": [1, 2]}, r"seed.*\b3\b"), ({"options": {"reset_mask": [1, 0, 1]}}, "reset_mask")],
)
def test_invalid_reset_argument_raises(arguments, pattern):
    with pytest.raises(AlenvError, match=pattern):
        make_vector_env(3).reset(**arguments)
