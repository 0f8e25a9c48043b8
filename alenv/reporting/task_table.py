"""Rows of the table that has one row for each task and agent. docs/results.md lists the columns."""

from typing import Any

import numpy as np

from alenv.records.record import BASELINE_AGENT
from alenv.reporting import measures
from alenv.reporting.comparison import AgentResult, Comparison
from alenv.reporting.formatting import (
    describe_significance,
    format_decimal,
    format_interval,
    format_percentage,
    format_ranges,
    format_signed,
    format_step,
)
from alenv.reporting.summary import Summary


def compute_row_values(result: AgentResult, comparison: Comparison) -> dict[str, Any]:
    """Return one row's unrounded values by CSV column. Unknown or inapplicable values are NaN."""
    record, difference, last_step = result.record, result.difference, comparison.last_step
    lower, upper = difference.interval if difference else (np.nan, np.nan)
    if comparison.allows_stopping:
        step_count, last_score = record.settings.budget, np.nan
        episode_length = measures.compute_mean_episode_length(record)
    else:
        curves = record.compute_seed_curves(comparison.metric.name)
        step_count, last_score = last_step, float(curves[:, last_step - 1].mean())
        episode_length = np.nan
    return {
        "task": comparison.title,
        "agent": result.label,
        "access": record.access,
        "seeds": len(record.runs),
        "seed_list": format_ranges(record.seeds),
        "steps": step_count,
        "metric": comparison.metric.name,
        "mean": result.score.mean,
        "last": last_score,
        **{
            metric.name: measures.compute_mean_score(record, metric.name, last_step)
            for metric in comparison.stored_metrics
        },
        "cells": episode_length,
        "wait": measures.compute_first_positive_step([record], last_step),
        "baseline": comparison.baseline,
        "baseline_mean": result.score.mean - difference.mean if difference else np.nan,
        "difference": difference.mean if difference else np.nan,
        "low": lower,
        "high": upper,
        "p_holm": result.p_value,
        "reference": np.nan if comparison.reference_score is None else comparison.reference_score,
        "needs": measures.compute_steps_to_reference(record, comparison),
        **(_compute_region_values(result, comparison) if comparison.is_region_query else {}),
        "random_picks": measures.compute_random_action_fraction(record),
        "ms_per_step": measures.compute_milliseconds_per_step(record),
        "verdict": describe_significance(result, comparison),
    }


def format_row(result: AgentResult, comparison: Comparison) -> dict[str, str]:
    """Return one row's display text by column heading. Inapplicable cells are empty."""
    values = compute_row_values(result, comparison)
    has_different_seeds = set(result.record.seeds) != set(comparison.baseline_record.seeds)
    verdict = values["verdict"]
    if measures.is_mostly_random(result.record):
        verdict += f"; {values['random_picks']:.0%} of its picks were random"
    return {
        "task": comparison.title,
        "agent": result.label,
        "access": result.record.access,
        "seeds": values["seed_list"],
        "steps": f"{'up to ' if comparison.allows_stopping else '1-'}{values['steps']}",
        "metric": comparison.metric.short_title,
        "mean": format_decimal(values["mean"]),
        "last": format_decimal(values["last"]),
        **{
            metric.short_title: format_decimal(values[metric.name])
            for metric in comparison.stored_metrics
            if metric != comparison.metric
        },
        "cells": format_decimal(values["cells"], 2),
        "wait": format_step(values["wait"], comparison.last_step),
        "baseline": format_decimal(values["baseline_mean"]) if has_different_seeds else "",
        "difference": format_signed(result.difference.mean) if result.difference else "",
        "95% interval": format_interval(result.difference),
        "p": "<0.001" if result.p_value < 0.001 else format_decimal(result.p_value),
        "needs": format_step(values["needs"], comparison.last_step),
        "gap closed": format_percentage(values.get("gap_closed", np.nan)),
        "cost to 95%": format_step(values.get("cost_to_95", np.nan), comparison.last_step),
        "last / reference": format_percentage(values.get("last_over_reference", np.nan), 1),
        "ms": format_decimal(values["ms_per_step"], 2),
        "verdict": verdict,
    }


def _compute_region_values(result: AgentResult, comparison: Comparison) -> dict[str, float]:
    summary = Summary(comparison.title, [comparison], is_gap_normalized=True)
    gap_fraction = summary.estimate_difference(result.label, BASELINE_AGENT)
    return {
        "gap_closed": gap_fraction.mean if gap_fraction else np.nan,
        "cost_to_95": float(np.median(measures.compute_costs_to_target(result.record, comparison))),
        "last_over_reference": measures.compute_final_reference_fraction(result.record, comparison),
    }
