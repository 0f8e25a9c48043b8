"""Compares each query agent with a brute-force implementation of its formula."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit, logsumexp
from scipy.stats import entropy
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import alenv
from alenv import QueryTask
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.rollout import make_env, run_rollout
from alenv.labels import is_positive
from alenv.parts.candidates import CandidateSample
from alenv.query.committee import draw_bootstrap_counts
from tests.fixtures.tasks import (
    VIEWS,
    compute_z_scores,
    make_query_arrays,
    make_query_task,
    start_agent,
)

PICKS = [3, 11, 17, 20, 25]
LEARNER_AGENTS = ["uncertainty", "positives", "bald", "badge", "fisher"]
LABEL_FREE_AGENTS = ["udf", "coreset", "residual", "kcentre", "maxherding", "typiclust"]
parametrize_seed = pytest.mark.parametrize("seed", range(3))


def prepare_case(seed, agent_name, patch_count=20, **parameters):
    """Return an agent, the observation after `PICKS`, and the pool's z-scores and labels."""
    task = make_query_task(seed, patches=patch_count)
    agent, observation = start_agent(make_env(task), agent_name, PICKS, **parameters)
    inputs = compute_z_scores(task.pool_features, task.pool_features)
    return agent, observation, inputs, task.pool_labels


def iter_steps(agent_name, step_count=8, **parameters):
    """Yield each action of an episode, with the earlier picks and the pool's z-scores."""
    task = make_query_task()
    env, inputs = make_env(task), compute_z_scores(task.pool_features, task.pool_features)
    agent, observation = start_agent(env, agent_name, **parameters)
    for step in range(step_count):
        action = agent.act(observation)
        yield action, observation["picks"][:step], inputs
        observation, *_ = env.step(action)


def fit_reference_model(inputs, labels, columns=np.s_[:], weights=None):
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    return model.fit(inputs[PICKS].reshape(-1, 5)[:, columns], labels[PICKS].ravel(), weights)


def predict_probabilities(model, inputs):
    probabilities = model.predict_proba(inputs.reshape(-1, inputs.shape[-1]))[:, 1]
    return probabilities.reshape(inputs.shape[:-1])


def compute_entropy(probabilities):
    return entropy([probabilities, 1 - probabilities])


def compute_reference_kl(member_probabilities):
    mean = np.mean(member_probabilities, axis=0)
    return np.mean([entropy([p, 1 - p], [mean, 1 - mean]) for p in member_probabilities], axis=0)


def compute_reference_vote_entropy(member_probabilities):
    return compute_entropy(np.mean(np.array(member_probabilities) > 0.5, axis=0))


def append_intercept_column(inputs):
    return np.concatenate([inputs, np.ones((*inputs.shape[:-1], 1))], axis=-1)


def compute_reference_information(inputs, labels):
    """Return each image's Fisher information, and the posterior precision after `PICKS`."""
    p = predict_probabilities(fit_reference_model(inputs, labels), inputs)
    design = append_intercept_column(inputs)
    information = np.einsum("ip,ipa,ipb->iab", p * (1 - p), design, design)
    return information, information[PICKS].sum(axis=0) + np.diag([1] * 5 + [1e-3])


def compute_reference_gradients(model, inputs):
    p = predict_probabilities(model, inputs)
    return ((p - (p > 0.5))[..., None] * append_intercept_column(inputs)).sum(axis=1)


def average_top_eight(scores):
    return np.sort(scores, axis=1)[:, -8:].mean(axis=1)


def collect_explanations(agent):
    return np.array([agent.explain(action) for action in range(30)])


def assert_best_action(action, scores, tolerance=1e-3):
    best_score = np.delete(scores, PICKS).max()
    assert action not in PICKS
    assert scores[action] >= best_score - tolerance * abs(best_score)


def test_random_is_uniform_over_legal_actions():
    agent, observation, *_ = prepare_case(0, "random")
    counts = Counter(agent.act(observation) for _ in range(5000))
    assert set(counts) == set(range(30)) - set(PICKS)
    assert 150 < min(counts.values()) <= max(counts.values()) < 250


