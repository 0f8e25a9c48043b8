"""Matplotlib figures of learning curves."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from alenv.records.record import Record
from alenv.reporting.colors import assign_colors
from alenv.reporting.comparison import Comparison, is_built_in_agent
from alenv.reporting.measures import compute_curve

MAX_PANEL_COUNT = 24
_MAX_CURVE_COUNT = 16
_RC_PARAMS: Any = {"text.parse_math": False, "svg.hashsalt": "alenv", "pdf.fonttype": 42}
_LINE_STYLES_BY_ACCESS = {"oracle": "--", "prompt": "-."}

BandFunction = Callable[[Record], np.ndarray]


def save_curves(
    comparisons: Sequence[Comparison],
    paths: Sequence[Path],
    compute_band: BandFunction | None = None,
    column_count: int | None = None,
    display_names: Mapping[str, str] | None = None,
) -> None:
    """Save a figure with one panel for each task and a shared legend.

    A panel shows the baseline and 16 agents: the user's own, then the built-in ones, each in
    descending order of score.

    Args:
        comparisons: One for each panel. Only the first `MAX_PANEL_COUNT` are drawn.
        paths: The output files. The suffix of each selects its format.
        compute_band: Returns the [points] half-width of a record's error band. The default is
            1.96 standard errors.
        column_count: The number of panels in a row. The default is 3, or 2 for four panels.
        display_names: Replacements for agent labels and comparison titles.
    """
    comparisons, display_names = comparisons[:MAX_PANEL_COUNT], display_names or {}
    column_count = min(column_count or (2 if len(comparisons) == 4 else 3), len(comparisons))
    row_count = math.ceil(len(comparisons) / column_count)
    agent_labels = {label for comparison in comparisons for label in comparison.records}
    colors = assign_colors(sorted(agent_labels, key=lambda label: (len(label), label)))
    with rc_context(_RC_PARAMS):
        figure = Figure(layout="constrained")
        lines: dict[str, Line2D] = {}
        for index, comparison in enumerate(comparisons, 1):
            axes = figure.add_subplot(row_count, column_count, index)
            lines |= _draw_panel(axes, comparison, colors, compute_band, display_names)
        width = max(4.2 * column_count, 5.5)
        legend_row_count = _add_legend(figure, lines, width)
        figure.set_size_inches(width, 3.2 * row_count + 0.2 * legend_row_count + 0.3)
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(path, dpi=150)


def _draw_panel(
    axes: Axes,
    comparison: Comparison,
    colors: Mapping[str, str],
    compute_band: BandFunction | None,
    display_names: Mapping[str, str],
) -> dict[str, Line2D]:
    """Draw the curves of one task, and return the lines by legend label."""
    sorted_results = sorted(
        comparison.agent_results,
        key=lambda result: (is_built_in_agent(result.record), -result.score.mean),
    )
    results = [
        result
        for index, result in enumerate(sorted_results)
        if index < _MAX_CURVE_COUNT or result.label == comparison.baseline
    ]
    band_alpha = 0.12 if len(results) < 7 else 0.05
    lines = {}
    for result in results:
        curve = compute_curve(result.record, comparison.curve_metric.name)
        if compute_band:
            curve = replace(curve, band_half_width=compute_band(result.record))
        access, color = result.record.access, colors[result.label]
        legend_label = display_names.get(result.label, result.label)
        if access in _LINE_STYLES_BY_ACCESS:
            legend_label += f" ({access})"
        line_style = _LINE_STYLES_BY_ACCESS.get(access, "-")
        marker = "." if len(curve.x) < 9 else ""
        (lines[legend_label],) = axes.plot(curve.x, curve.y, line_style, color=color, marker=marker)
        lower, upper = curve.band_bounds
        axes.fill_between(curve.x, lower, upper, color=color, alpha=band_alpha, lw=0)
        if comparison.allows_stopping:  # mark the mean episode length and the final score
            axes.plot(curve.x[-1], curve.y[-1], "o", color=color, ms=8, mec="white")
    if comparison.reference_score is not None:
        reference_line = axes.axhline(comparison.reference_score, color="gray", ls=":")
        lines[comparison.env_spec.reference_title] = reference_line
    axes.set_title(display_names.get(comparison.title, comparison.title), wrap=True, fontsize=11)
    axes.set_xlabel(comparison.x_axis_title)
    axes.set_ylabel(comparison.curve_metric.title)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    return lines


def _add_legend(figure: Figure, lines: Mapping[str, Line2D], width_inches: float) -> int:
    """Add a legend below the panels, and return its number of rows."""
    labels = sorted(lines, key=lambda label: (lines[label].get_linestyle(), label))
    short_labels = [
        label if len(label) < 45 else f"{label[:20]}...{label[-20:]}" for label in labels
    ]
    column_count = max(1, int(width_inches / (0.7 + 0.07 * max(map(len, short_labels)))))
    figure.legend(
        [lines[label] for label in labels],
        short_labels,
        loc="outside lower center",
        ncols=column_count,
        fontsize=9,
        frameon=False,
    )
    return math.ceil(len(labels) / column_count)
