"""Invariants of reported numbers: independent runs, the whole budget and the metric's range."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alenv
from alenv.reporting.comparison import compare_agents, compare_by_task
from alenv.reporting.formatting import describe_score, format_plus_minus
from alenv.reporting.measures import compute_curve
from alenv.reporting.report import build_task_table, print_report
from alenv.reporting.statistics import Estimate, estimate_across_sources
from alenv.reporting.summary import Summary
from alenv.reporting.task_table import compute_row_values
from tests.fixtures.records import copy_runs, make_fixation_record, make_query_record
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE, make_query_arrays

RNG_SEEDS = st.integers(0, 2**32)


def get_row(records, agent="a"):
    rows = build_task_table([compare_agents("t", records)])
    return next(row for row in rows if row["agent"] == agent)


def make_random_record(agent, rng, seed_count, task="t"):
    return make_query_record(agent, rng.random((seed_count, 3)), task)


def test_deterministic_agents_on_a_fixed_pool_get_no_interval_or_verdict(cli, saved_figures):
    alenv.save_task(alenv.QueryTask.from_arrays(*make_query_arrays(0, 12)), "fixed-pool")
    Path("my_agent.py").write_text(FIRST_LEGAL_AGENT_SOURCE)
    overrides = ["task=fixed-pool", "agent=my_agent.Mine", "agent.skip=0,-1", "budget=4"]
    output = cli("run", "-m", *overrides, "seeds=10").out
    assert "all 10 seeds gave identical runs" in output
    assert cli("report").code == 0
    with Path("results/report/table.csv").open() as file:
        (row,) = (row for row in csv.DictReader(file) if row["difference"])
    assert float(row["difference"]) != 0
    assert (row["low"], row["high"], row["p_holm"]) == ("", "", "")


@given(RNG_SEEDS, st.lists(st.integers(0, 5), min_size=2, max_size=12), st.integers(2, 4))
def test_repeating_all_runs_changes_no_interval_or_p_value(rng_seed, run_indices, repeat_count):
    rng = np.random.default_rng(rng_seed)
    records = {
        task: [make_random_record(agent, rng, 6, task) for agent in ("random", "a")]
        for task in "tu"
    }

    def compute_statistics(indices):
        comparisons = [
            compare_agents(task, [copy_runs(record, indices) for record in records[task]])
            for task in records
        ]
        gains = [comparison.estimate_difference("a", "random") for comparison in comparisons]
        overall = Summary("both", comparisons).estimate_difference("a", "random")
        assert overall.unit_count == len(set(indices))
        band = compute_curve(comparisons[0].records["a"], "auc").band_half_width
        across_sources = estimate_across_sources(gains, "xy")
        return [
            *gains[0].interval,
            *overall.interval,
            overall.p_value,
            *across_sources.interval,
            *band,
        ]

    expected = compute_statistics(run_indices)
    assert compute_statistics(run_indices * repeat_count) == pytest.approx(expected, nan_ok=True)


def test_seeds_are_distinct_if_either_agent_varies():
    rng = np.random.default_rng(0)
    baseline = make_query_record("random", rng.uniform(0.4, 0.6, (10, 1)))
    deterministic = copy_runs(make_query_record("a", [[0.9]]), [0] * 10)
    assert get_row([baseline, deterministic])["verdict"] == "better than random"
    row = get_row([copy_runs(baseline, [0, 1, 2] * 3 + [0]), deterministic])
    assert row["verdict"].endswith("10 seeds count as 3")


@pytest.mark.parametrize(("score", "expected_count"), [(0.9, 1), (0.90002, 1), (0.91, 2)])
def test_reordered_actions_with_equal_scores_up_to_rounding_are_identical(score, expected_count):
    record = make_query_record("a", [[0.5, 0.9], [0.5, score]], settings={"batch": 2})
    runs = [replace(run, actions=[ids]) for run, ids in zip(record.runs, ([3, 4], [4, 3]))]
    (result,) = compare_agents("t", [replace(record, runs=tuple(runs))]).agent_results
    assert result.score.unit_count == expected_count


def test_constant_difference_between_distinct_runs_has_no_interval():
    scores = {"random": 0.5, "a": 1.0}
    row = get_row([make_query_record(agent, [[score]] * 10) for agent, score in scores.items()])
    assert (row["difference"], row.get("95% interval"), row.get("p")) == ("+0.500", None, None)
    assert row["verdict"].startswith("no verdict")


@pytest.mark.parametrize(
    ("budget", "batch", "expected_steps"),
    [(100, 10, "10, 20, ..., 100"), (200, 50, "50,100,150,200")],
)
def test_batched_run_is_reported_over_its_whole_budget(budget, batch, expected_steps):
    record = make_query_record("a", [np.arange(1, budget + 1) / budget], settings={"batch": batch})
    row = get_row([record])
    assert (row["steps"], row["last"]) == (f"1-{budget}", "1.000")
    assert float(row["mean"]) == pytest.approx((1 + batch / budget) / 2)
    assert describe_score(compare_agents("t", [record])).endswith(f"steps {expected_steps}")


@given(RNG_SEEDS, st.integers(1, 120), st.integers(1, 50))
def test_mean_covers_every_step_that_reveals_labels(rng_seed, budget, batch):
    curves = np.random.default_rng(rng_seed).random((2, budget))
    comparison = compare_agents("t", [make_query_record("a", curves, settings={"batch": batch})])
    values = compute_row_values(comparison.agent_results[0], comparison)
    steps = [step for step in range(1, budget + 1) if step % batch == 0 or step == budget]
    expected = np.mean([curves[:, step - 1] for step in steps])
    assert (values["steps"], values["last"]) == (budget, pytest.approx(curves[:, -1].mean()))
    assert (values["mean"], values["auc"]) == pytest.approx((expected, expected))


@given(RNG_SEEDS, st.integers(2, 6))
def test_intervals_lie_within_the_range_of_the_metric(rng_seed, seed_count):
    rng = np.random.default_rng(rng_seed)
    comparisons = [
        compare_agents(task, [make_random_record(agent, rng, seed_count, task) for agent in "ab"])
        for task in "tu"
    ]
    summary = Summary("both", comparisons)
    for other_agent, minimum in (("b", -1), (None, 0)):
        gains = [Summary("", [item]).estimate_difference("a", other_agent) for item in comparisons]
        overall = summary.estimate_difference("a", other_agent)
        for estimate in (*gains, overall, estimate_across_sources(gains, "xy")):
            assert minimum <= estimate.interval[0] < estimate.mean < estimate.interval[1] <= 1


def test_interval_from_three_seeds_is_clipped():
    curves = {"random": [[0.5]] * 3, "a": [[0.5], [0.501], [0.9]]}
    records = [make_query_record(agent, values) for agent, values in curves.items()]
    assert get_row(records)["95% interval"] == "-1.000 to +1.000"


def test_net_score_interval_can_be_negative_down_to_the_cost_of_the_budget():
    record = make_fixation_record("a", ["0000", "0", "1"], budget=4, cost=0.1)
    (result,) = compare_agents("t", [record]).agent_results
    assert result.score.interval == pytest.approx((-0.4, 1))


def test_paper_cell_shows_the_bounds_of_a_clipped_interval():
    estimate = Estimate.from_samples(np.arange(2), np.array([0.96, 0.98]), bounds=(0, 1))
    assert format_plus_minus(estimate) == "0.970 [0.843, 1.000]"  # Student's 12.706 times 0.01


def test_gap_fraction_is_unbounded_if_the_gap_could_be_zero(working_directory, capsys):
    curves = {"random": [[0.5]] * 3, "manual": [[0.5], [0.7], [0.9]], "a": [[0.7], [0.5], [0.6]]}
    print_report(compare_by_task([make_query_record(*item) for item in curves.items()]))
    assert " a 50% (unbounded)" in capsys.readouterr().out
