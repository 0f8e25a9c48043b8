"""Tests of the Stable-Baselines3 adapter."""

import gymnasium as gym
import numpy as np
import pytest

from alenv.rl.candidates import VectorCandidates
from tests.fixtures.tasks import make_fixation_task, make_query_task
from tests.rl.helpers import FIXATION_ID, QUERY_ID, make_sampled_task

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("use_candidates", [False, True])
@pytest.mark.parametrize(
    ("env_id", "make_task", "settings"),
    [(QUERY_ID, make_sampled_task, {}), (FIXATION_ID, make_fixation_task, {"cost": 0.1})],
)
def test_maskable_ppo_trains_on_a_native_vector(env_id, make_task, settings, use_candidates):
    algorithm = pytest.importorskip("sb3_contrib").MaskablePPO
    from stable_baselines3.common.vec_env import VecMonitor

    from alenv.rl.sb3 import SB3VecEnv

    envs = gym.make_vec(env_id, 4, task=make_task(), budget=3, **settings)
    adapter = SB3VecEnv(VectorCandidates(envs) if use_candidates else envs)
    policy = "MlpPolicy" if use_candidates else "MultiInputPolicy"
    model = algorithm(policy, VecMonitor(adapter), n_steps=8, batch_size=32, n_epochs=1, seed=0)
    episode_lengths = [episode["l"] for episode in model.learn(64).ep_info_buffer]
    assert len(episode_lengths) >= 20  # resets consume no steps
    assert max(episode_lengths) == 3


def test_adapter_resets_on_the_last_step_and_returns_the_terminal_observation():
    pytest.importorskip("stable_baselines3")
    from alenv.rl.sb3 import SB3VecEnv

    envs = SB3VecEnv(gym.make_vec(QUERY_ID, 2, task=make_query_task(), budget=1))
    envs.reset()
    observations, rewards, dones, infos = envs.step(np.array([4, 5]))
    assert dones.all()
    assert observations["picks"].tolist() == [[-1], [-1]]
    assert [info["terminal_observation"]["picks"][0] for info in infos] == [4, 5]
    assert rewards == pytest.approx([info["score"] - 0.5 for info in infos])
