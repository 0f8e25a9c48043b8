"""Point estimates, confidence intervals and significance tests, as pure functions of scores.

On one task, the sampling unit of image and region query is the seed, and seeds with identical runs
count once. That of fixation is the scene, because every seed reuses the same scenes, or the scene
group if the task defines groups. Across tasks the sampling unit is the source, which is the dataset
that a task was built from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

SIGNIFICANCE_LEVEL = 0.05
_RESAMPLE_COUNT = 2000
_MAX_BLOCK_SIZE = 2**18  # elements of the resampling matrix converted to float64 at once
_MIN_HALF_WIDTH = 1e-12  # a narrower interval is rounding error

Interval = tuple[float, float]
UNBOUNDED: Interval = (-np.inf, np.inf)


@dataclass(frozen=True)
class Estimate:
    """A sample mean, with the influence of each sampling unit on it.

    Attributes:
        mean: The point estimate.
        unit_ids: [units], the sorted identifiers of the sampling units.
        influence: [units], each unit's contribution to the estimation error. It sums to zero.
        bounds: The range of values that the estimated quantity can take.
        outcome_ids: [units], non-negative. Units with equal values repeat the same runs, and count
            as one independent unit. None if all units are distinct.
    """

    mean: float
    unit_ids: np.ndarray
    influence: np.ndarray
    bounds: Interval = UNBOUNDED
    outcome_ids: np.ndarray | None = None

    @classmethod
    def from_samples(
        cls,
        unit_ids: np.ndarray,
        values: np.ndarray,
        bounds: Interval = UNBOUNDED,
        outcome_ids: np.ndarray | None = None,
    ) -> "Estimate":
        """Estimate the mean of `values`.

        Args:
            unit_ids: [samples], the sampling unit of each value. Values of one unit are dependent.
            values: [samples].
            bounds: The range of a value.
            outcome_ids: [units], in the order of the sorted distinct `unit_ids`. See the attribute.

        Returns:
            The estimate, with one influence value for each distinct unit.
        """
        mean = float(np.mean(values))
        unique_ids, influence = _sum_by_id(unit_ids, (values - mean) / len(values))
        return cls(mean, unique_ids, influence, bounds, outcome_ids)

    @classmethod
    def from_sum(cls, estimates: Sequence["Estimate"], weight: float = 1) -> "Estimate":
        """Estimate `weight` times the sum of `estimates`. A unit that they share counts once."""
        mean = weight * sum(estimate.mean for estimate in estimates)
        return cls._combine_linearly(mean, estimates, [weight] * len(estimates))

    @classmethod
    def from_mean(cls, estimates: Sequence["Estimate"]) -> "Estimate":
        """Estimate the unweighted mean of `estimates`."""
        return cls.from_sum(estimates, 1 / len(estimates))

    def compute_difference(self, other: "Estimate") -> "Estimate":
        """Estimate `self - other`, paired on the units that both contain."""
        return self._combine_linearly(self.mean - other.mean, [self, other], [1, -1])

    def compute_ratio(self, denominator: "Estimate") -> "Estimate":
        """Estimate `self / denominator`, propagating both errors by the delta method."""
        ratio = self.mean / denominator.mean
        gradient = [1 / denominator.mean, -ratio / denominator.mean]
        terms = [replace(term, bounds=UNBOUNDED) for term in (self, denominator)]
        return self._combine_linearly(ratio, terms, gradient)

    @property
    def unit_count(self) -> int:
        """The number of independent sampling units. Units with the same outcome count once."""
        return len(self._independent_influence)

    @cached_property
    def standard_error(self) -> float:
        """The standard error of `mean`, or NaN for a single independent unit."""
        influence, unit_count = self._independent_influence, self.unit_count
        if unit_count < 2:
            return np.nan
        return float(np.sqrt(influence @ influence * unit_count / (unit_count - 1)))

    @cached_property
    def interval(self) -> Interval:
        """The 95% symmetric bootstrap-t interval, widened to Student's interval if narrower.

        It is clipped to `bounds`, and is NaN if the units do not vary.
        """
        half_width = 0.0
        if self.standard_error > 0:
            student_quantile = stdtrit(self.unit_count - 1, 1 - SIGNIFICANCE_LEVEL / 2)
            bootstrap_quantile = np.quantile(self._bootstrap_t_values, 1 - SIGNIFICANCE_LEVEL)
            half_width = max(student_quantile, bootstrap_quantile) * self.standard_error
        return _make_interval(self.mean, half_width, self.bounds)

    @property
    def p_value(self) -> float:
        """The two-sided p-value against a mean of zero, or NaN if `interval` is NaN."""
        if np.isnan(self.interval[0]):
            return np.nan
        t_value = abs(self.mean) / self.standard_error
        student_p_value = 2 * stdtr(self.unit_count - 1, -t_value)
        return float(max(student_p_value, np.mean(self._bootstrap_t_values >= t_value)))

    @cached_property
    def _independent_influence(self) -> np.ndarray:
        return _merge_repeated_units(self.influence, self.outcome_ids)

    @cached_property
    def _bootstrap_t_values(self) -> np.ndarray:
        scaled = self._independent_influence / abs(self._independent_influence).max()
        sums = _compute_bootstrap_sums(np.column_stack([scaled, scaled**2]))
        mean, mean_square = sums.T / self.unit_count
        variance = mean_square - mean**2
        has_variance = variance > 1e-5 * mean_square  # t is undefined for a constant resample
        return abs(mean[has_variance]) / np.sqrt(variance[has_variance] / (self.unit_count - 1))

    @classmethod
    def _combine_linearly(
        cls, mean: float, terms: Sequence["Estimate"], weights: Sequence[float]
    ) -> "Estimate":
        unit_ids = terms[0].unit_ids
        influences = [term.influence * weight for term, weight in zip(terms, weights)]
        # Fast path for the common case of identical units.
        if all(term.unit_ids.tobytes() == unit_ids.tobytes() for term in terms):
            influence = _remove_rounding_error(sum(influences))
        else:
            all_unit_ids = np.concatenate([term.unit_ids for term in terms])
            unit_ids, influence = _sum_by_id(all_unit_ids, np.concatenate(influences))
        bounds = _combine_bounds(terms, weights)
        return cls(mean, unit_ids, influence, bounds, _combine_outcome_ids(terms, unit_ids))


@dataclass(frozen=True)
class IntervalEstimate:
    """A point estimate and its interval, without the per-unit influence of an `Estimate`.

    Attributes:
        mean: The point estimate.
        interval: The lower and upper bounds of the 95% confidence interval.
    """

    mean: float
    interval: Interval


AnyEstimate = Estimate | IntervalEstimate


def estimate_across_sources(
    gains: Sequence[Estimate], sources: Sequence[str], gaps: Sequence[Estimate] | None = None
) -> IntervalEstimate:
    """Aggregate per-task estimates with a two-level bootstrap.

    Each resample draws sources, and then the units of each drawn source. With few sources the
    bootstrap interval is far too narrow, so it is multiplied by the ratio of Student's interval to
    the normal interval.

    Args:
        gains: One estimate for each task.
        sources: The source of each task. There must be at least two distinct sources.
        gaps: One denominator for each task, estimated from the same units as the task's gain.

    Returns:
        The mean of `gains`, or `sum(gains) / sum(gaps)` if `gaps` is passed. The interval
        generalizes to other sources from the same population.
    """
    bounds = UNBOUNDED if gaps else _combine_bounds(gains, [1 / len(gains)] * len(gains))
    gaps = gaps or [replace(gain, mean=1, influence=0 * gain.influence) for gain in gains]
    source_totals = []  # [sources, 2]: numerator and denominator
    resampled_totals = []  # [sources, resamples, 2]
    for source in sorted(set(sources)):
        task_indices = [index for index, name in enumerate(sources) if name == source]
        gain = Estimate.from_sum([gains[index] for index in task_indices])
        gap = Estimate.from_sum([gaps[index] for index in task_indices])
        source_totals.append([gain.mean, gap.mean])
        outcome_ids = _combine_outcome_ids([gain, gap], gain.unit_ids)
        influences = [_merge_repeated_units(term.influence, outcome_ids) for term in (gain, gap)]
        deviations = _compute_bootstrap_sums(np.column_stack(influences))
        resampled_totals.append(source_totals[-1] + deviations)
    numerator, denominator = np.sum(source_totals, axis=0)
    mean, source_count = float(numerator / denominator), len(source_totals)

    uniform = np.random.default_rng(source_count).random((2, _RESAMPLE_COUNT, source_count))
    source_indices = (uniform[0] * source_count).astype(int)
    resample_indices = (uniform[1] * _RESAMPLE_COUNT).astype(int)
    drawn_totals = np.array(resampled_totals)[source_indices, resample_indices]
    numerators, denominators = drawn_totals.sum(axis=1).T
    # The ratio is undefined for a non-positive gap, so such a resample has infinite deviation.
    ratios = np.divide(
        numerators, denominators, out=np.full(_RESAMPLE_COUNT, np.inf), where=denominators > 0
    )
    half_width = np.quantile(abs(ratios - mean), 1 - SIGNIFICANCE_LEVEL, method="higher")
    probability = 1 - SIGNIFICANCE_LEVEL / 2
    quantile_ratio = stdtrit(source_count - 1, probability) / ndtri(probability)
    half_width *= quantile_ratio * np.sqrt(source_count / (source_count - 1))
    return IntervalEstimate(mean, _make_interval(mean, half_width, bounds))


def is_significant(estimate: AnyEstimate) -> bool:
    """Return whether the interval excludes zero.

    All verdicts and ranks use this test, so that they never contradict a printed interval.
    """
    lower, upper = estimate.interval
    return bool(lower > 0 or upper < 0)


def apply_holm_correction(p_values: Sequence[float]) -> np.ndarray:
    """Return Holm's step-down adjusted p-values. A NaN stays NaN and does not count as a test."""
    adjusted = np.array(p_values, float)
    order = np.argsort(adjusted)[: np.sum(~np.isnan(adjusted))]
    multipliers = np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(adjusted[order] * multipliers))
    return adjusted


