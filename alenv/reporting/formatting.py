"""Text formatting of numbers, intervals and test results, for reports and the leaderboard."""

import math
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from alenv.envs.metrics import NET
from alenv.reporting.comparison import AgentResult, Comparison
from alenv.reporting.statistics import SIGNIFICANCE_LEVEL, AnyEstimate, is_significant

_MIN_UNIT_COUNT = 10  # no significance is reported for fewer sampling units
_MAX_SUGGESTED_SEED_COUNT = 1000


def format_decimal(value: float, digit_count: int = 3) -> str:
    """Format `value` with `digit_count` decimals. NaN gives an empty string."""
    return "" if np.isnan(value) else f"{value:.{digit_count}f}"


def format_percentage(fraction: float, digit_count: int = 0) -> str:
    """Format a fraction as in `45%`. NaN gives an empty string."""
    return "" if np.isnan(fraction) else f"{fraction:z.{digit_count}%}"


def format_signed(value: float, as_percentage: bool = False) -> str:
    """Format a difference as in `+0.123`, or a fraction as in `45%`."""
    return format_percentage(value) if as_percentage else f"{value:+z.3f}"


def format_interval(estimate: AnyEstimate | None, as_percentage: bool = False) -> str:
    """Format an interval as in `20% to 70%`. An undefined interval gives an empty string."""
    if estimate is None or any(map(math.isnan, estimate.interval)):
        return ""
    if any(map(math.isinf, estimate.interval)):
        return "unbounded"
    return " to ".join(_format_bound(bound, as_percentage) for bound in estimate.interval)


def format_estimate(estimate: AnyEstimate | None, as_percentage: bool = False) -> str:
    """Format a difference or a fraction with its interval, as in `45% [20% to 70%]`."""
    if estimate is None:
        return ""
    mean = format_signed(estimate.mean, as_percentage)
    interval = format_interval(estimate, as_percentage)
    return f"{mean} [{interval}]" if interval else mean


def format_score_estimate(estimate: AnyEstimate) -> str:
    """Format an absolute score with its interval, without plus signs."""
    return format_estimate(estimate).replace("+", "")


def format_plus_minus(estimate: AnyEstimate, as_percentage: bool = False) -> str:
    """Format a mean and the half-width of its interval, as in `0.700 ± 0.007`.

    An interval that is clipped to the metric's range has explicit bounds, as in `0.9 [0.6, 1.0]`.
    """
    format_spec = "z.0%" if as_percentage else "z.3f"
    mean, (lower, upper) = f"{estimate.mean:{format_spec}}", estimate.interval
    if math.isnan(lower):
        return mean
    if math.isinf(lower):
        return f"{mean} [unbounded]"
    if math.isclose(upper - estimate.mean, estimate.mean - lower, abs_tol=1e-9):
        return f"{mean} ± {upper - estimate.mean:{format_spec}}"
    return f"{mean} [{lower:{format_spec}}, {upper:{format_spec}}]"


def format_step(step: float, last_step: int) -> str:
    """Format a median step. Infinity gives `>last_step`, and NaN gives an empty string."""
    if np.isnan(step):
        return ""
    return f">{last_step}" if step == np.inf else f"{step:.12g}"


def format_ranges(values: Iterable[int]) -> str:
    """Format integers as inclusive ranges, as in `0-9,20`."""
    ranges = []
    for _, pairs in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]):
        first, *remaining = (value for _, value in pairs)
        ranges.append(f"{first}-{remaining[-1]}" if remaining else str(first))
    return ",".join(ranges)


def describe_score(comparison: Comparison) -> str:
    """Return the definition of a comparison's score, as in `mean AUC over steps 1-20`."""
    record, metric = comparison.baseline_record, comparison.metric
    if metric.name == NET:
        return (
            f"{metric.short_title}: the {comparison.curve_metric.title} at the stop, "
            f"less {record.settings.cost} a cell"
        )
    if comparison.allows_stopping:
        return f"{metric.title} at the stop"
    steps = _format_grid(record.settings.get_scored_steps(comparison.last_step))
    if comparison.is_region_query:
        return f"mean {metric.title} over {steps} {comparison.x_axis_title}"
    return f"mean {metric.title} over steps {steps}"


def describe_significance(result: AgentResult, comparison: Comparison) -> str:
    """Return the text of the `verdict` column, which never contradicts the result's interval."""
    difference, baseline = result.difference, comparison.baseline
    unit_name = comparison.baseline_record.sampling_unit_name
    if result.label == baseline:
        return "the baseline"
    if difference is None:
        return f"no seeds in common with {baseline}"
    total_count, distinct_count = len(difference.unit_ids), difference.unit_count
    if distinct_count == 1 < total_count:
        return f"no verdict: all {total_count} {unit_name} gave identical runs, which count once"
    if distinct_count < min(total_count, _MIN_UNIT_COUNT):
        return (
            f"no verdict: identical runs count once, so {total_count} {unit_name} "
            f"count as {distinct_count}"
        )
    if distinct_count < _MIN_UNIT_COUNT:
        return f"too few {unit_name} to tell: run {_MIN_UNIT_COUNT} or more"
    if is_significant(difference):
        direction = f"{'better' if difference.mean > 0 else 'worse'} than {baseline}"
        if result.p_value < SIGNIFICANCE_LEVEL:
            return direction
        test_count = sum(not math.isnan(other.p_value) for other in comparison.agent_results)
        return f"{direction}, but not if corrected for {test_count} agents"
    if difference.mean == 0:
        return f"no different from {baseline}"
    if math.isnan(result.p_value):
        return f"no verdict: the difference is the same on all {unit_name}"
    # The sample size at which the observed difference would equal three standard errors.
    required_count = difference.unit_count * (3 * difference.standard_error / difference.mean) ** 2
    if unit_name == "seeds" and difference.unit_count < required_count < _MAX_SUGGESTED_SEED_COUNT:
        return f"may be noise: too few seeds, try {math.ceil(required_count / 10) * 10}"
    return "may be noise"


def _format_grid(steps: np.ndarray) -> str:
    """Format increasing steps as in `1-20`, `5,10` or `20, 40, ..., 800`."""
    text = format_ranges(steps)
    return text if text.count(",") < 4 else f"{steps[0]}, {steps[1]}, ..., {steps[-1]}"


def _format_bound(bound: float, as_percentage: bool) -> str:
    """Format an interval bound, with one significant digit if it would otherwise round to zero."""
    text = format_signed(bound, as_percentage)
    bound = round(bound, 12)
    if not bound or text.strip("+-0.%"):
        return text
    digit_count = int(-np.floor(np.log10(abs(bound))))
    return f"{bound:.{digit_count - 2}%}" if as_percentage else f"{bound:+.{digit_count}f}"
