"""The rules of region query: scores, costs, noise, rewards and settings."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import jaccard_score
from sklearn.neighbors import NearestCentroid

import alenv
from alenv.query.ridge import Ridge
from alenv.tasks.clicks import count_clicks
from tests.fixtures.tasks import compute_z_scores, make_query_task
from tests.region.helpers import make_region_env, make_region_task, run_actions


def shuffle_actions(env, seed=0):
    return np.random.default_rng(seed).permutation(env.action_space.n)


def read_noisy_labels(env):
    """Reveal the whole pool, and return its labels as [images, patches]."""
    labels = np.empty(env.problem.shape[:2], int)
    observation, _ = run_actions(env, np.flatnonzero(env.action_masks()))
    labels[env.problem.get_action_patches(observation["picks"])] = observation["labels"]
    return labels


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("class_count", [2, 200])
@pytest.mark.parametrize("learner", [Ridge(alpha=5, whiten=False), NearestCentroid()])
def test_score_equals_that_of_a_direct_scikit_learn_fit(learner, class_count):
    task = make_region_task(class_count=class_count)
    env = make_region_env(task, budget=150, batch=40, learner=learner)
    actions = shuffle_actions(env)[:150]
    info = run_actions(env, actions)[1][-1]
    pool, indices = task.pool_features[env.frames], np.divmod(env.action_ids[actions], 48)
    labels, is_scored = task.pool_labels[indices], task.test_labels >= 0
    inputs, labels = (
        compute_z_scores(task.pool_features[indices], pool)[labels >= 0],
        labels[labels >= 0],
    )
    if isinstance(learner, Ridge):
        weights = np.bincount(labels)[labels] ** -0.5
        expected_model = RidgeClassifier(5).fit(inputs, labels, weights / weights.mean())
    else:
        expected_model = NearestCentroid().fit(inputs, labels)
    predictions = expected_model.predict(compute_z_scores(task.test_features[is_scored], pool))
    truth = task.test_labels[is_scored]
    expected = jaccard_score(truth, predictions, labels=np.unique(truth), average="macro")
    assert info["score"] == info["miou"] == pytest.approx(expected)


def test_labels_are_revealed_after_each_batch_and_at_the_end():
    env = make_region_env(region="image", budget=5, batch=2)
    observations, *_, infos = zip(*(env.step(action) for action in range(5)))
    assert [(row["labels"][:, 0] != -2).sum() for row in observations] == [0, 2, 2, 4, 5]
    assert infos[0]["score"] == 0 < infos[1]["score"] == infos[2]["score"]
    assert [info["spent"] for info in infos] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("learner", [None, Ridge(), Ridge(components=3), NearestCentroid()])
def test_reference_equals_an_episode_that_labels_the_whole_pool(learner):
    env = make_region_env(region="4x3", budget=144, batch=50, label_noise=0.2, learner=learner)
    info = run_actions(env, shuffle_actions(env))[1][-1]
    assert env.reference() == pytest.approx({name: info[name] for name in env.reference()})


def test_click_cost_is_that_of_the_pixels_in_the_region():
    pixel_labels = np.random.default_rng(0).integers(3, size=(30, 6, 8)).repeat(4, 1).repeat(4, 2)
    task = replace(make_region_task(), pool_pixel_labels=pixel_labels)
    env = make_region_env(task, region="5x7", labelling_cost="clicks", budget=999)
    observation, infos = run_actions(env, range(8, 12))
    boxes = [(0, 0, 28, 20), (28, 0, 32, 20), (0, 20, 28, 24)]
    expected = [count_clicks(pixel_labels[env.frames[2]], box) for box in boxes] + [1]
    assert observation["costs"][:5].tolist() == [*expected, 0]
    assert infos[-1]["spent"] == sum(expected)


def test_pick_that_passes_the_budget_earns_nothing_and_pending_picks_are_revealed():
    arguments = {"region": "image", "labelling_cost": "clicks", "batch": 5}
    spent = run_actions(make_region_env(budget=999, **arguments), range(2))[1][-1]["spent"]
    exact_observation, exact_infos = run_actions(
        make_region_env(budget=spent, **arguments), range(9)
    )
    observation, infos = run_actions(make_region_env(budget=spent + 1, **arguments), range(9))
    assert (len(exact_infos), len(infos)) == (2, 3)
    assert infos[-1] == exact_infos[-1]
    assert infos[-1]["score"] > 0
    assert np.array_equal(observation["labels"], exact_observation["labels"])


def test_click_budget_beyond_the_pool_ends_when_every_region_is_picked():
    env = make_region_env(region="image", labelling_cost="clicks", budget=10**6, batch=7)
    infos = run_actions(env, range(99))[1]
    assert (len(infos), infos[-1]["miou"]) == (24, pytest.approx(env.reference()["miou"]))


def test_repeated_actions_spend_the_budget():
    env = make_region_env(region="2x2", labelling_cost="clicks", budget=9)
    infos = run_actions(env, [0] * 99)[1]
    assert (infos[-1]["spent"], infos[-1]["repeated"]) == (9, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(1)


@pytest.mark.parametrize("seed", range(8))
def test_mean_rewards_sum_to_the_mean_of_the_curve(seed):
    rng = np.random.default_rng(seed)
    env = make_region_env(
        region=["patch", "4x3"][seed % 2],
        labelling_cost=["regions", "clicks"][seed // 2 % 2],
        initial_region_count=5 * (seed // 4),
        budget=int(rng.integers(20, 120)),
        batch=int(rng.integers(1, 9)),
        reward="mean",
    )
    infos, total, terminated, actions = (
        [env.reset(seed=seed)[1]],
        0,
        False,
        iter(shuffle_actions(env)),
    )
    while not terminated:
        observation, reward, terminated, _, info = env.step(next(actions))
        assert observation in env.observation_space
        assert info["spent"] <= env.budget
        total += reward
        infos.append(info)
    curve = env.settings.expand_curve(*zip(*((info["spent"], info["score"]) for info in infos)))
    assert total == pytest.approx(curve[env.settings.get_scored_steps() - 1].mean())


def test_label_noise_depends_only_on_the_seed():
    env = make_region_env(region="image", budget=24, batch=24, label_noise=0.3)
    labels, truth = read_noisy_labels(env), env.get_problem("oracle").hidden.labels
    assert np.array_equal(truth, env.task.pool_labels[env.frames])
    assert np.array_equal(labels < 0, truth < 0)
    assert (labels != truth)[truth >= 0].mean() == pytest.approx(0.3, abs=0.04)
    assert set(labels[truth == 0]) == {0, 1, 2, 3}
    tile_env = make_region_env(
        region="3x4", budget=90, batch=90, initial_region_count=6, label_noise=0.3
    )
    assert np.array_equal(read_noisy_labels(tile_env), labels)


def test_initial_regions_are_free_and_drawn_by_the_seed():
    env = make_region_env(region="2x2", budget=3, initial_region_count=10)
    (observation, info), (other_observation, _) = env.reset(seed=2), env.reset(seed=1)
    assert (info["spent"], observation["costs"].sum(), (observation["picks"] >= 0).sum()) == (
        0,
        0,
        10,
    )
    assert info["score"] > 0
    assert set(observation["picks"]) != set(other_observation["picks"])
    noisy_env = make_region_env(region="2x2", budget=3, initial_region_count=10, label_noise=0.5)
    assert np.array_equal(noisy_env.reset(seed=2)[0]["picks"], observation["picks"])


@pytest.mark.parametrize("metric", ["miou", "accuracy", "balanced_accuracy"])
def test_score_of_an_oracle_follows_the_metric(metric):
    env = make_region_env(region="image", metric=metric)
    observation, infos = run_actions(env, range(2))
    problem = env.get_problem("oracle")
    model = problem.make_learner().fit(*problem.labelled(observation))
    assert problem.hidden.score(model) == pytest.approx(infos[-1][metric])
    assert infos[-1]["score"] == infos[-1][metric]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, (800, 20)),
        ({"budget": 50}, (50, 2)),
        ({"region": "2x2"}, (200, 5)),
        ({"region": "3x4"}, (96, 3)),
        ({"region": "image"}, (20, 1)),
        ({"region": "image", "labelling_cost": "clicks"}, (800, 1)),
    ],
)
def test_default_budget_and_batch_depend_on_the_region(arguments, expected):
    env = make_region_env(**arguments)
    assert (env.budget, env.batch) == expected


@pytest.mark.parametrize(
    "arguments",
    [
        {"region": "0x4"},
        {"region": "tile"},
        {"region": 4},
        {"budget": 1153},
        {"budget": 1153, "labelling_cost": "clicks"},
        {"budget": 20, "region": "image", "initial_region_count": 5},
        {"budget": 0},
        {"batch": 0},
        {"labelling_cost": "pixels"},
        {"label_noise": 1.5},
        {"label_noise": np.nan},
        {"initial_region_count": -1},
        {"initial_region_count": 1152},
        {"metric": "auc"},
        {"reward": "sum"},
    ],
    ids=str,
)
def test_invalid_argument_is_named_in_the_error(arguments):
    with pytest.raises(alenv.AlenvError, match=next(iter(arguments))):
        make_region_env(**arguments)


@pytest.mark.parametrize(
    "arguments",
    [{"task": make_query_task()}, {"learner": "wide"}, {"learner": Ridge(components=7)}],
)
def test_incompatible_task_or_learner_is_unfit(arguments):
    with pytest.raises(alenv.Unfit):
        make_region_env(**arguments)


@pytest.mark.filterwarnings("error::UserWarning")
def test_check_env_passes_with_clicks_noise_and_edge_tiles():
    settings = {"region": "4x3", "labelling_cost": "clicks", "label_noise": 0.1, "batch": 1}
    check_env(gym.make("alenv/RegionQuery-v0", task=make_region_task(), **settings).unwrapped)


@pytest.mark.parametrize(("learner", "class_count"), [(None, 60), (NearestCentroid(), 4)])
def test_rendered_frames_have_one_shape_and_change_with_each_step_and_heatmap(learner, class_count):
    task = make_region_task(class_count=class_count)
    env = make_region_env(task, region="4x3", batch=2, learner=learner, render_mode="rgb_array")
    frames = [env.render()]
    for action in (0, 11):
        env.step(action)
        frames.append(env.render())
    env.show(np.arange(48.0))
    frames.append(env.render())
    assert {frame.shape for frame in frames} == {(464, 992, 3)}
    assert len({frame.tobytes() for frame in frames}) == len(frames)
