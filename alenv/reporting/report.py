"""Assembly of a report's tables and notes, for the terminal and for files."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from alenv.records.record import BASELINE_AGENT
from alenv.reporting import suite_table, tables, task_table
from alenv.reporting.comparison import DEFAULT_MARGIN, ORACLE_AGENT, AgentResult, Comparison
from alenv.reporting.formatting import describe_score, format_interval, format_ranges, format_signed
from alenv.reporting.summary import Summary, summarize_suite
from alenv.utils.files import write_atomically

_COLUMNS_OMITTED_FROM_LATEX = ("last", "verdict")


def print_report(comparisons: Sequence[Comparison], margin: float = DEFAULT_MARGIN) -> None:
    """Print the per-task table, followed by a ranking for each complete suite or suite part.

    Args:
        comparisons: One for each task.
        margin: The `Comparison.margin` that the notes state.
    """
    rows, summaries = build_task_table(comparisons), summarize_suites(comparisons)
    tables.print_table(rows)
    print("\n".join(_build_notes(comparisons, margin, rows[0], summaries)))
    for summary in summaries:
        print(f"\n{_format_heading(summary)}")
        tables.print_table(_build_ranking_table(summary), add_sections=False)
        print("\n".join(_build_ranking_notes(summary)))


def write_tables(
    comparisons: Sequence[Comparison],
    margin: float,
    output_directory: Path,
    display_names: Mapping[str, str],
) -> list[str]:
    """Write the report's tables as Markdown, CSV and LaTeX.

    Args:
        comparisons: One for each task.
        margin: The `Comparison.margin` that the notes state.
        output_directory: Created if it does not exist.
        display_names: Replacements for agent labels and task titles in `paper.tex`.

    Returns:
        The names of the written files.
    """
    rows, summaries = build_task_table(comparisons), summarize_suites(comparisons)
    notes = _build_notes(comparisons, margin, rows[0], summaries)
    latex_rows = [
        {column: text for column, text in row.items() if column not in _COLUMNS_OMITTED_FROM_LATEX}
        for row in rows
    ]
    paper_rows = suite_table.build_paper_table(comparisons, summaries, display_names)
    paper_notes = _build_paper_notes(comparisons, summaries)
    contents = {
        "table.md": _format_markdown_report(rows, notes, summaries),
        "table.csv": tables.format_csv(
            build_task_table(comparisons, task_table.compute_row_values)
        ),
        "table.tex": tables.format_latex(latex_rows, notes),
        "paper.tex": tables.format_stacked_latex(paper_rows, paper_notes),
    }
    for file_name, content in contents.items():
        write_atomically(output_directory / file_name, content)
    return list(contents)


def build_task_table(
    comparisons: Sequence[Comparison],
    build_row: Callable[[AgentResult, Comparison], dict[str, Any]] = task_table.format_row,
) -> list[dict[str, Any]]:
    """Build the table that has one row for each task and agent.

    Args:
        comparisons: One for each task.
        build_row: `task_table.format_row` for text, or `task_table.compute_row_values` for numbers.

    Returns:
        The rows of rare tasks, then of the other tasks that have a rarity, then of the remainder.
    """
    ordered = sorted(
        comparisons,
        key=lambda comparison: (not comparison.is_rare, comparison.baseline_record.rarity is None),
    )
    rows = [
        build_row(result, comparison)
        for comparison in ordered
        for result in comparison.agent_results
    ]
    return tables.normalize_columns(rows)


def summarize_suites(comparisons: Sequence[Comparison]) -> list[Summary]:
    """Return the summaries of each suite, or suite part, that at least one agent has completed.

    A part of a complete suite has its own summary if some agent has completed only that part.
    """
    suites = {item.suite.name: item.suite for item in comparisons if item.suite}
    summaries = []
    for suite in suites.values():
        members = [comparison for comparison in comparisons if comparison.suite == suite]
        for summary in summarize_suite(suite, members):
            summaries.append(summary)
            summaries += [
                replace(part, title=f"{part.title} part")
                for part in summary.parts
                if part.overall_estimates.keys() - summary.overall_estimates.keys()
            ]
    return [summary for summary in summaries if summary.overall_estimates]


def _build_ranking_table(summary: Summary) -> list[dict[str, str]]:
    rows = [suite_table.format_row(summary, agent) for agent in summary.overall_estimates]
    return tables.normalize_columns(sorted(rows, key=lambda row: row["access"] == "prompt"))


def _build_ranking_notes(summary: Summary) -> list[str]:
    return [suite_table.describe_method(summary), *suite_table.describe_omitted_agents(summary)]


def _format_markdown_report(
    rows: tables.Rows, notes: Sequence[str], summaries: Sequence[Summary]
) -> str:
    markdown = tables.format_markdown(rows) + "\n"
    markdown += "".join(f"- {tables.escape_markdown(note)}\n" for note in notes)
    for summary in summaries:
        heading = tables.escape_markdown(_format_heading(summary))
        ranking = tables.format_markdown(_build_ranking_table(summary))
        method = tables.escape_markdown(" ".join(_build_ranking_notes(summary)))
        markdown += f"\n## {heading}\n\n{ranking}\n{method}\n"
    return markdown


def _build_notes(
    comparisons: Sequence[Comparison],
    margin: float,
    columns: Container[str],
    summaries: Sequence[Summary],
) -> list[str]:
    """Return the lines below the per-task table. Only the present `columns` are explained."""
    notes = [_describe_task(comparison) for comparison in comparisons]
    if not summaries and (gap_note := _describe_gap_closed(comparisons)):
        notes.append(gap_note)
    notes.append(
        "Differences are from the baseline, paired by seed, and a row uses only the seeds that "
        "both ran. p is Holm-corrected by task."
    )
    definitions = {
        "cells": "'cells' is the mean number seen",
        "wait": "'wait' is the median step of the first obstacle",
        "baseline": "'baseline' is the baseline's mean on that row's seeds",
        "needs": f"'needs' is the steps to come within {margin:g} of the reference",
        "gap closed": "'gap closed' runs from random's mean (0%) to the reference (100%)",
        "cost to 95%": "'cost to 95%' is the median budget spent to reach 95% of the reference",
        "last / reference": "'last / reference' is the last score as a share of the reference",
        "ms": "'ms' is the agent's time for a step",
    }
    notes.append("; ".join(text for column, text in definitions.items() if column in columns) + ".")
    caveats = dict.fromkeys(comparison.env_spec.interval_caveat for comparison in comparisons)
    return [*notes, *caveats]


def _build_paper_notes(
    comparisons: Sequence[Comparison], summaries: Sequence[Summary]
) -> list[str]:
    notes = [
        "Each task's cell is a mean, plus or minus half its 95% interval, or with the interval in "
        "brackets if it is clipped to the metric's range. Bold is the best agent that is given no "
        "description, and the best that is given one.",
        suite_table.RANDOM_MARKER_NOTE,
    ]
    for comparison in comparisons:
        baseline_seeds = comparison.baseline_record.seeds
        seed_texts = [format_ranges(baseline_seeds)] + [
            f"for {result.label} {format_ranges(result.record.seeds)}"
            for result in comparison.agent_results
            if result.record.seeds != baseline_seeds
        ]
        notes.append(f"{_describe_task(comparison)} Seeds {'; '.join(seed_texts)}.")
    for summary in summaries:
        notes.append(f"{_format_heading(summary)}: {suite_table.describe_method(summary)}")
    return notes


def _describe_gap_closed(comparisons: Sequence[Comparison]) -> str | None:
    """Describe each agent's gap-normalized score on the rare tasks, or return None if undefined."""
    rare_tasks = [comparison for comparison in comparisons if comparison.is_rare]
    if len({comparison.metric for comparison in rare_tasks}) != 1:
        return None  # differences in different metrics cannot be summed
    summary = Summary("rare tasks", rare_tasks, is_gap_normalized=True)
    if not summary.baseline:
        return None
    texts = []
    for agent, estimate in summary.overall_estimates.items():
        if agent not in (BASELINE_AGENT, ORACLE_AGENT):
            interval = format_interval(estimate, as_percentage=True) or "no interval"
            texts.append(f"{agent} {format_signed(estimate.mean, as_percentage=True)} ({interval})")
    if not texts:
        return None
    return f"Share of the random-to-manual gap closed on rare tasks: {'; '.join(texts)}."


def _describe_task(comparison: Comparison) -> str:
    record = comparison.baseline_record
    clauses = [describe_score(comparison), record.conditions]
    if record.rarity is not None:
        frequency = "rare" if comparison.is_rare else "common"
        clauses.append(f"{frequency} obstacles ({record.rarity:.0%} of frames)")
    if comparison.reference_score is not None:
        clauses.append(f"{comparison.env_spec.reference_title} {comparison.reference_score:.3f}")
    prompts = [phrase for other in comparison.records.values() for phrase in other.words]
    if prompts:
        clauses.append(f"described as {', '.join(map(repr, dict.fromkeys(prompts)))}")
    if comparison.task_name.startswith("sim-"):
        clauses.append("simulated")
    return f"{comparison.title}: {'; '.join(clauses)}."


def _format_heading(summary: Summary) -> str:
    return f"{summary.suite.name}, {summary.title}" if summary.suite else summary.title
