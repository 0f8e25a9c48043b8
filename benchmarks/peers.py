"""Peer implementations of the workloads, tuned as an expert user of each library would."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity

from alenv import QueryTask, RegionTask
from alenv.evaluation.rollout import make_env
from alenv.query.ridge import Ridge

MEMBER_COUNT, TOP_K = 15, 8  # QBBAG's defaults
RIDGE = Ridge()  # the source of the peer's parameters
TILE_PATCH_COUNT = 4800
NEIGHBOR_COUNT, MIN_RETAINED_COUNT = 10, 10  # the defaults of the knn learner and of s-RUAP


class QueryPeer:
    """A query step in scikit-learn, on float32 inputs that are scaled before the timing starts.

    Each method takes `picks`, the indices of the labelled images.

    Args:
        task: A query task whose pool is not sampled.
        solver: The solver of `LogisticRegression`.
    """

    def __init__(self, task: QueryTask, solver: str = "newton-cholesky") -> None:
        env = make_env(task)
        env.reset(seed=0)
        scaling, C = env.problem.scaling, env.problem.make_learner().C
        self.pool_inputs = scaling(task.pool_features, np.float32)
        self.test_inputs = scaling(task.test_features, np.float32).reshape(-1, scaling.input_count)
        self.pool_labels, self.test_labels = task.pool_labels, task.test_labels.ravel()
        self.make_learner = partial(LogisticRegression, C=C, solver=solver)
        self.rng = np.random.default_rng(0)

    def fit_and_score(self, picks: list[int]) -> float:
        """Fit the learner, and return its test AUC."""
        model = self.make_learner().fit(*self._get_training_set(picks))
        return roc_auc_score(self.test_labels, model.decision_function(self.test_inputs))

    def run_tuned_query(self, picks: list[int]) -> int:
        """Run a QBBAG step, with one matrix product for each cache-sized tile of the pool."""
        inputs, labels = self._get_training_set(picks)
        bags = self.rng.integers(len(labels), size=(MEMBER_COUNT, len(labels)))
        models = [self.make_learner().fit(inputs[bag], labels[bag]) for bag in bags]
        weights = np.vstack([model.coef_ for model in models]).astype(np.float32)
        intercepts = np.vstack([model.intercept_ for model in models]).astype(np.float32)
        scores, tile_count = [], self.pool_inputs[..., 0].size // TILE_PATCH_COUNT
        for tile in np.array_split(self.pool_inputs, tile_count):
            logits = weights @ tile.reshape(-1, tile.shape[2]).T + intercepts
            p = 1 / (1 + np.exp(-np.clip(logits, -15, 15)))
            divergences = _compute_entropy(p.mean(axis=0)) - _compute_entropy(p).mean(axis=0)
            scores.append(_average_top_k(divergences.reshape(len(tile), -1)))
        return self._select_and_score(picks, np.concatenate(scores))

    def run_activeml_query(self, picks: list[int]) -> int:
        """Run a QBBAG step in scikit-activeml, with members fitted on the labelled patches only."""
        from skactiveml.classifier import SklearnClassifier
        from skactiveml.pool import QueryByCommittee

        inputs, labels = self._get_training_set(picks)
        learner = self.make_learner()
        bags = self.rng.integers(len(labels), size=(MEMBER_COUNT, len(labels)))
        members = [
            SklearnClassifier(learner, classes=[0, 1]).fit(inputs[bag], labels[bag]) for bag in bags
        ]
        _, utilities = QueryByCommittee("KL_divergence", random_state=0).query(
            inputs,
            labels,
            members,
            fit_ensemble=False,
            candidates=self.pool_inputs.reshape(-1, self.pool_inputs.shape[2]),
            return_utilities=True,
        )
        scores = _average_top_k(utilities.reshape(len(self.pool_inputs), -1))
        return self._select_and_score(picks, scores)

    def _get_training_set(self, picks: list[int]) -> tuple[np.ndarray, np.ndarray]:
        inputs = self.pool_inputs[picks].reshape(-1, self.pool_inputs.shape[2])
        return inputs, self.pool_labels[picks].ravel()

    def _select_and_score(self, picks: list[int], scores: np.ndarray) -> int:
        """Select the best image, then refit and score the learner as `env.step` does."""
        scores[picks] = -np.inf
        action = int(scores.argmax())
        self.fit_and_score([*picks, action])
        return action


class WeightedRidgeClassifier(RidgeClassifier):
    """The `ridge` learner in scikit-learn, with its class weights and its probabilities."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit with each patch weighted by its class's count to the power -0.5."""
        weights = np.bincount(y.astype(int))[y.astype(int)] ** -RIDGE.balance
        return super().fit(X, y, (weights / weights.mean()).astype(X.dtype))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the softmax of the outputs, whose targets here are -1 and 1."""
        return softmax(self.decision_function(X) / (2 * RIDGE.temperature), axis=1)


class RegionPeer:
    """The selection of 20 patches in scikit-activeml, from a pool that is scaled in advance.

    Each method takes the labelled `inputs` and `labels`, and `actions`, the candidate patches.

    Args:
        task: A region task whose pool is the same for every seed.
    """

    def __init__(self, task: RegionTask) -> None:
        env = make_env(task)
        env.reset(seed=0)
        self.pool_inputs = env.problem.scaling(task.pool_features, np.float32).reshape(
            env.problem.action_count, -1
        )
        self.batch_size, self.rng = env.batch, np.random.default_rng(0)

    def run_margin(self, inputs: np.ndarray, labels: np.ndarray, actions: np.ndarray) -> None:
        """Fit the learner, and select a batch by margin sampling."""
        from skactiveml.pool import UncertaintySampling

        UncertaintySampling("margin_sampling", random_state=0).query(
            inputs,
            labels,
            self._create_classifier(labels),
            candidates=self.pool_inputs[actions],
            batch_size=self.batch_size,
        )

    def run_bagging(self, inputs: np.ndarray, labels: np.ndarray, actions: np.ndarray) -> None:
        """Fit 15 members, and select a batch by their KL divergence."""
        from skactiveml.pool import QueryByCommittee

        bags = self.rng.integers(len(labels), size=(MEMBER_COUNT, len(labels)))
        members = [self._create_classifier(labels).fit(inputs[bag], labels[bag]) for bag in bags]
        QueryByCommittee("KL_divergence", random_state=0).query(
            inputs,
            labels,
            members,
            fit_ensemble=False,
            candidates=self.pool_inputs[actions],
            batch_size=self.batch_size,
        )

    def _create_classifier(self, labels: np.ndarray) -> Any:
        from skactiveml.classifier import SklearnClassifier

        return SklearnClassifier(WeightedRidgeClassifier(RIDGE.alpha), classes=np.unique(labels))


def run_sruap_episode(prior: np.ndarray, labels: np.ndarray, scene: np.ndarray) -> list[int]:
    """Run s-RUAP with halving over all cells, recomputing every similarity at each step.

    Args:
        prior: The prior's features, of shape [scenes, cells, features].
        labels: The prior's class indices, of shape [scenes].
        scene: The features of the test scene, of shape [cells, features].

    Returns:
        The class that the 10 nearest neighbours predict after each fixation.
    """
    retained_indices, revealed_cells, predictions = np.arange(len(prior)), [], []
    for step in range(1, len(scene) + 1):
        gains, retained = {}, prior[retained_indices]
        for cell in set(range(len(scene))) - set(revealed_cells):
            rows = retained[:, [*revealed_cells, cell]].reshape(len(retained), -1)
            gains[cell] = 1 - cosine_similarity(rows, rows.mean(axis=0, keepdims=True)).mean()
        revealed_cells.append(max(gains, key=gains.__getitem__))
        similarities = cosine_similarity(
            prior[:, revealed_cells].reshape(len(prior), -1), scene[revealed_cells].reshape(1, -1)
        )[:, 0]
        neighbors = np.argpartition(similarities, -NEIGHBOR_COUNT)[-NEIGHBOR_COUNT:]
        predictions.append(int(np.bincount(labels[neighbors]).argmax()))
        count = max(MIN_RETAINED_COUNT, round(len(prior) / 2**step))
        retained_indices = retained_indices[np.argsort(-similarities[retained_indices])[:count]]
    return predictions


def _compute_entropy(p: np.ndarray) -> np.ndarray:
    return -p * np.log(p) - (1 - p) * np.log(1 - p)


def _average_top_k(scores: np.ndarray) -> np.ndarray:
    return np.partition(scores, -TOP_K, axis=1)[:, -TOP_K:].mean(axis=1)
