"""Tests of reports and the leaderboard for region query, on records with known scores."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv.leaderboard.findings import describe_findings
from alenv.reporting.comparison import compare_agents, compare_by_task
from alenv.reporting.figures import save_curves
from alenv.reporting.report import build_task_table, summarize_suites
from alenv.reporting.suite_table import compute_row_values
from tests.fixtures.records import (
    install_entry,
    load_ranking,
    load_ranking_rows,
    make_region_record,
    write_suite,
)

REGION_COLUMNS = ("gap closed", "cost to 95%", "last / reference")


def build_rows(*records, last_step=None):
    comparison = compare_agents("t", records, last_step=last_step)
    return {row["agent"]: row for row in build_task_table([comparison])}


def write_region_suite(tasks, seed_count):
    write_suite("regions", tasks, seed_count, budget=60, batch=20, learner="ridge")


def test_row_has_gap_fraction_cost_to_target_and_final_fraction():
    records = [
        make_region_record("random", [[0.1, 0.2, 0.3], [0.3, 0.4, 0.5]], references=[0.5, 0.9]),
        make_region_record("a", [[0.3, 0.48, 0.42], [0.3, 0.6, 0.9]]),
    ]
    rows = build_rows(*records)
    assert [rows["a"][column] for column in ("steps", "metric", "mean")] == [
        "1-60",
        "mIoU",
        "0.500",
    ]
    # The gain is 0.2 and the gap is 0.4. The seeds reach their own targets at costs 40 and 60.
    assert [rows["a"][column] for column in REGION_COLUMNS] == ["50%", "50", "92.0%"]
    assert [rows["random"][column] for column in REGION_COLUMNS] == ["0%", ">60", "57.8%"]
    assert not {"wait", "needs"} & rows["a"].keys()
    row = build_rows(*records, last_step=59)["a"]
    assert [row[column] for column in ("steps", "mean", "cost to 95%")] == ["1-40", "0.420", ">40"]


@pytest.mark.parametrize("baseline_references", [None, [0.0, 0.0]])
def test_columns_that_need_a_positive_reference_are_omitted(baseline_references):
    rows = build_rows(
        make_region_record("random", [[0.1], [0.3]], references=baseline_references),
        make_region_record("a", [[0.2], [0.5]]),
    )
    assert rows["a"]["difference"] == "+0.150"
    assert not set(REGION_COLUMNS) & rows["a"].keys()


@pytest.mark.parametrize(
    ("settings", "expected_title", "expected_x"),
    [
        ({"budget": 60, "batch": 20}, "patches labelled", [20, 40, 60]),
        ({"budget": 3, "batch": 1, "region": "image"}, "images labelled", [1, 2, 3]),
        ({"budget": 4000, "labelling_cost": "clicks"}, "clicks", range(100, 4001, 100)),
    ],
)
def test_figure_uses_the_grid_of_costs(saved_figures, settings, expected_title, expected_x):
    scores = np.linspace(0.1, 0.5, len(expected_x))
    record = make_region_record("random", [scores], references=[0.6], **settings)
    save_curves([compare_agents("t", [record])], [Path("curves.png")])
    (axes,) = saved_figures[0].axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == (expected_title, "mIoU")
    curve, reference_line = axes.lines
    np.testing.assert_allclose(curve.get_xydata(), np.column_stack([expected_x, scores]))
    assert reference_line.get_ydata()[0] == 0.6


@pytest.mark.parametrize("has_sources", [False, True])
def test_suite_values_equal_their_definitions(working_directory, has_sources):
    tasks = {f"t{index}": ("test", f"s{index}") if has_sources else None for index in range(4)}
    write_region_suite(tasks, seed_count=5)

    @given(st.integers(0, 2**32))
    def check_suite(rng_seed):
        rng = np.random.default_rng(rng_seed)
        references = rng.uniform(0.6, 0.7, (4, 5))  # [tasks, seeds]
        baseline, curves = rng.uniform(0.1, 0.3, (4, 5, 3)), rng.uniform(0.5, 0.7, (4, 5, 3))
        records = [make_region_record("a", *pair) for pair in zip(curves, tasks)]
        records += [
            make_region_record("random", *item) for item in zip(baseline, tasks, references)
        ]
        (summary,) = summarize_suites(compare_by_task(records))
        values = compute_row_values(summary, "a")
        costs = [
            min((20 * (i + 1) for i in range(3) if curve[i] >= 0.95 * reference), default=np.inf)
            for curve, reference in zip(curves.reshape(-1, 3), references.ravel())
        ]
        gap_fraction = (curves.mean() - baseline.mean()) / (references.mean() - baseline.mean())
        expected = [gap_fraction, np.median(costs), np.mean(curves[..., -1] / references)]
        assert [values[column] for column in REGION_COLUMNS] == pytest.approx(expected)

    check_suite()


def test_gap_is_paired_with_the_reference_of_each_seed():
    offsets = np.linspace(0, 0.3, 10)[:, None]
    record = make_region_record("random", 0.2 + offsets, references=0.5 + offsets[:, 0])
    gap = compare_agents("t", [record]).estimate_gap(frozenset(range(10)))
    assert (gap.mean, gap.standard_error) == pytest.approx((0.3, 0))


def test_suite_without_reference_is_ranked_by_gain(working_directory):
    write_region_suite({"t": None}, seed_count=2)
    record = make_region_record("random", [[0.1] * 3, [0.2] * 3], references=[0.5, 0.6])
    runs = (record.runs[0], replace(record.runs[1], reference=None))
    install_entry("regions", [replace(record, runs=runs)])
    install_entry("regions", [make_region_record("a", [[0.2] * 3, [0.4] * 3])])
    assert load_ranking_rows("regions")["a"]["gain over random"].startswith("+0.150")


def test_leaderboard_shows_headline_parts_and_curves(cli):
    tasks = {
        f"t{index}": ("test" if index > 1 else "development", f"s{index}") for index in range(4)
    }
    write_region_suite(tasks, seed_count=2)
    curves = {"random": [0.1, 0.2, 0.3], "a": [0.22, 0.48, 0.5], "balanced_oracle": [0.5] * 3}
    noise = np.array([[-0.001], [0.001]])
    for agent, curve in curves.items():
        references = [0.5, 0.5] if agent == "random" else None
        scores = curve + noise * (agent != "random")
        install_entry(
            "regions", [make_region_record(agent, scores, task, references) for task in tasks]
        )
    rows = load_ranking_rows("regions")
    assert {agent: row["rank"] for agent, row in rows.items()} == {
        "a": "1",
        "random": "2",
        "balanced_oracle": "",
    }
    assert list(rows["a"])[2:7] == ["gap closed", "development", "test", *REGION_COLUMNS[1:]]
    cells = [rows["a"][column].split()[0] for column in (*REGION_COLUMNS, "test")]
    assert cells == ["67%", "40", "100.0%", "67%"]
    (paragraph,) = describe_findings(load_ranking("regions"))
    assert all(text in paragraph for text in ("67%", "100.0%", "40 patches", "60.0% and >60"))

    assert cli("board").code == 0
    script = Path("site/data/regions.js").read_text()
    view = json.loads(script.removeprefix("const SUITE = ").removesuffix(";\n"))["views"][
        "all_tasks"
    ]
    assert (view["xTitle"], view["referenceScore"]) == ("patches labelled", 0.5)
    assert (view["curves"][0]["x"], view["curves"][0]["y"]) == ([20, 40, 60], curves["a"])
    assert 'value="balanced_oracle" checked' in Path("site/entry-regions-a.html").read_text()
