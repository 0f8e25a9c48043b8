"""Compares each agent in region query with a literal implementation of its rule.

The pools are smaller than the agents' samples, so every legal action is a candidate.
"""

import math
from collections import Counter
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import entr, softmax
from scipy.stats import entropy
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import alenv
from alenv.agent import RandomPick
from alenv.config.registry import list_built_in_configs
from alenv.evaluation.agent_factory import resolve_agent
from alenv.parts.candidates import CandidateSample
from alenv.query import ridge as alenv_ridge
from alenv.query.committee import Trainer, draw_bootstrap_counts
from tests.fixtures.tasks import start_agent
from tests.region.helpers import GRID, VIEWS, make_region_env

CLASS_COUNT, BATCH = 4, 5
REGION_SHAPES = {"patch": (1, 1), "4x3": (4, 3), "image": GRID}  # 4x3 does not divide the grid
AGENT_NAMES = [
    name
    for name in list_built_in_configs("agent")
    if name != "activeml" and resolve_agent(name).can_run_on("region")
]
parametrize_region = pytest.mark.parametrize("region", REGION_SHAPES)


def make_env(region, **arguments):
    defaults = {"batch": BATCH, "learner": alenv_ridge.Ridge(whiten=False)}
    return make_region_env(region=region, **defaults | arguments)


class Case:
    """An agent after some revealed batches, with reference values from scikit-learn."""

    def __init__(self, agent_name, region, **parameters):
        self.env = make_env(region)
        problem, pick_count = self.env.get_problem("oracle"), 40 if region == "patch" else BATCH
        self.picks = (
            np.random.default_rng(0).permutation(problem.action_count)[:pick_count].tolist()
        )
        self.agent, self.observation = start_agent(self.env, agent_name, self.picks, **parameters)
        self.inputs = problem.inputs(np.s_[:]).reshape(-1, 6)
        self.labels, self.temperature = (
            problem.hidden.labels.ravel(),
            problem.make_learner().temperature,
        )
        height, width = REGION_SHAPES[region]
        self.regions = [
            image[top : top + height, left : left + width].ravel()
            for image in np.arange(len(self.labels)).reshape(-1, *GRID)
            for top, left in product(range(0, GRID[0], height), range(0, GRID[1], width))
        ]
        self.legal_actions = [a for a in range(len(self.regions)) if a not in self.picks]
        self.training_rows = [row for row in self.get_rows(self.picks) if self.labels[row] >= 0]
        self.outputs = self.fit_outputs(self.training_rows)
        self.probabilities = softmax(self.outputs / self.temperature, axis=1)

    def get_rows(self, actions):
        return np.concatenate([self.regions[action] for action in actions])

    def fit_outputs(self, rows, columns=np.s_[:], labels=None):
        """Return the weighted ridge's outputs for all patches, with -inf for a missing class."""
        labels, inputs = self.labels[rows] if labels is None else labels, self.inputs[:, columns]
        counts = np.bincount(labels, minlength=CLASS_COUNT)
        weights = counts[labels] ** -0.5
        model = Ridge(alpha=100)
        model.fit(inputs[rows], np.eye(CLASS_COUNT)[labels], weights / weights.mean())
        return np.where(counts > 0, model.predict(inputs), -np.inf)

    def pool_scores(self, scores, k=None):
        return np.array([np.sort(scores[rows])[::-1][:k].mean() for rows in self.regions])

    def rank_actions(self, scores):
        return sorted(self.legal_actions, key=lambda action: -scores[action])[:BATCH]

    def select_greedily(self, compute_objective):
        """Return the batch that maximizes `compute_objective(actions)` one action at a time."""
        batch = []
        for _ in range(BATCH):
            remaining = [action for action in self.legal_actions if action not in batch]
            batch.append(max(remaining, key=lambda action: compute_objective([*batch, action])))
        return batch

    def run_batch(self):
        actions = []
        for _ in range(BATCH):
            actions.append(self.agent.act(self.observation))
            self.observation, *_ = self.env.step(actions[-1])
        return actions


