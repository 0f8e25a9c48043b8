"""The metrics that indicate when to stop labelling, and the figure of their history."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from alenv.detection.cached_features import CachedFeatureArray
from alenv.detection.detector import Detector
from alenv.detection.output_directory import DETECTOR_FILE
from alenv.detection.training import TrainingResult, has_failed_validation
from alenv.errors import AlenvError
from alenv.suggest.history import DetectorProgress, History
from alenv.suggest.round_inputs import RoundInputs

SELECTION_BIAS_NOTE = "The labelled frames are not a random sample, so these metrics are biased."
_MAX_COMPARED_FRAME_COUNT = 600  # evenly spaced frames on which two detectors are compared


def measure_progress(
    inputs: RoundInputs,
    training: TrainingResult,
    features: CachedFeatureArray,
    history: History,
    output_directory: Path,
) -> DetectorProgress | None:
    """Compare a new detector with the stored one.

    Args:
        inputs: The round's inputs.
        training: The new detector and its cross-validation metrics.
        features: The features of `inputs.pool`, [frames, patches, features].
        history: The earlier rounds.
        output_directory: The directory of the stored detector.

    Returns:
        The new detector's metrics, or None if it has the same labels as the stored one.
    """
    previous = _read_comparable_detector(output_directory / DETECTOR_FILE, training.detector)
    labeled_frame_count = len(inputs.labeled_indices)
    previous_count = history.progress[-1].labeled_frame_count if history.progress else None
    if previous and previous_count == labeled_frame_count and not inputs.changed_indices:
        return None
    distance = None
    compared_aucs = [training.auc, *(progress.auc for progress in history.progress[-1:])]
    if previous and not any(map(has_failed_validation, compared_aucs)):
        distance = _compute_jaccard_distance(previous, training.detector, features)
    return DetectorProgress(
        labeled_frame_count, inputs.obstacle_frame_count, distance, training.auc, training.ap
    )


def plot_progress(history: Sequence[DetectorProgress], path: Path) -> None:
    """Plot the metrics in `history` against the number of labelled frames, and save to `path`."""
    from matplotlib.figure import Figure  # slow to import, and a first round has no figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    figure = Figure(figsize=(7.5, 2.9), layout="constrained")
    change_axes, metric_axes = figure.subplots(1, 2, sharex=True)
    frame_counts = [progress.labeled_frame_count for progress in history]
    for axes, values, label in (
        (change_axes, [progress.changed_fraction for progress in history], None),
        (metric_axes, [progress.auc for progress in history], "AUC"),
        (metric_axes, [progress.ap for progress in history], "average precision"),
    ):
        axes.plot(frame_counts, np.array(values, float), "o-", label=label, clip_on=False)
    titles = ((change_axes, "Flagged patches that changed"), (metric_axes, "Cross-validation"))
    for axes, title in titles:
        axes.set(xlabel="labelled frames", ylim=(0, 1), xlim=(0, max(frame_counts) + 1))
        axes.set_title(title, fontsize=10, pad=10)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    change_axes.yaxis.set_major_formatter(PercentFormatter(1))
    metric_axes.legend(frameon=False, fontsize=9)
    figure.supxlabel(SELECTION_BIAS_NOTE, fontsize=9)
    figure.savefig(path, dpi=100)


def _compute_jaccard_distance(
    first: Detector, second: Detector, features: CachedFeatureArray
) -> float:
    """Return the fraction of the patches that either detector flags that only one of them flags."""
    union_count = intersection_count = 0
    for frame_features in features.iter_sample(_MAX_COMPARED_FRAME_COUNT):
        first_flags, second_flags = (
            detector.compute_probabilities(frame_features) >= detector.threshold
            for detector in (first, second)
        )
        union_count += int(np.sum(first_flags | second_flags))
        intersection_count += int(np.sum(first_flags & second_flags))
    return 1 - intersection_count / union_count if union_count else 0.0


def _read_comparable_detector(path: Path, reference: Detector) -> Detector | None:
    """Return the detector at `path` if it is valid and takes the same features as `reference`."""
    try:
        stored = Detector.read_json(path)
    except (FileNotFoundError, AlenvError):
        return None
    is_comparable = (
        stored.fingerprint == reference.fingerprint
        and stored.size == reference.size
        and stored.channels == reference.channels
    )
    return stored if is_comparable else None
