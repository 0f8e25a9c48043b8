"""`EnvSettings`: its stored form, its scored steps and the x values of curves."""

from dataclasses import asdict

import numpy as np
import pytest

from alenv.envs.settings import EnvSettings


def test_fields_have_the_names_order_and_defaults_of_stored_records():
    expected = {"budget": 20, "batch": 1, "reach": None, "examples": 0, "cost": None}
    expected |= {"region": "patch", "labelling_cost": "regions"}
    expected |= {"label_noise": 0.0, "initial_region_count": 0}
    assert list(asdict(EnvSettings(20)).items()) == list(expected.items())


def test_changes_contain_the_budget_and_non_default_values():
    assert EnvSettings(4, batch=1, cost=0.0).changes == {"budget": 4, "cost": 0.0}


@pytest.mark.parametrize(
    ("budget", "batch", "last_step", "expected"),
    [(3, 1, None, [1, 2, 3]), (7, 3, None, [3, 6, 7]), (7, 3, 6, [3, 6]), (50, 25, 20, [25])],
)
def test_scored_steps_are_the_steps_that_reveal_labels(budget, batch, last_step, expected):
    assert EnvSettings(budget, batch).get_scored_steps(last_step).tolist() == expected


def test_curve_x_is_the_step_or_the_mean_truncated_episode_length():
    assert EnvSettings(5, batch=2).compute_curve_x(np.array([5, 5])).tolist() == [2, 4, 5]
    assert EnvSettings(3, cost=0.1).compute_curve_x(np.array([1, 3])).tolist() == [1, 1.5, 2]


def test_click_grid_has_40_costs_and_does_not_depend_on_the_batch():
    settings = EnvSettings(800, batch=7, labelling_cost="clicks")
    assert settings.get_scored_steps().tolist() == list(range(20, 801, 20))
    assert EnvSettings(3, labelling_cost="clicks").get_scored_steps().tolist() == [1, 2, 3]


def test_curve_has_the_score_of_the_last_step_within_each_cost():
    settings = EnvSettings(7, labelling_cost="clicks")
    curve = settings.expand_curve([0, 2, 5, 5], [0.1, 0.2, 0.3, 0.4])
    assert curve.tolist() == [0.1, 0.2, 0.2, 0.2, 0.4, 0.4, 0.4]
