"""Tests of paired comparisons and the per-task table, on records with known scores."""

from dataclasses import replace

import numpy as np
import pytest

from alenv import AlenvError
from alenv.reporting.comparison import compare_agents, compare_by_task, estimate_difference
from alenv.reporting.measures import compute_curve
from alenv.reporting.report import build_task_table
from tests.fixtures.records import make_constant_record, make_fixation_record, make_query_record


def build_rows(*records):
    return {row["agent"]: row for row in build_task_table([compare_agents("t", records)])}


def test_difference_is_paired_by_seed_and_limited_to_last_step():
    baseline_curves = np.random.default_rng(0).uniform(0.3, 0.6, (12, 1)) * np.ones(25)
    curves = baseline_curves + np.where(np.arange(25) < 20, 0.01, 0.3)
    record = make_query_record("a", curves).select_seeds(range(2, 12))
    difference = estimate_difference(record, make_query_record("random", baseline_curves), 20)
    assert (difference.mean, difference.standard_error) == pytest.approx((0.01, 0))


def test_records_with_different_fingerprints_cannot_be_paired():
    record = make_constant_record("a", 0.2)
    record = replace(record, task=replace(record.task, version="0123abcd"))
    with pytest.raises(AlenvError, match="0123abcd"):
        estimate_difference(record, make_constant_record("random", 0.8))


def test_row_uses_only_seeds_shared_with_baseline():
    rows = build_rows(
        make_query_record("random", [[0.9], [0.9], [0.5], [0.5]]),
        make_query_record("a", [[0.6], [0.6], [0.1]], seeds=[2, 3, 4]),
        make_query_record("unpaired", [[0.95]], seeds=[7]),
    )
    assert list(rows) == ["a", "random", "unpaired"]
    cells = [rows["a"][column] for column in ("seeds", "mean", "last", "baseline", "difference")]
    assert cells == ["2-3", "0.600", "0.600", "0.500", "+0.100"]
    assert (rows["random"]["seeds"], rows["unpaired"]["seeds"]) == ("0-3", "7")
    assert rows["unpaired"]["difference"] == ""


def test_each_budget_of_sweep_is_scored_over_all_its_steps():
    curves = np.arange(1, 41)[None] / 100
    records = [make_query_record("a", curves[:, :20]), make_query_record("a", curves)]
    rows = build_task_table(compare_by_task(records))
    cells = [(row["steps"], row["mean"], row["last"]) for row in rows]
    assert cells == [("1-20", "0.105", "0.200"), ("1-40", "0.205", "0.400")]
    record = make_query_record("a", curves, reference={"auc": 0.35})
    (row,) = build_task_table(compare_by_task([record], last_step=20))
    assert (row["steps"], row["last"], row["needs"]) == ("1-20", "0.200", ">20")


def test_batched_record_is_scored_and_plotted_at_batch_boundaries():
    record = make_query_record("a", [[0.5, 0.7, 0.7, 0.9]], settings={"batch": 2})
    assert build_rows(record)["a"]["mean"] == "0.800"
    curve = compute_curve(record, "auc")
    assert (curve.x.tolist(), curve.y.tolist()) == ([2, 4], [0.7, 0.9])


def test_needs_and_wait_columns_are_medians_over_seeds():
    curves = [[0.5, 0.89, 0.9], [0.5, 0.5, 0.89], [0.5, 0.5, 0.5]]
    record = make_query_record("random", curves, reference={"auc": 0.9})
    runs = [replace(run, first_obstacle=step) for run, step in zip(record.runs, (2, 3, None))]
    row = build_rows(replace(record, runs=tuple(runs)))["random"]
    assert (row["needs"], row["wait"]) == ("3", "3")
    assert build_rows(record)["random"]["wait"] == ">3"
    assert "wait" not in build_rows(replace(record, from_format_1=True))["random"]
    assert "wait" not in build_rows(make_query_record("a", curves, settings={"examples": 1}))["a"]


def test_verdict_states_random_fraction_only_above_one_half():
    random_counts = {"random": 4, "above": 3, "half": 2}
    records = [
        make_constant_record(agent, 0.5, random_picks=count)
        for agent, count in random_counts.items()
    ]
    rows = build_rows(*records)
    assert [agent for agent, row in rows.items() if "%" in row["verdict"]] == ["above"]
    assert "75%" in rows["above"]["verdict"]


def test_row_with_cost_has_net_score_accuracy_and_cell_count():
    row = build_rows(
        make_fixation_record("a", ["1", "01", "0", "0001"]),
        make_fixation_record("random", ["0011"] * 4),
    )["a"]
    cells = [row[column] for column in ("metric", "mean", "accuracy", "cells", "difference")]
    assert cells == ["net score", "0.710", "0.750", "2.00", "-0.210"]


def test_agents_with_prompt_access_are_sorted_last():
    scores = {"prompted": 0.9, "random": 0.5, "a": 0.6}
    rows = build_rows(*(make_constant_record(agent, score) for agent, score in scores.items()))
    access_levels = [(agent, row["access"]) for agent, row in rows.items()]
    assert access_levels == [("a", "none"), ("random", "none"), ("prompted", "prompt")]
