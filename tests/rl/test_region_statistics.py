"""The statistics of region candidates."""

import gymnasium as gym
import numpy as np
import pytest

from alenv.rl.candidates import Candidates, Shortlist
from alenv.rl.region_statistics import RegionStatistics
from tests.region.helpers import make_region_env, make_region_task, run_actions


def test_columns_describe_the_sampled_actions():
    env = make_region_env(region="2x2", budget=40, batch=10)
    problem = env.problem
    statistics = RegionStatistics(problem, np.random.default_rng(0))
    statistics(run_actions(env, range(10))[0])
    observation, _ = run_actions(env, range(10, 14))
    values, context = statistics(observation)

    actions, (inputs, labels) = statistics.sampled_actions, problem.labelled(observation)
    means = problem.summary / np.linalg.norm(problem.summary, axis=1, keepdims=True)
    cosines = (means[actions] @ means[:14].T).max(axis=1).clip(0)
    assert values[:, 1] == pytest.approx(1 - cosines, abs=1e-5)
    model = problem.make_learner().fit(inputs, labels)
    outputs = problem.get_action_inputs(actions) @ model.coef_.T + model.intercept_
    margins = np.diff(np.sort(outputs)[..., -2:]).mean(axis=(1, 2))
    assert values[:, 2].argmax() == margins.argmin()
    shares = np.eye(4)[model.classes_[outputs.argmax(axis=2)]].mean(axis=1)
    rarities = shares @ (1 + np.bincount(labels)) ** -0.5
    assert np.corrcoef(values[:, 3], rarities)[0, 1] == pytest.approx(1)
    assert values[:, 4] == pytest.approx(1 - (shares**2).sum(axis=1))
    assert context == pytest.approx([14 / 40, 4 / 10, 3 / 4])


def test_shortlist_has_legal_actions_throughout_a_batch_larger_than_the_sample():
    env = make_region_env(budget=1152, batch=1152)
    shortlist, (observation, _) = (
        Shortlist(env.problem, np.random.default_rng(0), 96),
        env.reset(seed=0),
    )
    for _ in range(12):
        actions, _ = shortlist(observation)
        assert (actions >= 0).all()
        observation, infos = run_actions(env, actions)
        assert not any(info["repeated"] for info in infos)
    assert (shortlist(observation)[0] == -1).all()


def test_tasks_may_differ_in_size_features_and_classes():
    tasks = [make_region_task(), make_region_task(images=9, class_count=7, feature_count=9)]
    env, drawn_tasks = (
        Candidates(gym.make("alenv/RegionQuery-v0", task=tasks, region="image")),
        set(),
    )
    for seed in range(6):
        env.reset(seed=seed)
        assert run_actions(env, [0] * 7)[0] in env.observation_space
        drawn_tasks.add(env.unwrapped.task)
    assert drawn_tasks == set(tasks)


def test_generic_vector_environment_accepts_the_wrapper():
    envs = gym.make_vec("alenv/RegionQuery-v0", 2, wrappers=[Candidates], task=make_region_task())
    envs.reset(seed=0)
    tables, *_, info = envs.step([0, 1])
    assert (tables.shape, info["spent"].tolist()) == ((2, 16, 8), [1, 1])
