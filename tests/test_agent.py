"""Action selection under a mask."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from alenv import masked_argmax, random_legal


def test_masked_argmax_breaks_ties_by_seed():
    def select_action(seed):
        scores, mask = np.array([9, 1, 1, np.nan, 1]), np.array([0, 1, 1, 1, 1])
        return masked_argmax(scores, mask, np.random.default_rng(seed))

    assert {select_action(seed) for seed in range(40)} == {1, 2, 4}
    assert len({select_action(7) for _ in range(10)}) == 1


@given(st.lists(st.booleans(), min_size=1).filter(any), st.integers(0, 100))
def test_random_legal_equals_a_uniform_draw_from_the_legal_actions(mask, seed):
    legal_actions = np.flatnonzero(mask)
    expected = legal_actions[np.random.default_rng(seed).integers(len(legal_actions))]
    assert random_legal(mask, np.random.default_rng(seed)) == expected
