"""Tables that have one row for each agent: the ranking of a suite, and the table for a paper."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alenv.envs.metrics import MetricSpec
from alenv.reporting import measures
from alenv.reporting.comparison import Comparison
from alenv.reporting.formatting import (
    describe_score,
    format_decimal,
    format_estimate,
    format_percentage,
    format_plus_minus,
    format_ranges,
    format_score_estimate,
    format_signed,
    format_step,
)
from alenv.reporting.statistics import AnyEstimate, IntervalEstimate
from alenv.reporting.summary import Summary
from alenv.reporting.tables import BoldText, normalize_columns

_RANDOM_MARKER = "*"
RANDOM_MARKER_NOTE = (
    f"{_RANDOM_MARKER} marks a task on which most of the agent's picks were random."
)
_MISSING_ESTIMATE = IntervalEstimate(np.nan, (np.nan, np.nan))
_ROW_GROUPS_BY_ACCESS = {"prompt": 1, "oracle": 2}  # the other access levels form group 0


def compute_row_values(summary: Summary, agent: str) -> dict[str, Any]:
    """Return an agent's unrounded values by CSV column, all computed from the same runs."""
    first_comparison = summary.comparisons[0]
    last_step = first_comparison.last_step
    records = [
        comparison.records[agent].select_seeds(summary.get_shared_seeds(comparison, agent))
        for comparison in summary.comparisons
    ]
    values: dict[str, Any] = {"agent": agent, "access": records[0].access}
    for heading, column_summary in _get_summary_columns(summary).items():
        estimate = column_summary.overall_estimates.get(agent, _MISSING_ESTIMATE)
        values[heading] = estimate.mean
        values[f"{heading} low"], values[f"{heading} high"] = estimate.interval
    if first_comparison.is_region_query:
        pairs = list(zip(records, summary.comparisons))
        costs = np.concatenate([measures.compute_costs_to_target(*pair) for pair in pairs])
        values["cost to 95%"] = float(np.median(costs))
        fractions = [measures.compute_final_reference_fraction(*pair) for pair in pairs]
        values["last / reference"] = float(np.mean(fractions))
    for metric in _get_metric_columns(summary):
        scores = [measures.compute_mean_score(record, metric.name, last_step) for record in records]
        values[metric.name] = np.mean(scores)
    values["cells"] = np.nan
    if first_comparison.allows_stopping:
        values["cells"] = np.mean(list(map(measures.compute_mean_episode_length, records)))
    values["wait"] = measures.compute_first_positive_step(records, last_step)
    values["seeds"] = " or ".join(dict.fromkeys(format_ranges(record.seeds) for record in records))
    return values


def format_row(summary: Summary, agent: str) -> dict[str, str]:
    """Return an agent's display text by column heading. Inapplicable cells are empty."""
    values, last_step = compute_row_values(summary, agent), summary.comparisons[0].last_step
    return {
        "agent": agent,
        **{
            heading: _format_overall_estimate(column_summary, agent)
            for heading, column_summary in _get_summary_columns(summary).items()
        },
        "cost to 95%": format_step(values.get("cost to 95%", np.nan), last_step),
        "last / reference": format_percentage(values.get("last / reference", np.nan), 1),
        **{
            metric.short_title: format_decimal(values[metric.name])
            for metric in _get_metric_columns(summary)
        },
        "cells": format_decimal(values["cells"], 2),
        "wait": format_step(values["wait"], last_step),
        "seeds": values["seeds"],
        "access": values["access"],
    }


def compute_task_scores(summary: Summary, agent: str) -> dict[str, float]:
    """Return an agent's score by task title, from the same runs as its overall estimate."""
    scores = {}
    for comparison in summary.comparisons:
        seeds = summary.get_shared_seeds(comparison, agent)
        scores[comparison.title] = comparison.estimate_score(agent, seeds).mean
    return scores


def get_random_marker(comparison: Comparison, agent: str) -> str:
    """Return the marker that `RANDOM_MARKER_NOTE` explains if it applies, or an empty string."""
    return _RANDOM_MARKER if measures.is_mostly_random(comparison.records[agent]) else ""


def describe_method(summary: Summary) -> str:
    """Return the caption that defines the overall estimates and what their intervals resample."""
    comparison = summary.comparisons[0]
    unit_name = comparison.baseline_record.sampling_unit_name
    if not summary.is_gap_normalized:
        aggregation = f"the {_get_overall_heading(summary)} is averaged over the tasks"
    elif comparison.is_region_query:
        aggregation = (
            "the gap closed is the sum of an agent's gains over random, as a share of the sum of "
            "the gaps from random to the reference, which has the whole pool labelled"
        )
    elif summary.is_pooled:
        aggregation = (
            "the gap closed is the sum of an agent's gains over random, as a share of manual's"
        )
    else:
        aggregation = (
            "the gap closed is an agent's gain over random as a share of manual's, "
            "averaged over the tasks"
        )
    if summary.resamples_sources:
        resampling = (
            f"resample the {len(set(summary.sources))} data sets and then the {unit_name}, "
            "so they allow for other data of the kind"
        )
    else:
        resampling = f"resample the {unit_name}, so they hold for these tasks only"
    return (
        f"A task's score is the {describe_score(comparison)}; {aggregation}. "
        f"The 95% intervals, in brackets, {resampling}."
    )


