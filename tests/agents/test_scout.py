"""Compares Scout and Prompted with brute-force formulas, and tests which obstacles they find."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from alenv import QueryTask
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.rollout import make_env, run_rollout
from alenv.tasks.prompt import Prompt
from tests.fixtures.tasks import (
    compute_z_scores,
    make_frame,
    make_query_arrays,
    save_image,
    start_agent,
)

IMAGE_COUNT, PATCH_COUNT, FEATURE_COUNT = 60, 64, 24
SHAPE = (IMAGE_COUNT, PATCH_COUNT, FEATURE_COUNT)
OBSTACLE_IMAGES, DISTRACTOR_IMAGES = [13, 41, 42, 55], [2, 7, 19, 23, 30, 36]
REGION = np.s_[40:52]
parametrize_seed = pytest.mark.parametrize("seed", range(3))


def make_task(seed, obstacle_scale=0.5, distractor_scale=0.0, matching_images=OBSTACLE_IMAGES):
    """Create a rank-8 pool in which `REGION` of some images is shifted out of that subspace.

    All obstacles share one direction, and each distractor has its own. The prompt matches `REGION`
    in `matching_images`.
    """
    rng = np.random.default_rng(seed)
    labels = np.zeros(SHAPE[:2], int)
    labels[OBSTACLE_IMAGES, REGION] = 1
    latents = rng.normal(size=(*labels.shape, 8)) + rng.normal(size=(IMAGE_COUNT, 1, 8))
    features = latents @ rng.normal(size=(8, FEATURE_COUNT)) + 0.1 * rng.normal(size=SHAPE)
    features += 2 * obstacle_scale * labels[..., None] * rng.normal(size=FEATURE_COUNT)
    distractor_directions = rng.normal(size=(len(DISTRACTOR_IMAGES), 1, FEATURE_COUNT))
    features[DISTRACTOR_IMAGES, REGION] += distractor_scale * distractor_directions
    patch_matches = rng.normal(size=labels.shape)
    patch_matches[matching_images, REGION] += 5
    prompt = Prompt(("object",), rng.normal(size=IMAGE_COUNT), patch_matches)
    return QueryTask.from_arrays(features, labels, features, labels, prompt=prompt)


def run_agent(agent_name, task, budget=20):
    return run_rollout(make_env(task, budget), resolve_agent(agent_name), 0)


def standardize_array(scores):
    return zscore(scores, axis=None)


def average_top_k(scores, k):
    return np.sort(scores)[:, -k:].mean(axis=1)


def compute_references(task):
    """Return the pool's inputs, its novelty, and the cosine distances between its image means."""
    inputs = compute_z_scores(task.pool_features, task.pool_features)
    rows = inputs.reshape(-1, FEATURE_COUNT)
    pca = PCA(8).fit(rows)
    coordinates = pca.transform(rows)
    errors = np.square(rows - pca.inverse_transform(coordinates)).sum(axis=1)
    excesses = (abs(coordinates) - 6 * pca.explained_variance_**0.5).clip(0)
    log_errors = np.log(errors + np.square(excesses).sum(axis=1)).reshape(SHAPE[:2])
    novelty, means = standardize_array(log_errors - log_errors.mean(axis=0)), inputs.mean(axis=1)
    return inputs, novelty, cdist(means, means, "cosine")


def compute_coverage(distances, picks):
    """Return the mean coverage of the pool after adding each image to `picks`."""
    kernel = np.exp(-2 * distances)
    return [kernel[[*picks, image]].max(axis=0).mean() for image in range(len(kernel))]


@parametrize_seed
def test_scout_search_scores_match_the_formula(seed):
    task, picks = make_task(seed), np.array([3, 11, 17])
    agent, _ = start_agent(make_env(task), "scout", k=16, variety=2, patience=6)
    _, novelty, distances = compute_references(task)
    similarities = (1 - distances[:, picks]).max(axis=1).clip(0)
    expected = standardize_array(average_top_k(novelty, 16)) - 2 * similarities
    expected += 3 / 6 * standardize_array(compute_coverage(distances, picks))
    assert agent.compute_search_scores(picks) == pytest.approx(expected, abs=2e-3)
    assert agent.explain(5) == pytest.approx(novelty[5], abs=2e-3)


@parametrize_seed
def test_prompted_search_alternates_between_its_formula_and_scout(seed):
    task, picks = make_task(seed), np.array([3, 11])
    agent, _ = start_agent(make_env(task), "prompted")
    scout, _ = start_agent(make_env(task), "scout")
    _, novelty, distances = compute_references(task)
    patch_scores = standardize_array(task.prompt.patches) + novelty / 2
    patch_scores += standardize_array(task.prompt.frames)[:, None] / 4
    similarities = (1 - distances[:, picks]).max(axis=1).clip(0)
    expected = standardize_array(average_top_k(patch_scores, 8)) - 3 * similarities
    assert agent.compute_search_scores(picks) == pytest.approx(expected, abs=2e-3)
    assert agent.explain(5) == pytest.approx(patch_scores[5], abs=2e-3)
    assert (agent.compute_search_scores(picks[:1]) == scout.compute_search_scores(picks[:1])).all()
    assert agent.explain(5) == pytest.approx(novelty[5], abs=2e-3)


