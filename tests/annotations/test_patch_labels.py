"""Reducing pixel labels to patch labels, compared with a loop over patches."""

from collections import Counter

import numpy as np
import pytest

from alenv.annotations.patch_labels import compute_patch_labels, count_patch_pixels
from alenv.labels import IGNORE

PATCH_SIZE = 4


def make_pixel_labels(class_count):
    """Return labels with a varying ignored fraction, and an incomplete last row and column."""
    generator = np.random.default_rng(class_count)
    labels = generator.integers(0, class_count, (34, 43), dtype=np.int8)
    labels[generator.random(labels.shape) < np.linspace(0, 1, 43)] = IGNORE
    return labels


def count_reference_pixels(labels):
    return [
        Counter(labels[top : top + PATCH_SIZE, left : left + PATCH_SIZE].ravel().tolist())
        for top in range(0, 32, PATCH_SIZE)
        for left in range(0, 40, PATCH_SIZE)
    ]


def test_boolean_patch_is_positive_from_exactly_half_coverage():
    mask = np.zeros((16, 32), bool)
    mask[:8], mask[0, 31] = True, False
    labels = compute_patch_labels(mask)
    assert labels.tolist() == [1, 0]
    assert labels.dtype == np.int8


@pytest.mark.parametrize("class_count", [1, 2, 7])
def test_pixel_counts_match_reference(class_count):
    labels = make_pixel_labels(class_count)
    assert count_patch_pixels(labels, class_count, PATCH_SIZE).tolist() == [
        [counts[index] for index in range(class_count)] for counts in count_reference_pixels(labels)
    ]


@pytest.mark.parametrize("class_count", [2, 7])
@pytest.mark.parametrize("has_background", [False, True])
@pytest.mark.parametrize("min_coverage", [0.25, 0.5, 0.75])
def test_patch_labels_match_reference(class_count, has_background, min_coverage):
    labels = make_pixel_labels(class_count)
    foreground_indices = range(1 if has_background else 0, class_count)
    expected_labels = []
    for counts in count_reference_pixels(labels):
        if sum(counts[index] for index in foreground_indices) >= min_coverage * PATCH_SIZE**2:
            expected_labels.append(max(foreground_indices, key=counts.__getitem__))
        elif has_background and counts[IGNORE] < PATCH_SIZE**2 / 2:
            expected_labels.append(0)
        else:
            expected_labels.append(IGNORE)
    actual = compute_patch_labels(
        labels, labels == IGNORE, min_coverage, PATCH_SIZE, has_background
    )
    assert actual.tolist() == expected_labels
