"""Tests of the text for intervals and significance."""

import numpy as np

from alenv.reporting.comparison import compare_agents
from alenv.reporting.formatting import describe_significance, format_interval, format_ranges
from alenv.reporting.statistics import IntervalEstimate
from tests.fixtures.records import make_query_record


def test_verdict_for_each_outcome():
    baseline, noise = np.random.default_rng(0).uniform(0.4, 0.6, (2, 20, 1))
    curves = {"random": baseline, "higher": noise + 0.2, "lower": noise - 0.2}
    curves |= {"similar": noise + 0.01, "three_seeds": noise[:3] + 0.3}
    records = [make_query_record(agent, values) for agent, values in curves.items()]
    comparison = compare_agents("t", [*records, make_query_record("unpaired", [[0.5]], seeds=[99])])
    verdicts = {
        result.label: describe_significance(result, comparison).partition(":")[0]
        for result in comparison.agent_results
    }
    assert verdicts == {
        "random": "the baseline",
        "higher": "better than random",
        "lower": "worse than random",
        "similar": "may be noise",
        "three_seeds": "too few seeds to tell",
        "unpaired": "no seeds in common with random",
    }


def test_verdict_is_consistent_with_interval():
    noise = np.tile([[-0.1], [0.1]], (10, 1))
    records = [make_query_record(f"a{index}", 0.5 + noise + index / 200) for index in range(20)]
    comparison = compare_agents("t", [make_query_record("random", np.full((20, 1), 0.5)), *records])
    results = [result for result in comparison.agent_results if result.difference]
    is_positive = np.array([result.difference.interval[0] > 0 for result in results])
    fails_correction = is_positive & [result.p_value >= 0.05 for result in results]
    verdicts = [describe_significance(result, comparison) for result in results]
    assert fails_correction.any()
    assert [verdict.startswith("better") for verdict in verdicts] == is_positive.tolist()
    assert ["20 agents" in verdict for verdict in verdicts] == fails_correction.tolist()


def test_interval_bound_near_zero_keeps_its_sign():
    assert format_interval(IntervalEstimate(0.001, (0.00004, 0.003))) == "+0.00004 to +0.003"
    estimate = IntervalEstimate(0.02, (-0.003, 0.05))
    assert format_interval(estimate, as_percentage=True) == "-0.3% to 5%"


def test_consecutive_integers_are_merged_into_ranges():
    assert format_ranges([20, 2, 0, 1, 5, 6]) == "0-2,5-6,20"