def _make_interval(mean: float, half_width: float, bounds: Interval) -> Interval:
    """Return the interval around `mean`, clipped to `bounds`.

    Units that do not vary give no estimate of the variance, so a zero width gives NaN.
    """
    if half_width < _MIN_HALF_WIDTH:
        return np.nan, np.nan
    return float(max(mean - half_width, bounds[0])), float(min(mean + half_width, bounds[1]))


def _combine_bounds(terms: Sequence[Estimate], weights: Sequence[float]) -> Interval:
    """Return the range of the weighted sum of `terms`."""
    ranges = [
        sorted([weight * term.bounds[0], weight * term.bounds[1]])
        for term, weight in zip(terms, weights)
        if weight
    ]
    return sum(lower for lower, _ in ranges), sum(upper for _, upper in ranges)


def _combine_outcome_ids(terms: Sequence[Estimate], unit_ids: np.ndarray) -> np.ndarray | None:
    """Return ids for `unit_ids` that are equal only if the outcomes are equal in all `terms`."""
    distinct_counts = [len(term.unit_ids) for term in terms if term.outcome_ids is None]
    if len(distinct_counts) == len(terms) or len(unit_ids) in distinct_counts:
        return None
    outcomes = np.full((len(unit_ids), len(terms)), -1)  # -1 if a term does not contain the unit
    for column, term in zip(outcomes.T, terms):
        indices = np.searchsorted(unit_ids, term.unit_ids)
        column[indices] = indices if term.outcome_ids is None else term.outcome_ids
    first_indices: dict[tuple[int, ...], int] = {}
    rows = enumerate(map(tuple, outcomes.tolist()))
    return np.array([first_indices.setdefault(row, index) for index, row in rows])