@pytest.mark.parametrize(("positive_image_count", "list_length"), [(100, 25), (40, 20), (7, 7)])
def test_manual_first_shuffles_the_images_with_most_positives(positive_image_count, list_length):
    arrays = make_query_arrays(images=110, patches=120)
    arrays[1] = (np.arange(120) < positive_image_count - np.arange(110)[:, None]).astype(int)
    env = make_env(QueryTask.from_arrays(*arrays), 30)
    agent, observation = start_agent(env, "manual")
    for _ in range(30):
        observation, *_ = env.step(agent.act(observation))
    first_picks = observation["picks"][:list_length].tolist()
    assert first_picks != sorted(first_picks) == list(range(list_length))


@parametrize_seed
def test_udf_matches_exact_kernel_density_up_to_grid_rounding(seed):
    agent, observation, inputs, _ = prepare_case(seed, "udf")
    points = PCA(2).fit_transform(inputs.reshape(-1, 5))
    sample = points.reshape(30, 20, 2)[PICKS].reshape(-1, 2)

    def compute_log_density(queries, bandwidth, leave_one_out=False):
        squared_distances = cdist(queries, sample, "sqeuclidean")
        if leave_one_out:
            np.fill_diagonal(squared_distances, 1e9)
        log_sums = logsumexp(-squared_distances / (2 * bandwidth**2), axis=1)
        return log_sums - np.log(2 * np.pi * bandwidth**2 * len(sample))

    bandwidths = np.ptp(points, axis=0).max() / 159 * 2 ** np.arange(0, 5.01, 0.5)
    bandwidth = max(bandwidths, key=lambda value: compute_log_density(sample, value, True).sum())
    expected = -compute_log_density(points, bandwidth).reshape(30, 20)
    assert_best_action(agent.act(observation), average_top_eight(expected), tolerance=0.02)
    assert np.corrcoef(collect_explanations(agent).ravel(), expected.ravel())[0, 1] > 0.995


@parametrize_seed
@pytest.mark.parametrize(
    ("parameters", "measure", "pooling"),
    [
        ({}, compute_reference_kl, average_top_eight),
        ({"pooling": "max"}, compute_reference_kl, lambda scores: scores.max(axis=1)),
        (
            {"pooling": "mean", "disagreement": "vote_entropy"},
            compute_reference_vote_entropy,
            lambda scores: scores.mean(axis=1),
        ),
    ],
)
def test_qbbag_maximizes_disagreement_of_bagged_models(seed, parameters, measure, pooling):
    agent, observation, inputs, labels = prepare_case(seed, "qbbag", **parameters)
    counts = draw_bootstrap_counts(15, 100, np.random.default_rng(0))
    assert (counts.sum(axis=1) == 100).all()
    models = [fit_reference_model(inputs, labels, weights=row.astype(float)) for row in counts]
    probabilities = [predict_probabilities(model, inputs) for model in models]
    assert_best_action(agent.act(observation), pooling(measure(probabilities)), tolerance=0.02)


@pytest.mark.parametrize("start", ["udf", "random", "manual"])
def test_qbbag_delegates_five_actions_to_its_initial_agent(start):
    composed = alenv.evaluate("qbbag", make_query_task(), 1, 8, params={"start": start})
    standalone = alenv.evaluate(start, make_query_task(), 1, 8)
    assert composed.score[:5].equals(standalone.score[:5])
    assert not composed.score.equals(standalone.score)
    assert composed.access[0] == ("oracle" if start == "manual" else "none")


@parametrize_seed
def test_cotesting_maximizes_disagreement_between_views(seed):
    agent, observation, inputs, labels = prepare_case(seed, "cotesting")
    probabilities = [
        predict_probabilities(fit_reference_model(inputs, labels, columns), inputs[..., columns])
        for columns in VIEWS.values()
    ]
    expected = average_top_eight(compute_reference_kl(probabilities))
    assert_best_action(agent.act(observation), expected)


def test_cotesting_rejects_a_single_view():
    task = QueryTask.from_arrays(*make_query_arrays(), views={"sonar": range(5)})
    with pytest.raises(alenv.Unfit, match="sonar"):
        alenv.evaluate("cotesting", task, 1)


def test_cotesting_rejects_a_learner_that_mixes_views():
    with pytest.raises(alenv.Unfit, match="whiten"):
        start_agent(make_env(make_query_task(), learner="wide"), "cotesting")


@parametrize_seed
def test_uncertainty_maximizes_entropy(seed):
    agent, observation, inputs, labels = prepare_case(seed, "uncertainty")
    probabilities = predict_probabilities(fit_reference_model(inputs, labels), inputs)
    assert_best_action(agent.act(observation), average_top_eight(compute_entropy(probabilities)))


