"""Imputation of unrevealed cells from donor scenes."""

import numpy as np
import pytest

from alenv.fixation.imputation import ConditionalImputer


def test_imputed_cell_follows_the_within_class_regression():
    labels, first_cell = np.arange(4000) % 2, np.random.default_rng(0).normal(size=4000)
    second_cell = 2 * first_cell + 50 * labels
    scenes = np.stack([first_cell, second_cell], axis=1)[..., None].astype(np.float32)
    imputer = ConditionalImputer(scenes, labels)
    imputed = imputer.fill_unrevealed_cells((0,), np.float32([[1.5]]), np.array([0, 1]))
    assert imputed[:, 1, 0] == pytest.approx([3, 53], abs=0.25)