def describe_omitted_agents(summary: Summary) -> list[str]:
    """Return a note for each reason why agents that ran some tasks have no overall estimate."""
    agents = {agent for comparison in summary.comparisons for agent in comparison.records}
    agents_by_reason = defaultdict(list)
    for agent in sorted(agents - summary.overall_estimates.keys()):
        reason = "the gap is unknown or not positive on the seeds that were run"
        for comparison in reversed(summary.comparisons):
            if agent not in comparison.records:
                reason = f"no run on {comparison.title}"
            elif not summary.get_shared_seeds(comparison, agent):
                reference_agents = " and ".join(summary.reference_agents)
                reason = f"no seed in common with {reference_agents} on {comparison.title}"
        agents_by_reason[reason].append(agent)
    return [
        f"Not in this table: {', '.join(labels)} ({reason})."
        for reason, labels in agents_by_reason.items()
    ]


def build_paper_table(
    comparisons: Sequence[Comparison],
    summaries: Sequence[Summary],
    display_names: Mapping[str, str],
) -> list[dict[str, str]]:
    """Build a table of agents by tasks, in which each cell is a mean and an interval half-width.

    In each column, the best agent without prompt access and the best agent with it are bold.
    Oracles are listed last and are never bold.

    Args:
        comparisons: Each becomes a column.
        summaries: Each becomes a column, preceded by a column for each of its parts.
        display_names: Replacements for agent labels and column headings.

    Returns:
        One row for each agent.
    """
    access_levels = {
        label: record.access
        for comparison in comparisons
        for label, record in comparison.records.items()
    }
    groups = {label: _ROW_GROUPS_BY_ACCESS.get(level, 0) for label, level in access_levels.items()}
    rows = {
        label: {"agent": display_names.get(label, label), "access": access_levels[label]}
        for label in sorted(access_levels, key=lambda label: (groups[label], label))
    }

    def is_best_in_group(label: str, estimates: Mapping[str, AnyEstimate]) -> bool:
        if label not in estimates or access_levels[label] == "oracle":
            return False
        means = [estimates[other].mean for other in estimates if groups[other] == groups[label]]
        return estimates[label].mean == max(means)

    def add_column(
        heading: str, estimates: Mapping[str, AnyEstimate], texts: Mapping[str, str]
    ) -> None:
        heading = display_names.get(heading, heading)
        while any(heading in row for row in rows.values()):  # display names can collide
            heading += " "
        for label, row in rows.items():
            text = texts.get(label, "")
            row[heading] = BoldText(text) if is_best_in_group(label, estimates) else text

    for comparison in comparisons:
        scores = {result.label: result.score for result in comparison.agent_results}
        texts = {
            label: format_plus_minus(score) + get_random_marker(comparison, label)
            for label, score in scores.items()
        }
        add_column(comparison.title, scores, texts)
    summaries_by_tasks: dict[tuple[str, ...], Summary] = {}  # a part can also be in `summaries`
    for suite_summary in summaries:
        for summary in (*suite_summary.parts, suite_summary):
            task_titles = tuple(comparison.title for comparison in summary.comparisons)
            summaries_by_tasks.setdefault(task_titles, summary)
    for summary in summaries_by_tasks.values():
        texts = {
            label: format_plus_minus(estimate, summary.is_gap_normalized)
            for label, estimate in summary.overall_estimates.items()
        }
        heading = f"{_get_overall_heading(summary)}, {summary.title}"
        add_column(heading, summary.overall_estimates, texts)
    return normalize_columns(list(rows.values()))


def _get_overall_heading(summary: Summary) -> str:
    if summary.is_gap_normalized:
        return "gap closed"
    return "gain over random" if summary.baseline else "mean score"


def _get_summary_columns(summary: Summary) -> dict[str, Summary]:
    return {_get_overall_heading(summary): summary} | {part.title: part for part in summary.parts}


def _get_metric_columns(summary: Summary) -> list[MetricSpec]:
    """Return the ranking metric, followed by the environment's other metrics."""
    comparison = summary.comparisons[0]
    return list(dict.fromkeys([comparison.metric, *comparison.stored_metrics]))


def _format_overall_estimate(summary: Summary, agent: str) -> str:
    estimate = summary.overall_estimates.get(agent)
    if estimate and not summary.baseline:
        return format_score_estimate(estimate)
    if estimate and agent in summary.reference_agents:  # exact even if the gap could be zero
        return format_signed(estimate.mean, summary.is_gap_normalized)
    return format_estimate(estimate, summary.is_gap_normalized)