def _merge_repeated_units(influence: np.ndarray, outcome_ids: np.ndarray | None) -> np.ndarray:
    return influence if outcome_ids is None else _sum_by_id(outcome_ids, influence)[1]


def _sum_by_id(ids: np.ndarray, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    unique_ids, indices = np.unique(ids, return_inverse=True)
    return unique_ids, _remove_rounding_error(np.bincount(indices, influence))


def _remove_rounding_error(influence: Any) -> np.ndarray:
    """Zero values below 1e-15, so that the difference of identical scores has zero variance."""
    return np.where(abs(influence) < 1e-15, 0, influence)


def _compute_bootstrap_sums(values: np.ndarray) -> np.ndarray:
    """Sum [units, columns] over units drawn with replacement, giving [resamples, columns]."""
    draw_counts = _draw_bootstrap_counts(len(values))
    # The product uses float64, because in float32 the last published digit would depend on the
    # BLAS library. Blocks limit the memory of the converted counts when there are many scenes.
    blocks = np.array_split(draw_counts, 1 + draw_counts.size // _MAX_BLOCK_SIZE)
    return np.vstack([block @ values for block in blocks])


@lru_cache(maxsize=8)
def _draw_bootstrap_counts(unit_count: int) -> np.ndarray:
    """Return [resamples, units] draw counts. The seed is fixed, so reports are reproducible."""
    rng = np.random.default_rng(unit_count)
    draw_counts = np.empty((_RESAMPLE_COUNT, unit_count), np.uint8)
    for row in draw_counts:
        unit_indices = (rng.random(unit_count) * unit_count).astype(int)
        row[:] = np.bincount(unit_indices, minlength=unit_count)
    return draw_counts