def compute_margins(scores):
    return np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)[:, 0]


def compute_mean_kl(member_outputs, temperature):
    members = [softmax(outputs / temperature, axis=1) for outputs in member_outputs]
    return np.mean([entropy(p, np.mean(members, axis=0), axis=1) for p in members], axis=0)


@pytest.mark.parametrize("legal_actions", [range(0, 1000, 2), [3, 500, 999]])
def test_random_is_uniform_over_legal_actions(legal_actions):
    agent, observation = start_agent(make_env("patch"), "random")
    observation["action_mask"] = np.isin(np.arange(1000), legal_actions).astype(np.int8)
    actions = [agent.act(observation) for _ in range(3000)]
    assert set(actions) <= set(legal_actions)
    assert all(isinstance(action, RandomPick) for action in actions)
    assert np.mean(actions) == pytest.approx(np.mean(legal_actions), abs=25)


@parametrize_region
def test_margin_selects_the_smallest_gaps(region):
    case = Case("margin", region)
    assert case.run_batch() == case.rank_actions(
        case.pool_scores(-compute_margins(case.outputs), 8)
    )


@parametrize_region
def test_uncertainty_selects_the_highest_entropies(region):
    case = Case("uncertainty", region)
    expected = case.pool_scores(entropy(case.probabilities, axis=1), 8)
    assert case.run_batch() == case.rank_actions(expected)


@parametrize_region
def test_qbbag_selects_the_largest_disagreements(region):
    case = Case("qbbag", region)
    counts = draw_bootstrap_counts(15, len(case.training_rows), np.random.default_rng(0))
    outputs = [case.fit_outputs(np.repeat(case.training_rows, row.astype(int))) for row in counts]
    expected = case.pool_scores(compute_mean_kl(outputs, case.temperature), 8)
    assert case.run_batch() == case.rank_actions(expected)


@parametrize_region
def test_cotesting_selects_the_largest_disagreements_between_views(region):
    case = Case("cotesting", region)
    outputs = [case.fit_outputs(case.training_rows, columns) for columns in VIEWS.values()]
    expected = case.pool_scores(compute_mean_kl(outputs, case.temperature), 8)
    assert case.run_batch() == case.rank_actions(expected)


@parametrize_region
def test_class_balanced_weights_uncertainty_by_the_dominant_class(region):
    case = Case("class_balanced", region)
    second, best = np.sort(case.probabilities, axis=1)[:, -2:].T
    classes = np.array(
        [np.bincount(case.outputs[rows].argmax(1)).argmax() for rows in case.regions]
    )
    frequencies = np.array([np.mean(classes[case.legal_actions] == label) for label in classes])
    expected = case.pool_scores(second / best) * np.exp(-frequencies)
    assert case.run_batch() == case.rank_actions(expected)


