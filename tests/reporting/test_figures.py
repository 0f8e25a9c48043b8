"""Tests of the learning-curve figure."""

from pathlib import Path

from alenv.reporting.comparison import compare_agents
from alenv.reporting.figures import save_curves
from tests.fixtures.records import make_fixation_record


def test_curve_with_cost_ends_at_mean_episode_length(saved_figures):
    records = [
        make_fixation_record("a", ["1", "01", "0", "0001"]),
        make_fixation_record("random", ["0011"] * 4),
    ]
    save_curves([compare_agents("t", records)], [Path("curves.png")])
    (axes,) = saved_figures[0].axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("mean cells seen", "accuracy")
    end_points = [line.get_xydata().tolist() for line in axes.lines if line.get_marker() == "o"]
    assert end_points == [[[4, 1]], [[2, 0.75]]]