@parametrize_seed
def test_positives_maximizes_positive_probability(seed):
    agent, observation, inputs, labels = prepare_case(seed, "positives")
    probabilities = predict_probabilities(fit_reference_model(inputs, labels), inputs)
    assert_best_action(agent.act(observation), average_top_eight(probabilities))


@parametrize_seed
def test_coreset_maximizes_distance_to_nearest_pick(seed):
    agent, observation, inputs, _ = prepare_case(seed, "coreset")
    means = inputs.mean(axis=1)
    assert_best_action(agent.act(observation), cdist(means, means[PICKS]).min(axis=1))


def test_badge_begins_a_batch_with_the_largest_gradient():
    agent, observation, inputs, labels = prepare_case(0, "badge")
    gradients = compute_reference_gradients(fit_reference_model(inputs, labels), inputs)
    assert_best_action(agent.act(observation), np.linalg.norm(gradients, axis=1))


def test_badge_samples_the_rest_of_a_batch_by_squared_gradient_distance():
    task, pending_actions = make_query_task(), [0, 1]
    agent, observation = start_agent(make_env(task, batch=5), "badge", PICKS + pending_actions)
    inputs = compute_z_scores(task.pool_features, task.pool_features)
    gradients = compute_reference_gradients(fit_reference_model(inputs, task.pool_labels), inputs)
    weights = np.square(gradients[:, None] - gradients[pending_actions]).sum(axis=2).min(axis=1)
    weights[PICKS] = 0
    frequencies = np.bincount([agent.act(observation) for _ in range(600)], minlength=30) / 600
    assert frequencies == pytest.approx(weights / weights.sum(), abs=0.04)


def test_badge_gradients_use_the_inputs_of_a_whitening_learner():
    env = make_env(make_query_task(), learner="wide")
    agent, observation = start_agent(env, "badge", PICKS)
    model = LogisticRegression(C=0.01, solver="newton-cholesky", tol=1e-10)
    model.fit(*env.problem.labelled(observation))
    expected = compute_reference_gradients(model, env.problem.inputs(np.s_[:]))
    candidates = CandidateSample.from_pool(env.problem, agent.rng)
    gradients = agent.compute_gradients(agent.trainer.fit_observed(observation), candidates)
    assert gradients == pytest.approx(expected, abs=0.01)


def test_bald_matches_mutual_information_under_laplace_posterior():
    agent, observation, inputs, labels = prepare_case(0, "bald", samples=1000)
    model = fit_reference_model(inputs, labels)
    _, precision = compute_reference_information(inputs, labels)
    samples = np.random.default_rng(1).multivariate_normal(
        [*model.coef_[0], *model.intercept_], np.linalg.inv(precision), 4000
    )
    p = expit(append_intercept_column(inputs) @ samples.T)
    expected = compute_entropy(p.mean(axis=2)) - compute_entropy(p).mean(axis=2)
    action = agent.act(observation)
    assert_best_action(action, average_top_eight(expected), tolerance=0.05)
    assert agent.explain(action) == pytest.approx(expected[action], rel=0.2, abs=2e-3)


@parametrize_seed
@pytest.mark.parametrize(("patch_count", "tolerance"), [(20, 5e-3), (5, 5e-3), (200, 0.08)])
def test_fisher_minimizes_remaining_variance(seed, patch_count, tolerance):
    """With `patch_count=200`, the agent estimates the pool's information from a sample."""
    agent, observation, inputs, labels = prepare_case(seed, "fisher", patch_count)
    information, precision = compute_reference_information(inputs, labels)
    covariances = np.linalg.inv(precision + information)
    expected = np.trace(covariances @ information.sum(axis=0), axis1=1, axis2=2)
    variances = agent.compute_variances(observation)
    is_candidate = np.isfinite(variances)
    assert is_candidate.sum() == 12
    assert variances[is_candidate] == pytest.approx(expected[is_candidate], rel=tolerance)
    assert_best_action(agent.act(observation), -expected, tolerance=5e-3)


