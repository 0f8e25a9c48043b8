"""Learning curves and secondary statistics of an agent's runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alenv.records.record import BASELINE_AGENT, Record
from alenv.reporting.comparison import Comparison, find_identical_runs
from alenv.reporting.statistics import Estimate

TARGET_FRACTION = 0.95  # of the reference score, for `compute_costs_to_target`


@dataclass(frozen=True)
class Curve:
    """An agent's mean learning curve, with one point for each of `EnvSettings.get_scored_steps`.

    Attributes:
        x: [points], from `EnvSettings.compute_curve_x`.
        y: [points], the mean score over episodes.
        band_half_width: [points], half the width of the error band around `y`.
    """

    x: np.ndarray
    y: np.ndarray
    band_half_width: np.ndarray

    @property
    def band_bounds(self) -> np.ndarray:
        """[2, points], the lower and upper bounds of the error band, clipped to [0, 1]."""
        return np.clip([self.y - self.band_half_width, self.y + self.band_half_width], 0, 1)


def compute_curve(record: Record, metric_name: str) -> Curve:
    """Compute the mean curve over the full budget, with a band of 1.96 standard errors."""
    scores = record.get_episode_curves(metric_name)[:, record.settings.get_scored_steps() - 1]
    units, outcome_ids = record.sampling_units, find_identical_runs(record)
    standard_errors = [
        Estimate.from_samples(units, step_scores, outcome_ids=outcome_ids).standard_error
        for step_scores in scores.T
    ]
    x = record.settings.compute_curve_x(record.episode_lengths)
    return Curve(x, scores.mean(axis=0), 1.96 * np.array(standard_errors))


def compute_mean_score(record: Record, metric_name: str, last_step: int) -> float:
    """Return the mean episode score, or NaN if an older record does not store the metric."""
    if metric_name not in record.metric_names:
        return np.nan
    return float(record.compute_episode_scores(metric_name, last_step).mean())


def compute_mean_episode_length(record: Record) -> float:
    """Return the mean number of actions in an episode, excluding the stop action."""
    return float(record.episode_lengths.mean())


def compute_first_positive_step(records: Sequence[Record], last_step: int) -> float:
    """Return the median step at which the first obstacle was labelled.

    Args:
        records: The records whose runs are pooled.
        last_step: Later steps count as infinite.

    Returns:
        The median over runs, which can be infinite. NaN if an episode does not start from an empty
        labelled set, or if a record was migrated from format 1, which does not store the step.
    """
    for record in records:
        starts_empty = "examples" in record.env_spec.setting_names and not record.settings.examples
        if not starts_empty or record.from_format_1:
            return np.nan
    steps = np.array([run.first_obstacle or np.inf for record in records for run in record.runs])
    return float(np.median(np.where(steps <= last_step, steps, np.inf)))


def compute_steps_to_reference(record: Record, comparison: Comparison) -> float:
    """Return the first step whose score is within `comparison.margin` of the reference score.

    Args:
        record: The agent's runs.
        comparison: Supplies the metric, the reference score, the margin and the last step.

    Returns:
        The median over seeds or, if a seed has several episodes, the step of the mean curve.
        Infinite if the step is after `comparison.last_step`. NaN if there is no reference score, if
        episodes can stop early, and in region query.
    """
    is_applicable = not comparison.allows_stopping and not comparison.is_region_query
    if comparison.reference_score is None or not is_applicable:
        return np.nan
    curves = record.compute_seed_curves(comparison.metric.name)[:, : comparison.last_step]
    if len(record.sampling_units) > len(record.runs):
        curves = curves.mean(axis=0, keepdims=True)
    is_reached = curves >= comparison.reference_score - comparison.margin
    first_steps = np.where(is_reached.any(axis=1), is_reached.argmax(axis=1) + 1, np.inf)
    return float(np.median(first_steps))


def compute_costs_to_target(record: Record, comparison: Comparison) -> np.ndarray:
    """Find the first cost of the grid at which each run reaches `TARGET_FRACTION` of its reference.

    Args:
        record: The agent's runs.
        comparison: Supplies the metric, each seed's reference score and the last cost.

    Returns:
        [seeds], in the unit of the budget. Infinite if a run does not reach the target. NaN outside
        region query, and if there is no reference score.
    """
    costs, fractions = _compute_reference_fractions(record, comparison)
    first_costs = np.where(fractions >= TARGET_FRACTION, costs, np.inf).min(axis=1)
    return np.where(np.isnan(fractions[:, 0]), np.nan, first_costs)


def compute_final_reference_fraction(record: Record, comparison: Comparison) -> float:
    """Return the mean over seeds of the last score divided by the reference score.

    The result is NaN outside region query, and if there is no reference score.
    """
    return float(_compute_reference_fractions(record, comparison)[1][:, -1].mean())


def compute_random_action_fraction(record: Record) -> float:
    """Return the fraction of actions that were chosen at random, or NaN if it was not stored."""
    counts = [np.nan if run.random_picks is None else run.random_picks for run in record.runs]
    return float(np.sum(counts) / _count_actions(record))


def is_mostly_random(record: Record) -> bool:
    """Return whether an agent other than the baseline chose over half of its actions at random.

    The score of such an agent mostly measures random selection, not the agent's own method.
    """
    return record.agent.name != BASELINE_AGENT and compute_random_action_fraction(record) > 0.5


def compute_milliseconds_per_step(record: Record) -> float:
    """Return the agent's mean time for one action, in milliseconds."""
    return 1000 * sum(run.seconds for run in record.runs) / _count_actions(record)


def _compute_reference_fractions(
    record: Record, comparison: Comparison
) -> tuple[np.ndarray, np.ndarray]:
    """Return the [points] costs, and the [seeds, points] scores divided by the reference."""
    costs = record.settings.get_scored_steps(comparison.last_step)
    references = comparison.get_reference_scores(record.seeds)
    references = np.where(comparison.is_region_query & (references > 0), references, np.nan)
    curves = record.compute_seed_curves(comparison.metric.name)[:, costs - 1]
    return costs, curves / references[:, None]


def _count_actions(record: Record) -> int:
    return sum(sum(map(len, run.actions)) for run in record.runs)