@parametrize_region
def test_ripu_multiplies_window_impurity_by_window_entropy(region):
    case = Case("ripu", region)
    maps, scores = case.probabilities.reshape(-1, *GRID, CLASS_COUNT), []
    coordinates = np.array(list(np.ndindex(maps.shape[:3])))
    for image, row, column in coordinates:
        window = maps[image, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        impurity = entr(np.bincount(window.argmax(axis=2).ravel()) / window[..., 0].size).sum()
        scores.append(impurity * entr(window).sum(axis=2).mean())
    scores = case.pool_scores(np.array(scores))

    def compute_objective(actions):
        distances = abs(coordinates[case.picks + actions[:-1]] - coordinates[actions[-1]])
        is_excluded = region == "patch" and (distances <= [0, 1, 1]).all(axis=1).any()
        return -1 if is_excluded else scores[actions[-1]]

    assert case.run_batch() == case.select_greedily(compute_objective)


def test_ripu_rejects_a_pool_of_single_samples():
    features, labels = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 3
    env = make_region_env(alenv.RegionTask.from_arrays(features, labels, features, labels))
    with pytest.raises(alenv.Unfit, match="grid"):
        start_agent(env, "ripu")


@parametrize_region
def test_clasp_without_noise_fills_class_quotas_and_then_ranks_by_entropy(region, monkeypatch):
    case = Case("clasp", region, stratified_fraction=0.8)
    monkeypatch.setattr(case.agent, "compute_beta", lambda observation: 1e9)
    case.agent.class_queue = [2, 0, 3, 1]
    entropies = entropy(case.probabilities, axis=1)
    strata = [case.probabilities[:, label] * entropies for label in (2, 0, 3, 1)] + [entropies]
    scores = [case.pool_scores(stratum) for stratum in strata]
    expected = case.select_greedily(lambda actions: scores[len(actions) - 1][actions[-1]])
    assert case.run_batch() == expected


def test_clasp_noise_samples_in_proportion_to_a_scheduled_power_of_the_score():
    case = Case("clasp", "image", stratified_fraction=0)
    beta = 100 ** (BATCH / case.env.budget)
    weights = case.pool_scores(entropy(case.probabilities, axis=1)) ** beta
    weights[case.picks] = 0
    actions = [case.agent.select_batch(case.observation, 1)[0] for _ in range(400)]
    assert case.agent.compute_beta(case.observation) == pytest.approx(beta)
    frequencies = np.bincount(actions, minlength=len(weights)) / len(actions)
    assert frequencies == pytest.approx(weights / weights.sum(), abs=0.04)


def test_clasp_quotas_carry_over_between_single_picks():
    case, quotas = Case("clasp", "patch"), Counter()
    for action in case.legal_actions[:50]:
        quotas += case.agent.assign_quotas(case.observation, 1)
        case.observation, *_ = case.env.step(action)
    assert quotas.pop(-1) == 17
    assert sorted(quotas.values()) == [8, 8, 8, 9]


@pytest.mark.parametrize("region", ["patch", "image"])
def test_uherding_maximizes_uncertainty_weighted_coverage(region, monkeypatch):
    case = Case("uherding", region)
    monkeypatch.setattr(case.agent, "estimate_temperature", lambda observation: 0.5)
    points = normalize([case.inputs[rows].mean(axis=0) for rows in case.regions])
    kernel = np.exp(-((cdist(points, points) / pdist(points[case.picks]).min()) ** 2))
    weights = case.pool_scores(
        1 - compute_margins(softmax(case.outputs / case.temperature / 0.5, 1))
    )
    weights[case.picks] = 0
    coverage = kernel[case.picks].max(axis=0)
    expected = case.select_greedily(lambda a: weights @ np.maximum(kernel[a].max(0), coverage))
    assert case.run_batch() == expected


@parametrize_region
def test_balanced_oracle_maximizes_the_sum_of_log_class_counts(region):
    case = Case("balanced_oracle", region)

    def compute_objective(actions):
        labels = case.labels[case.get_rows(case.picks + actions)]
        return np.log1p(np.bincount(labels[labels >= 0], minlength=CLASS_COUNT)).sum()

    batch = case.run_batch()
    for index in range(BATCH):
        remaining = set(case.legal_actions) - set(batch[:index])
        best = max(compute_objective([*batch[:index], action]) for action in remaining)
        assert compute_objective(batch[: index + 1]) == pytest.approx(best)


@pytest.mark.parametrize(
    ("region", "teacher_weight"), [("patch", 0), ("patch", 0.6), ("4x3", 0.6), ("image", 0.6)]
)
def test_variance_reduction_matches_explicit_posteriors(region, teacher_weight):
    case = Case("variance_reduction", region, teacher_weight=teacher_weight, targets=60)
    # With constant keys, drawing in proportion to the weights takes the largest ones.
    case.agent.rng = Mock(standard_exponential=lambda shape, dtype: np.ones(shape, dtype))
    design = np.column_stack([case.inputs, np.ones(len(case.inputs))])
    legal_rows, picked_rows = case.get_rows(case.legal_actions), case.get_rows(case.picks)
    second, best = np.argsort(case.outputs, axis=1)[:, -2:].T
    class_weights = (np.bincount(best[legal_rows], minlength=CLASS_COUNT) + 20) ** -0.75
    weights = (1 - compute_margins(case.outputs)) ** 4 * (1 - case.outputs.max(axis=1))
    weights *= class_weights[best] + class_weights[second]
    targets = sorted(legal_rows, key=lambda row: -weights[row])[:60]
    region_size = len(case.regions[0])
    patch_count, sample_size = min(region_size, 16), len(case.legal_actions) * region_size
    actions = sorted(case.legal_actions, key=lambda action: -weights[case.regions[action]].sum())
    actions = actions[: max(BATCH, math.ceil(sample_size / 8) // patch_count)]
    groups = [sorted(case.regions[a], key=lambda row: -weights[row])[:16] for a in actions]
    precision = design[picked_rows].T @ design[picked_rows] + np.diag([100] * 6 + [1])
    ignored_sum = design[picked_rows[case.labels[picked_rows] < 0]].sum(axis=0)
    yields = np.clip(1 - design @ np.linalg.solve(precision, ignored_sum), 0.02, 1)
    scatter = design[targets].T * yields[targets] @ design[targets]
    training_rows, outputs = [*case.training_rows, *range(len(design))], case.outputs
    teacher_outputs = case.fit_outputs(
        training_rows, labels=[*case.labels[case.training_rows], *best]
    )
    expected_labels, expected = softmax(teacher_outputs / 0.1, axis=1), []
    for _ in range(BATCH):
        noise_variance = (patch_count / region_size) ** 0.5
        precisions = [precision + design[g].T @ design[g] / noise_variance for g in groups]
        gains = np.trace((np.linalg.inv(precision) - np.linalg.inv(precisions)) @ scatter, 0, 1, 2)
        changes = [
            design @ np.linalg.solve(updated, design[g].T @ (expected_labels - outputs)[g])
            for updated, g in zip(precisions, groups)
        ]
        if region == "patch" and teacher_weight:
            errors = (expected_labels - softmax(outputs / 0.1, axis=1))[targets]
            teacher_gains = np.array([(errors * change[targets]).sum() for change in changes])
            gains = gains / gains.std() + teacher_weight * teacher_gains / teacher_gains.std()
            gains -= gains.min()
        gains *= [yields[group].mean() for group in groups]
        index = np.where(np.isin(actions, expected), -1, gains).argmax()
        precision, outputs = precisions[index], outputs + changes[index]
        expected.append(actions[index])
    assert case.run_batch() == expected


@pytest.mark.parametrize(
    ("agent_name", "parameter", "value"),
    [
        ("margin", "sample", 0),
        ("clasp", "stratified_fraction", 1.5),
        ("ripu", "radius", 0),
        ("uherding", "candidates", 2.5),
        ("variance_reduction", "teacher_weight", float("nan")),
    ],
)
def test_invalid_parameter_raises_an_error_that_names_it(agent_name, parameter, value):
    with pytest.raises(alenv.AlenvError, match=parameter):
        start_agent(make_env("patch"), agent_name, **{parameter: value})


@parametrize_region
def test_coreset_maximizes_the_distance_to_the_nearest_pick(region):
    case = Case("coreset", region)
    means = np.array([case.inputs[rows].mean(axis=0) for rows in case.regions])
    distances = cdist(means, means)
    expected = case.select_greedily(lambda a: distances[a[-1], case.picks + a[:-1]].min())
    assert case.run_batch() == expected


@parametrize_region
def test_kcentre_maximizes_the_cosine_distance_to_picked_patches(region):
    case = Case("kcentre", region, pooling="max")
    distances = cdist(case.inputs, case.inputs, "cosine")

    def compute_objective(actions):
        rows, memory_bank = case.regions[actions[-1]], case.get_rows(case.picks + actions[:-1])
        return distances[np.ix_(rows, memory_bank)].min(axis=1).max()

    assert case.run_batch() == case.select_greedily(compute_objective)


@parametrize_region
def test_maxherding_maximizes_kernel_coverage(region):
    case = Case("maxherding", region, sample=2000)
    kernel = np.exp(-2 * cdist(case.inputs, case.inputs, "cosine"))
    coverage = kernel[case.get_rows(case.picks)].max(axis=0)
    expected = case.select_greedily(
        lambda actions: np.maximum(kernel[case.get_rows(actions)].max(axis=0), coverage).sum()
    )
    assert case.run_batch() == expected


def test_typiclust_selects_a_batch_from_the_largest_clusters_without_picks():
    clusters = np.repeat(range(4), [30, 60, 20, 40])
    features = 30 * np.eye(4)[clusters] + np.random.default_rng(0).normal(size=(150, 4))
    task = alenv.RegionTask.from_arrays(features, clusters, features, clusters, pool_fraction=1)
    env = make_region_env(task, batch=2)
    labels = env.get_problem("oracle").hidden.labels[:, 0]
    picks = [np.flatnonzero(labels == label)[0] for label in (1, 2)]
    agent, observation = start_agent(env, "typiclust", picks)
    points = normalize(env.problem.inputs(np.s_[:])[:, 0])
    expected = []
    for members in (np.flatnonzero(labels == label) for label in (3, 0)):
        distances = np.sort(cdist(points[members], points[members]))[:, 1:21]
        expected.append(members[distances.mean(axis=1).argmin()])
    assert agent.select_batch(observation, 2) == expected


@parametrize_region
def test_badge_uses_cross_entropy_gradients_and_begins_with_the_largest(region):
    case = Case("badge", region)
    errors = case.probabilities - np.eye(CLASS_COUNT)[case.outputs.argmax(axis=1)]
    design = np.column_stack([case.inputs, np.ones(len(case.inputs))])
    expected = np.array([(errors[rows].T @ design[rows]).ravel() for rows in case.regions])
    candidates = CandidateSample.from_actions(case.env.problem, np.arange(len(expected)))
    model = Trainer(case.env.problem).fit_observed(case.observation)
    assert case.agent.compute_gradients(model, candidates) == pytest.approx(expected, abs=1e-3)
    assert case.run_batch()[0] == case.rank_actions(np.linalg.norm(expected, axis=1))[0]


def test_udf_selects_a_patch_far_from_the_picks():
    case = Case("udf", "patch")
    _, _, axes = np.linalg.svd(case.inputs, full_matrices=False)
    points = case.inputs @ axes[:2].T
    distances = cdist(points, points[case.picks]).min(axis=1)
    assert distances[case.run_batch()[0]] > np.quantile(distances, 0.99)


@pytest.mark.parametrize(
    "arguments",
    [
        {"region": "patch", "budget": 12, "initial_region_count": 3, "label_noise": 0.2},
        {"region": "4x3", "budget": 60, "labelling_cost": "clicks", "learner": LinearSVC()},
        {"region": "image", "budget": 24, "batch": 7},
    ],
    ids=["initial regions", "clicks and another learner", "the whole pool"],
)
@pytest.mark.parametrize("agent_name", AGENT_NAMES)
def test_agent_never_repeats_an_action(agent_name, arguments):
    env, is_terminated = make_env(**arguments), False
    agent, observation = start_agent(env, agent_name)
    while not is_terminated:
        action = agent.act(observation)
        assert observation["action_mask"][action]
        observation, _, is_terminated, *_ = env.step(action)


@pytest.mark.parametrize("agent_name", ["margin", "clasp", "ripu", "variance_reduction"])
def test_sample_smaller_than_a_batch_gives_distinct_actions(agent_name):
    actions = Case(agent_name, "image", sample=1).run_batch()
    assert len(set(actions)) == BATCH


def test_start_agent_acts_in_region_query_unless_it_is_for_image_query_only():
    env = make_env("patch")
    assert start_agent(env, "uncertainty")[0].initial_agent is None
    agent, observation = start_agent(env, "uncertainty", start="maxherding")
    assert agent.act(observation) == start_agent(env, "maxherding")[0].act(observation)
