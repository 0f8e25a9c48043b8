"""The accessors of the observation layout."""

import pytest

from alenv import QueryTask
from alenv.query.observation import (
    PENDING,
    can_fit_learner,
    count_revealed,
    get_pending_actions,
    get_pick_labels,
    get_picks,
    get_revealed,
)
from tests.fixtures.tasks import make_query_arrays
from tests.query.helpers import make_query_env

ACTIONS = [7, 0, 5, 3, 9]


@pytest.mark.parametrize(("pick_count", "revealed_count"), [(0, 0), (1, 0), (2, 2), (3, 2), (5, 5)])
def test_accessors_separate_revealed_and_pending_picks(pick_count, revealed_count):
    arrays = make_query_arrays()
    labels = arrays[1]
    labels[7], labels[0], labels[5, 0] = -1, 0, 1  # ignored, negative, and the first positive
    env = make_query_env(QueryTask.from_arrays(*arrays), budget=5, batch=2)
    observation, _ = env.reset(seed=0)
    for action in ACTIONS[:pick_count]:
        observation, *_ = env.step(action)
    expected_labels = labels[ACTIONS[:revealed_count]].tolist()
    pending_rows = [[PENDING] * labels.shape[1]] * (pick_count - revealed_count)
    revealed_actions, revealed_labels = get_revealed(observation)
    assert get_picks(observation).tolist() == ACTIONS[:pick_count]
    assert get_pending_actions(observation).tolist() == ACTIONS[revealed_count:pick_count]
    assert count_revealed(observation) == revealed_count
    assert revealed_actions.tolist() == ACTIONS[:revealed_count]
    assert revealed_labels.tolist() == expected_labels
    assert get_pick_labels(observation).tolist() == expected_labels + pending_rows
    assert can_fit_learner(observation) is (revealed_count == 5)
