"""Conformance of all environments, and of the `Candidates` wrapper, to the Gymnasium API."""

import pickle
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import alenv
import alenv.utils.drawing  # old Matplotlib versions warn on import, which must precede the tests
from alenv.rl.candidates import Candidates
from tests.fixtures.tasks import make_fixation_task, make_query_task, start_agent
from tests.region.helpers import make_region_task

QUERY_ID, FIXATION_ID = "alenv/ImageQuery-v0", "alenv/Fixation-v0"
REGION_ID = "alenv/RegionQuery-v0"
TASK_FACTORIES = {
    QUERY_ID: make_query_task,
    REGION_ID: make_region_task,
    FIXATION_ID: make_fixation_task,
}
parametrize_env_id = pytest.mark.parametrize("env_id", TASK_FACTORIES)


def make_env(env_id, **settings):
    return gym.make(env_id, task=TASK_FACTORIES[env_id](), **settings)


def copy_by_pickling(env):
    return pickle.loads(pickle.dumps(env))


@parametrize_env_id
@pytest.mark.filterwarnings("error")
def test_check_env_passes_without_warnings(env_id):
    check_env(make_env(env_id, render_mode="rgb_array").unwrapped)


@parametrize_env_id
@pytest.mark.filterwarnings("error", "ignore:.*different from the unwrapped")
def test_check_env_passes_on_the_candidates_wrapper(env_id):
    check_env(Candidates(make_env(env_id)))


@parametrize_env_id
def test_sync_vector_rewards_sum_to_the_final_score_across_autoresets(env_id):
    task = TASK_FACTORIES[env_id]()
    envs = gym.make_vec(env_id, 3, vectorization_mode="sync", task=task, budget=4)
    envs.action_space.seed(0)
    _, info = envs.reset(seed=0)
    for _ in range(2):
        totals = info["score"].copy()
        for _ in range(4):
            _, rewards, terminated, _, info = envs.step(envs.action_space.sample())
            totals += rewards
        assert terminated.all()
        assert totals == pytest.approx(info["score"])
        info = envs.step(envs.action_space.sample())[4]


@pytest.mark.parametrize(("env_id", "agent_name"), [(QUERY_ID, "udf"), (FIXATION_ID, "sruap")])
def test_rendered_frames_have_one_shape_and_change_with_each_step_and_heatmap(env_id, agent_name):
    env = make_env(env_id, render_mode="rgb_array").unwrapped
    agent, observation = start_agent(env, agent_name)
    frames = [env.render()]
    for _ in range(3):
        action = agent.act(observation)
        observation, *_ = env.step(action)
        frames.append(env.render())
        env.show(agent.explain(action))
        frames.append(env.render())
    assert len({frame.shape for frame in frames}) == 1
    assert len({frame.tobytes() for frame in frames}) == len(frames)


def test_vector_rendering_matches_single_rendering():
    arguments = {"task": make_fixation_task(), "render_mode": "rgb_array"}
    envs, env = gym.make_vec(FIXATION_ID, 2, **arguments), gym.make(FIXATION_ID, **arguments)
    envs.reset(seed=0)
    envs.step([3, 1])
    env.reset(seed=0)
    env.step(3)
    first_frame, second_frame = envs.render()
    assert np.array_equal(first_frame, env.render())
    assert not np.array_equal(first_frame, second_frame)


def test_record_video_writes_a_video_file(tmp_path):
    pytest.importorskip("moviepy")
    video_directory = tmp_path / "videos"
    env = gym.wrappers.RecordVideo(gym.make(FIXATION_ID, render_mode="rgb_array"), video_directory)
    env.reset(seed=0)
    for cell in range(4):
        env.step(cell)
    env.close()
    assert next(video_directory.glob("*.mp4")).stat().st_size > 1000


@parametrize_env_id
def test_candidates_are_distinct_legal_actions_and_deterministic(env_id):
    env = Candidates(make_env(env_id, budget=5), count=8)
    final_observations = []
    for _ in range(2):
        observation, _ = env.reset(seed=1)
        for step in range(5):
            assert observation in env.observation_space
            assert env.action_masks().sum() == min(8, env.unwrapped.action_space.n - step)
            observation, _, terminated, _, info = env.step(np.flatnonzero(env.action_masks())[-1])
            assert not info["repeated"]
            assert not env.unwrapped.action_masks()[info["action"]]
        assert terminated
        final_observations.append(observation)
    assert np.array_equal(*final_observations)


def test_candidates_observation_space_is_independent_of_the_pool_size():
    small, large = (
        Candidates(gym.make(QUERY_ID, task=make_query_task(images=image_count)))
        for image_count in (25, 90)
    )
    assert small.observation_space == large.observation_space


def test_episodes_draw_from_a_task_list():
    tasks = [make_query_task(seed) for seed in range(3)]
    env, drawn_tasks = gym.make(QUERY_ID, task=tasks).unwrapped, set()
    for seed in range(20):
        env.reset(seed=seed)
        drawn_tasks.add(env.task)
    assert drawn_tasks == set(tasks)


def test_mixed_task_shapes_error_contains_the_shapes():
    with pytest.raises(alenv.AlenvError, match=r"\(30, 20, 5\).*\(40, 20, 5\)"):
        gym.make(QUERY_ID, task=[make_query_task(), make_query_task(images=40)]).reset()


@pytest.mark.parametrize("copy_env", [deepcopy, copy_by_pickling])
@pytest.mark.parametrize("wrapper", [Candidates, gym.Wrapper])
@pytest.mark.parametrize(
    ("env_id", "learner"),
    [(QUERY_ID, None), (REGION_ID, None), (FIXATION_ID, None), (FIXATION_ID, "gaussian")],
)
def test_mid_episode_copy_continues_like_the_original(env_id, learner, wrapper, copy_env):
    def run_remaining_steps(env):
        results = [env.step(action)[1:] for action in (1, 2, 3)]
        return results, gym.spaces.flatten(env.observation_space, env.reset()[0]).tolist()

    env = wrapper(make_env(env_id, budget=4, learner=learner))
    env.reset(seed=0)
    env.step(0)
    assert run_remaining_steps(copy_env(env)) == run_remaining_steps(env)
