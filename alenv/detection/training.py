"""Training of the binary detector, with cross-validation over the labelled frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from alenv.detection.cached_features import CachedFeatureArray
from alenv.detection.detector import Detector, create_extractor
from alenv.errors import AlenvError
from alenv.kernels.linear_model import LinearModel
from alenv.kernels.ranking import compute_ranking_metrics
from alenv.labels import has_multiple_classes, is_positive
from alenv.media.images import Levels, Size
from alenv.query.learners import WarmStartTrainer
from alenv.query.observation import get_revealed
from alenv.query.state import QueryState

MIN_VALID_AUC = 0.7  # a detector with a lower cross-validated AUC fails validation
_MAX_FOLD_COUNT = 10
_MAX_SAMPLED_FRAME_COUNT = 200  # evenly spaced pool frames on which a threshold is checked
_MAX_FLAGGED_RATIO = 3  # of the flagged share of the pool to the obstacle share of the labels
_THRESHOLD_MARGIN = 1e-3  # in log-odds; it separates tied scores from the threshold


@dataclass(frozen=True)
class TrainingResult:
    """A detector and its cross-validated patch metrics.

    The metrics are None unless every fold's training set contains both classes.

    Attributes:
        detector: The detector, fitted on all labels.
        auc: The area under the ROC curve.
        ap: The average precision.
    """

    detector: Detector
    auc: float | None = None
    ap: float | None = None


def has_failed_validation(auc: float | None) -> bool:
    """Return True if a cross-validated `auc` shows that a detector does not generalize."""
    return auc is not None and auc < MIN_VALID_AUC


def train_detector(
    state: QueryState,
    pool_features: CachedFeatureArray,
    *,
    features: str,
    model: str,
    size: Size,
    levels: Levels | None,
    channels: Sequence[str],
) -> TrainingResult | None:
    """Fit a detector on the revealed labels, and choose its threshold by F1 score.

    The threshold is chosen on the cross-validation scores if they pass validation, and otherwise on
    the training scores. It is raised if it would flag an implausible share of the pool.

    Args:
        state: The pool and its revealed labels.
        pool_features: The pool's features, [frames, patches, features].
        features: The name of the extractor that computed the pool's features.
        model: That extractor's network, or empty for its default.
        size: The working (width, height) of the frames.
        levels: The black and white levels of high-bit-depth frames, if there are any.
        channels: The names of the frames' extra channels.

    Returns:
        The result, or None if the labels do not contain both classes.

    Raises:
        AlenvError: If the extractor's learner is not linear.
    """
    fitted_model, problem = state.fit_model(), state.problem
    if fitted_model is None:
        return None
    if not isinstance(fitted_model, LinearModel):
        raise AlenvError(
            f"--features={features} uses the learner {type(fitted_model).__name__}, but only a "
            "linear learner can be saved as a detector."
        )
    observation = state.build_observation()
    inputs, labels = problem.labelled(observation, np.float32)
    _, frame_labels = get_revealed(observation)
    patch_folds = np.repeat(_assign_folds(frame_labels), (frame_labels >= 0).sum(axis=1))
    trainer = WarmStartTrainer(problem.make_learner)
    scores = _compute_out_of_fold_scores(trainer, inputs, labels, patch_folds)
    metrics = {}
    if scores is not None:
        metrics = compute_ranking_metrics(scores[~is_positive(labels)], scores[is_positive(labels)])
    if scores is None or has_failed_validation(metrics["auc"]):
        scores = fitted_model.decision_function(inputs)
    pool_scores = [
        fitted_model.decision_function(problem.scaling(frame_features, np.float32))
        for frame_features in pool_features.iter_sample(_MAX_SAMPLED_FRAME_COUNT)
    ]
    threshold = max(
        find_best_threshold(scores, labels), find_min_threshold(np.ravel(pool_scores), labels)
    )
    feature_model = problem.scaling.to_feature_model(fitted_model)
    detector = Detector(
        features=features,
        model=model,
        fingerprint=create_extractor(features, model).settings,
        size=size,
        levels=levels,
        channels=list(channels),
        threshold=float(expit(threshold)),
        bias=float(feature_model.intercepts[0]),
        mean=problem.scaling.mean.tolist(),
        weights=feature_model.weights[0].tolist(),
    )
    return TrainingResult(detector, **metrics)


def find_best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """Find the score threshold that maximizes the F1 score of the obstacle class.

    Obstacles are so rare that a probability threshold of 0.5 would often flag nothing.

    Args:
        scores: [patches]. A patch is flagged if its score is at least the threshold.
        labels: [patches] binary labels.

    Returns:
        The midpoint between the lowest flagged score and the highest unflagged one.
    """
    order = np.argsort(-scores, kind="stable")
    sorted_scores = scores[order].astype(float)
    true_positive_counts = np.cumsum(is_positive(labels[order]))
    flagged_counts = np.arange(1, len(order) + 1)
    f1_scores = 2 * true_positive_counts / (flagged_counts + true_positive_counts[-1])
    f1_scores[:-1][sorted_scores[:-1] == sorted_scores[1:]] = 0  # no threshold separates ties
    last_flagged = int(f1_scores.argmax())
    return float(sorted_scores[last_flagged : last_flagged + 2].mean())


def find_min_threshold(pool_scores: np.ndarray, labels: np.ndarray) -> float:
    """Find the lowest score threshold that flags a plausible share of the pool.

    That share is three times the obstacle share of the labels, and at most halfway from it to 1.
    Labelled frames are chosen for their obstacles, so the pool rarely has more.

    Args:
        pool_scores: [patches] log-odds of a sample of the pool.
        labels: [labelled patches] binary labels.

    Returns:
        Log-odds of at most 0, so that a patch that is probably an obstacle is always flagged.
    """
    obstacle_share = float(is_positive(labels).mean())
    max_share = min(_MAX_FLAGGED_RATIO * obstacle_share, (1 + obstacle_share) / 2)
    quantile = float(np.quantile(pool_scores, 1 - max_share, method="higher"))
    return min(0.0, quantile + _THRESHOLD_MARGIN)


def _assign_folds(frame_labels: np.ndarray) -> np.ndarray:
    """Return each frame's fold, round-robin and stratified by whether it has an obstacle."""
    obstacles_first = np.argsort(~is_positive(frame_labels).any(axis=1), kind="stable")
    return np.argsort(obstacles_first) % _MAX_FOLD_COUNT


def _compute_out_of_fold_scores(
    trainer: WarmStartTrainer, inputs: np.ndarray, labels: np.ndarray, folds: np.ndarray
) -> np.ndarray | None:
    """Return each patch's log-odds from a fit without its fold, or None if a fit lacks a class."""
    test_masks = [folds == fold for fold in np.unique(folds)]
    if not all(has_multiple_classes(labels[~is_test]) for is_test in test_masks):
        return None
    scores = np.empty(len(labels), np.float32)
    for is_test in test_masks:
        fold_model = trainer.fit(inputs[~is_test], labels[~is_test])
        scores[is_test] = fold_model.decision_function(inputs[is_test])
    return scores