@pytest.mark.parametrize("agent_name", ["scout", "prompted"])
@pytest.mark.parametrize("pending_actions", [[], [41]])
def test_follow_up_scores_match_the_formula(agent_name, pending_actions):
    task, revealed_actions = make_task(0, distractor_scale=1), [2, 13]
    picks = revealed_actions + pending_actions
    agent, observation = start_agent(make_env(task, batch=2), agent_name, picks, k=8)
    inputs, novelty, _ = compute_references(task)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(
        inputs[revealed_actions].reshape(-1, FEATURE_COUNT),
        task.pool_labels[revealed_actions].ravel(),
    )
    logits = model.decision_function(inputs.reshape(-1, FEATURE_COUNT))
    patch_scores, cues = standardize_array(logits).reshape(SHAPE[:2]), [novelty]
    if agent_name == "prompted":
        cues.append(standardize_array(task.prompt.patches))
    for cue in cues:
        patch_scores += np.clip(cue[13, REGION].mean(), 0, 1) * cue
    patch_scores = standardize_array(patch_scores)
    top_patches = np.argsort(patch_scores)[:, -8:]
    references = np.vstack([inputs[13, REGION], *(inputs[i, top_patches[i]] for i in picks)])
    expected = np.zeros(IMAGE_COUNT)
    for image, patches in enumerate(top_patches):
        distances = cdist(inputs[image, patches], references, "cosine").min(axis=1).clip(max=1)
        expected[image] = np.mean((patch_scores[image, patches] - 1.5).clip(0) * distances)
    scores = agent.follow_up.score_actions(observation)
    is_candidate = np.isfinite(scores)
    assert is_candidate.sum() == 48
    assert scores[is_candidate] == pytest.approx(expected[is_candidate], abs=5e-3)
    assert agent.act(observation) == np.argmax(expected * observation["action_mask"])


@parametrize_seed
def test_scout_selects_a_novel_obstacle_first_and_then_the_others(seed):
    actions = run_agent("scout", make_task(seed), budget=6).actions[0]
    assert actions[0] in OBSTACLE_IMAGES
    assert set(actions) > set(OBSTACLE_IMAGES)


@parametrize_seed
def test_prompt_finds_an_obstacle_that_is_less_novel_than_distractors(seed):
    task = make_task(seed, obstacle_scale=0.1, distractor_scale=2)
    assert run_agent("prompted", task).first_obstacle == 1
    assert run_agent("scout", task, budget=3).first_obstacle is None


@parametrize_seed
def test_misleading_prompt_delays_a_novel_obstacle_by_at_most_one_step(seed):
    task = make_task(seed, matching_images=DISTRACTOR_IMAGES)
    assert run_agent("prompted", task).first_obstacle <= 2


def test_scout_coverage_term_finds_an_obstacle_in_typical_images():
    """The first 30 images are novel and form ten clusters. Only the other 30 have an obstacle."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=SHAPE)
    features[:30] *= 2
    features[:30] += rng.normal(size=(10, 1, FEATURE_COUNT)).repeat(3, axis=0)
    features[30:] += 1
    labels = np.zeros(SHAPE[:2], int)
    labels[30:, 0] = 1
    task = QueryTask.from_arrays(features, labels, features, labels)
    assert run_agent("scout", task).first_obstacle <= 9


def test_scout_maximizes_coverage_when_obstacles_are_common():
    arrays, clusters, picks = make_query_arrays(share=0.5), np.arange(30) % 5, [0, 1, 2]
    arrays[0][..., 1] += 300 * np.cos(clusters * 2 * np.pi / 5)[:, None]
    arrays[0][..., 4] += 30 * np.sin(clusters * 2 * np.pi / 5)[:, None]
    agent, observation = start_agent(make_env(QueryTask.from_arrays(*arrays)), "scout", picks)
    means = compute_z_scores(arrays[0], arrays[0]).mean(axis=1)
    expected = np.argmax(compute_coverage(cdist(means, means, "cosine"), picks))
    assert agent.act(observation) == expected
    assert clusters[expected] in (3, 4)


def test_scout_actions_are_invariant_to_reversing_the_patch_order():
    task = make_task(0, distractor_scale=1)
    features, labels = task.pool_features[:, ::-1], task.pool_labels[:, ::-1]
    reversed_task = QueryTask.from_arrays(features, labels, features, labels)
    expected = run_agent("scout", task, budget=8).actions.tolist()
    assert run_agent("scout", reversed_task, budget=8).actions.tolist() == expected


@pytest.mark.parametrize("agent_name", ["scout", "prompted"])
@pytest.mark.parametrize("earlier_actions", [[], [2, 13, 5, 6]])
def test_only_the_first_action_of_a_batch_scans_the_pool(agent_name, earlier_actions, monkeypatch):
    env = make_env(make_task(0), batch=4)
    agent, observation = start_agent(env, agent_name, earlier_actions)
    observation, *_ = env.step(agent.act(observation))
    monkeypatch.delattr(type(env.problem), "iter_tiles")
    for _ in range(3):
        action = agent.act(observation)
        assert observation["action_mask"][action]
        observation, *_ = env.step(action)


def test_follow_up_selects_new_candidates_when_a_batch_exhausts_them():
    env = make_env(make_task(0), 55, batch=55, examples=1)
    agent, observation = start_agent(env, "scout")
    for _ in range(55):
        scores = agent.follow_up.score_actions(observation)
        assert np.isfinite(scores[np.flatnonzero(observation["action_mask"])]).any()
        observation, *_ = env.step(agent.act(observation))


def test_outlier_with_its_own_principal_component_is_suggested_in_round_one(cli, monkeypatch):
    monkeypatch.setenv("ALENV_DATA", str(Path("data").absolute()))
    for index in range(15):
        image, _ = make_frame(2 * index + (index != 9))  # only an even argument adds an obstacle
        save_image(image, f"images/{index}.png")
    assert cli("suggest", "images", "-k", 2, "--features", "paper").code == 0
    assert "9.png" in Path("suggestions/round-01.csv").read_text()