@parametrize_seed
def test_residual_matches_pca_reconstruction_error(seed):
    agent, observation, inputs, _ = prepare_case(seed, "residual", components=2)
    rows = inputs.reshape(-1, 5)
    pca = PCA(2).fit(rows)
    errors = np.square(rows - pca.inverse_transform(pca.transform(rows))).sum(axis=1)
    assert collect_explanations(agent).ravel() == pytest.approx(errors, abs=1e-4)
    assert_best_action(agent.act(observation), average_top_eight(errors.reshape(30, 20)))


def test_kcentre_maximizes_cosine_distance_to_picked_patches():
    for action, picks, inputs in list(iter_steps("kcentre"))[1:]:
        memory_bank = inputs[picks].reshape(-1, 5)
        distances = [cdist(patches, memory_bank, "cosine").min(axis=1) for patches in inputs]
        assert action == average_top_eight(np.array(distances)).argmax()


def test_maxherding_maximizes_kernel_coverage():
    for action, picks, inputs in iter_steps("maxherding", sample=600):
        points = normalize(inputs.reshape(-1, 5))
        kernel = np.exp(-cdist(points, points, "sqeuclidean")).reshape(30, 20, 600)
        coverage = [kernel[[*picks, image]].max(axis=(0, 1)).mean() for image in range(30)]
        assert action == np.argmax(coverage)


def test_typiclust_selects_densest_image_of_largest_cluster_without_picks():
    arrays, clusters = make_query_arrays(), np.repeat([0, 1, 2], [6, 15, 9])
    arrays[0] = (arrays[0] - 7) / [1, 10, 0.1, 3, 1] + 30 * np.eye(3, 5)[clusters, None]
    arrays[0][..., 3:] = arrays[0][..., :2]
    env = make_env(QueryTask.from_arrays(*arrays))
    means = normalize(compute_z_scores(arrays[0], arrays[0]).mean(axis=1))
    for picks, expected_cluster in [([0, 6], 2), ([0, 1], 1), ([6, 29], 0)]:
        agent, observation = start_agent(env, "typiclust", picks, neighbours=4)
        members = np.flatnonzero(clusters == expected_cluster)
        distances = np.sort(cdist(means[members], means[members]))[:, 1:5]
        assert agent.act(observation) == members[distances.mean(axis=1).argmin()]


def test_greedy_oracle_maximizes_test_auc():
    task = make_query_task()
    agent, observation, inputs, labels = prepare_case(0, "greedy")
    test_inputs, scores = compute_z_scores(task.test_features, task.pool_features), []
    for image in range(30):
        images = [*PICKS, image]
        model = LogisticRegression(tol=1e-9)
        model.fit(inputs[images].reshape(-1, 5), labels[images].ravel())
        probabilities = predict_probabilities(model, test_inputs)
        scores.append(roc_auc_score(task.test_labels.ravel(), probabilities.ravel()))
    assert_best_action(agent.act(observation), np.array(scores), tolerance=1e-4)


@pytest.mark.parametrize(
    ("agent_name", "parameters"),
    [(name, {}) for name in LEARNER_AGENTS]
    + [(name, {"seed_images": None}) for name in ("qbbag", "cotesting")],
)
def test_initial_agent_acts_exactly_until_the_first_positive(agent_name, parameters):
    class FirstLegalAgent:
        def __init__(self, problem, rng):
            pass

        def act(self, observation):
            assert not is_positive(observation["labels"]).any()
            return observation["action_mask"].argmax()

    arrays = make_query_arrays()
    arrays[1][:7] = 0
    env = make_env(QueryTask.from_arrays(*arrays, views=VIEWS), 10)
    factory = resolve_agent(agent_name, parameters | {"start": FirstLegalAgent})
    assert run_rollout(env, factory, 0).actions[0][:8].tolist() == list(range(8))


@pytest.mark.parametrize("learner", ["logistic", "wide"])
@pytest.mark.parametrize("agent_name", [*LEARNER_AGENTS, *LABEL_FREE_AGENTS, "qbbag", "scout"])
def test_actions_are_invariant_to_a_large_feature_offset(agent_name, learner):
    def compute_actions(offset):
        features, labels, test_features, test_labels = make_query_arrays(share=0.01)
        task = QueryTask.from_arrays(
            features.astype(float) + offset, labels, test_features + offset, test_labels
        )
        env = make_env(task, 9, learner)
        return run_rollout(env, resolve_agent(agent_name), 0).actions.tolist()

    assert compute_actions(np.float64(1e8)) == compute_actions(0)
