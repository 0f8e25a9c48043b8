"""The data of a suite's interactive chart: each agent's curves and all pairwise differences.

templates/explorer.js only displays these values, so the chart always agrees with the tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from alenv.leaderboard.ranking import SuiteRanking
from alenv.reporting.formatting import describe_score, format_estimate
from alenv.reporting.measures import Curve, compute_curve
from alenv.reporting.statistics import IntervalEstimate, is_significant
from alenv.reporting.suite_table import describe_method
from alenv.reporting.summary import Summary
from alenv.utils.files import make_slug


@dataclass(frozen=True)
class ChartView:
    """One option of the chart's task selector.

    Attributes:
        title: The text of the option.
        summary: One task, or several whose curves are averaged.
    """

    title: str
    summary: Summary

    @cached_property
    def differences(self) -> dict[tuple[str, str], IntervalEstimate]:
        """The first agent's score minus the second's, for each ordered pair, sorted by pair."""
        differences = {}
        for agent, other_agent in combinations(self.summary.overall_estimates, 2):
            if estimate := self.summary.estimate_difference(agent, other_agent):
                lower, upper = estimate.interval
                differences[agent, other_agent] = IntervalEstimate(estimate.mean, (lower, upper))
                differences[other_agent, agent] = IntervalEstimate(-estimate.mean, (-upper, -lower))
        return dict(sorted(differences.items()))

    @cached_property
    def rows(self) -> list[dict[str, str]]:
        """The display text of `differences`, by column heading."""
        return [
            {
                "agent": agent,
                "against": other_agent,
                "difference": format_estimate(difference, self.summary.is_gap_normalized),
                "verdict": self._describe_significance(agent, other_agent),
            }
            for (agent, other_agent), difference in self.differences.items()
        ]

    @property
    def row_values(self) -> list[dict[str, Any]]:
        """The unrounded values of `differences`, by CSV column."""
        return [
            {"agent": agent, "against": other_agent, "difference": difference.mean}
            | dict(zip(("low", "high"), difference.interval))
            for (agent, other_agent), difference in self.differences.items()
        ]

    def to_json(self, agents: Sequence[str]) -> dict[str, Any]:
        """Serialize the view for templates/explorer.js.

        Args:
            agents: The labels that define the order of `curves` and of both axes of `differences`.

        Returns:
            A JSON-compatible dictionary. An undefined difference or reference score is None.
        """
        comparisons = self.summary.comparisons
        comparison, settings = comparisons[0], comparisons[0].baseline_record.settings
        references = [
            item.reference_score for item in comparisons if item.reference_score is not None
        ]
        cells = {
            (row["agent"], row["against"]): [row["difference"], row["verdict"]] for row in self.rows
        }
        return {
            "title": self.title,
            "xTitle": comparison.x_axis_title,
            "yTitle": comparison.curve_metric.title,
            "allowsStopping": comparison.allows_stopping,
            "steps": settings.get_scored_steps().tolist(),
            "fullEpisodeX": settings.compute_curve_x(np.array([settings.budget])).tolist(),
            "referenceScore": np.mean(references) if len(references) == len(comparisons) else None,
            "referenceTitle": comparison.env_spec.reference_title,
            "caption": self._build_caption(),
            "curves": [self._compute_curve_data(agent) for agent in agents],
            "differences": [[cells.get((agent, other)) for other in agents] for agent in agents],
        }

    def _describe_significance(self, agent: str, other_agent: str) -> str:
        difference = self.differences[agent, other_agent]
        if {agent, other_agent} == set(self.summary.reference_agents):
            return "by definition"
        if not is_significant(difference):
            return "cannot tell"
        return "clearly better" if difference.mean > 0 else "clearly worse"

    def _compute_curve_data(self, agent: str) -> dict[str, list[float]]:
        """Average the agent's curves over the tasks. Only a single task has an error band."""
        curves = [
            compute_curve(comparison.records[agent], comparison.curve_metric.name)
            for comparison in self.summary.comparisons
        ]
        x, y = np.mean([[curve.x, curve.y] for curve in curves], axis=0)
        half_width = np.nan_to_num(curves[0].band_half_width) if len(curves) == 1 else 0 * y
        lower, upper = Curve(x, y, half_width).band_bounds
        return dict(zip(("x", "y", "lower", "upper"), np.round([x, y, lower, upper], 6).tolist()))

    def _build_caption(self) -> str:
        comparison, task_count = self.summary.comparisons[0], len(self.summary.comparisons)
        if task_count == 1:
            curve_text = "Bands are 1.96 standard errors of each curve."
            difference_text = (
                f"Differences are in the {describe_score(comparison)}. Their 95% intervals, in "
                f"brackets, resample the {comparison.baseline_record.sampling_unit_name} and hold "
                "for this task only."
            )
        else:
            curve_text = f"Each curve is the mean over {task_count} tasks."
            unit = "shares of the gap" if self.summary.is_gap_normalized else "that score"
            difference_text = f"{describe_method(self.summary)} Differences are in {unit}."
        if comparison.allows_stopping:
            curve_text += " A curve ends, with a large dot, where the agent's own episodes end."
        return f"{curve_text} {difference_text}"


def build_views(ranking: SuiteRanking) -> dict[str, ChartView]:
    """Return a suite's views by file-name-safe key: sections and their parts, then single tasks."""
    aggregate_views, task_views = [], []
    for section in ranking.sections:
        summary = section.summary
        if len(summary.comparisons) > 1:
            aggregate_views.append(ChartView(summary.title, summary))
        aggregate_views += [ChartView(f"{part.title} part", part) for part in summary.parts]
        task_views += [
            ChartView(comparison.title, Summary(comparison.title, [comparison]))
            for comparison in summary.comparisons
        ]
    return {make_slug(view.title.replace(" ", "_")): view for view in aggregate_views + task_views}


def build_chart_data(
    ranking: SuiteRanking, views: Mapping[str, ChartView], colors: Mapping[str, str]
) -> dict[str, Any]:
    """Build the `SUITE` object that templates/explorer.js reads.

    Args:
        ranking: The suite's ranking.
        views: The result of `build_views`.
        colors: The CSS color of each agent.

    Returns:
        A JSON-compatible dictionary with `agents`, sorted by label, and `views`.
    """
    entries = sorted(ranking.valid_entries, key=lambda entry: entry.label)
    labels = [entry.label for entry in entries]
    return {
        "agents": [
            {"label": label, "access": entry.first_record.access, "color": colors[label]}
            for label, entry in zip(labels, entries)
        ],
        "views": {key: view.to_json(labels) for key, view in views.items()},
    }
