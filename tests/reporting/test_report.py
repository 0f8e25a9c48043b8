"""Tests of suite summaries and of `alenv report`, on records with known scores."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from alenv.reporting.comparison import compare_by_task
from alenv.reporting.report import print_report, summarize_suites
from tests.fixtures.records import (
    create_synthetic_board,
    make_constant_record,
    make_query_record,
    store_records,
    write_suite,
)

REPORT_DIRECTORY = Path("results/report")
TASKS_WITH_SOURCES = {"wide": ("development", "x"), "narrow": ("test", "y")}


def read_csv_rows():
    with (REPORT_DIRECTORY / "table.csv").open() as file:
        return list(csv.DictReader(file))


def make_two_task_records(**settings):
    """Return records in which agent `a` closes 25% of a gap of 0.4 and 100% of a gap of 0.1."""
    gains = {"wide": (0, 0.4, 0.1), "narrow": (0, 0.1, 0.1)}
    return [
        make_constant_record(agent, 0.5 + gain, task, settings=settings)
        for task in gains
        for agent, gain in zip(("random", "manual", "a"), gains[task])
    ]


def test_records_with_different_fingerprints_get_separate_baselines(cli, saved_figures):
    record = make_constant_record("a", 0.2, seed_count=12)
    store_records(make_constant_record("random", 0.8, seed_count=12))
    store_records(replace(record, task=replace(record.task, version="other")), directory="later")
    assert cli("report", "results", "later").code == 0
    cells = {(row["agent"], row["baseline"], row["difference"]) for row in read_csv_rows()}
    assert cells == {("random", "random", ""), ("a", "a", "")}


def test_gap_fraction_without_suite_is_ratio_of_sums(working_directory, capsys):
    print_report(compare_by_task(make_two_task_records()))
    assert " a 40% (" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("tasks", "expected_fraction"),
    [(TASKS_WITH_SOURCES, 0.4), ({"wide": None, "narrow": None}, 0.625)],
    ids=["ratio_of_sums", "mean_of_ratios"],
)
def test_gap_fraction_of_suite_depends_on_sources(working_directory, tasks, expected_fraction):
    write_suite("pair", tasks, seed_count=2, budget=4)
    (summary,) = summarize_suites(compare_by_task(make_two_task_records()))
    assert summary.overall_estimates["a"].mean == pytest.approx(expected_fraction)


def test_compatible_suite_selects_metric_and_adds_part_columns(cli, saved_figures):
    write_suite("warm", TASKS_WITH_SOURCES, seed_count=2, budget=4, examples=1, metric="ap")
    store_records(*make_two_task_records(examples=1), make_constant_record("a", 0.6, "wide"))
    ranking_lines = cli("report").out.partition("warm, all tasks")[2].splitlines()
    scores = {(row["metric"], row["mean"]) for row in read_csv_rows() if row["agent"] == "a"}
    assert scores == {("ap", "0.36"), ("auc", "0.6")}
    cells = next(line for line in ranking_lines if " a " in line).split()
    expected_percentages = [f"{fraction:.0%}" for fraction in (0.22 / 0.67, 0.11 / 0.56, 1)]
    assert [cell for cell in cells if cell in expected_percentages] == expected_percentages
    assert "warm, development part" in cli("report", "--suite", "warm", "--tasks", "wide").out
    assert {row["metric"] for row in read_csv_rows()} == {"ap"}


def test_paper_table_merges_results_and_board_with_display_names(cli, saved_figures):
    gap_fractions = {"random": 0, "manual": 1, "prompted": 0.9, "other": 0.2}
    create_synthetic_board("drives", gap_fractions, source_count=2)
    scores = np.tile([[0.69], [0.71]], (6, 6))  # Student's half-width: 2.2 * 0.01 / sqrt(11)
    store_records(*(make_query_record("local", scores, f"drive-{index}") for index in (0, 1)))
    options = ["--suite", "drives", "--name", "local", "Ours & co", "--name", "drive-0", "Forest"]
    assert cli("report", "results", "leaderboard", *options).code == 0
    lines = (REPORT_DIRECTORY / "paper.tex").read_text().partition("medskip")[0].splitlines()
    header, *rows = (line.split(" & ") for line in lines if line.endswith(r"\\"))
    assert header[:4] == ["agent", "access", "Forest", "drive-1"]
    is_bold = {row[0]: row[2].startswith(r"\textbf") for row in rows}
    assert is_bold == {r"Ours \& co": 1, "other": 0, "random": 0, "prompted": 1, "manual": 0}
    assert rows[0][2] == r"\textbf{0.700 $\pm$ 0.007}"

    figure = saved_figures[0]
    (legend,) = figure.legends
    assert not any(axes.get_legend() for axes in figure.axes)
    labels = ["Ours & co", "other", "random", "prompted (prompt)", "manual (oracle)", "MAX INFO"]
    assert sorted(text.get_text() for text in legend.get_texts()) == sorted(labels)
    assert figure.axes[0].get_title() == "Forest"


@pytest.mark.parametrize(
    ("options", "expected_values"),
    [
        (["--name", "lcoal", "Ours"], ["--name", "lcoal", "local"]),
        (["--name", "local", "random"], ["--name", "local", "random"]),
        (["--metric", "f1"], ["metric", "f1", "auc"]),
        (["--metric", "accuracy"], ["accuracy", "auc"]),
    ],
)
def test_invalid_option_value_is_rejected(cli_error, options, expected_values):
    store_records(make_constant_record("random", 0.5), make_constant_record("local", 0.6))
    message = cli_error("report", *options)
    assert all(value in message for value in expected_values)


def test_special_characters_in_labels_are_escaped_in_every_format(cli):
    labels = ["random", "<script>", "a|b", "=1+1", "../x", "[red]$\\frac$_%"]
    for index, label in enumerate(labels):
        store_records(make_constant_record(label, 0.5 + index / 20))
    result = cli("report")
    assert all(label in result.out for label in labels)
    rows = {row["agent"]: row for row in read_csv_rows()}
    assert float(rows["'=1+1"]["difference"]) == pytest.approx(0.15)
    assert rows["random"]["difference"] == ""
    markdown = (REPORT_DIRECTORY / "table.md").read_text()
    assert r"| \<script\> |" in markdown
    assert r"| a\|b |" in markdown
    for file_name in ("table.tex", "paper.tex"):
        latex = (REPORT_DIRECTORY / file_name).read_text()
        assert r"{[}red{]}\$\textbackslash{}frac\$\_\%" in latex
    assert (REPORT_DIRECTORY / "curves.pdf").read_bytes().startswith(b"%PDF")
