"""The click model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from alenv.errors import AlenvError
from alenv.labels import IGNORE
from alenv.tasks import clicks
from alenv.tasks.clicks import count_clicks, count_clicks_by_kind

ROWS, COLUMNS = np.mgrid[:64, :96]
SQUARE = ((abs(ROWS - 30) < 12) & (abs(COLUMNS - 40) < 12)).astype(np.int8)


def make_blobs(seed, class_count=4):
    noise = np.random.default_rng(seed).normal(size=(class_count, 48, 64))
    return ndimage.gaussian_filter(noise, (0, 4, 4)).argmax(axis=0)


def count_vertices_recursively(points):
    """The textbook Douglas-Peucker algorithm, without the end points."""
    (chord_x, chord_y), (x, y) = points[-1] - points[0], (points - points[0]).T
    length = np.hypot(chord_x, chord_y)
    distances = abs(chord_x * y - chord_y * x) / length if length else np.sqrt(x**2 + y**2)
    split = distances.argmax()
    if distances[split] <= 1:
        return 0
    return 1 + sum(map(count_vertices_recursively, (points[: split + 1], points[split:])))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.full((64, 96), 3), (0, 0, 1)),
        (np.full((64, 96), IGNORE), (0, 0, 0)),
        (SQUARE, (4, 0, 2)),
        (SQUARE - 1, (4, 0, 1)),  # on an ignored background
        (ROWS > 10 + 0.37 * COLUMNS, (0, 2, 2)),  # the pixel steps of a line are free
        ((ROWS > 20) & (COLUMNS > 20), (1, 2, 2)),
        (np.where(ROWS > 30, 2, COLUMNS > 40), (1, 3, 3)),  # a junction of three classes
        (COLUMNS // 32 % 2, (0, 4, 3)),
        ((ROWS == 9) & (COLUMNS == 9), (0, 0, 1)),  # a single pixel is noise
    ],
)
def test_counts_of_simple_shapes(labels, expected):
    assert count_clicks_by_kind(labels) == expected


def test_box_selects_a_region_that_costs_at_least_one_click():
    assert count_clicks(SQUARE) == round(4 * clicks.VERTEX_FACTOR) + 2
    assert count_clicks(SQUARE, (0, 25, 40, 35)) == 4  # one straight edge between two components
    assert count_clicks(SQUARE - 1, (60, 0, 96, 64)) == 1


@pytest.mark.parametrize("box", [(0, 0, 97, 64), (-1, 0, 9, 9), (5, 5, 5, 9), (0, 0, 64, 96)])
def test_box_outside_the_raster_is_rejected(box):
    with pytest.raises(AlenvError, match="box"):
        count_clicks(SQUARE, box)


@given(st.integers(0, 10**6))
def test_vertices_match_the_recursive_algorithm(seed):
    boundaries = clicks._find_boundaries(make_blobs(seed) == 0)
    expected = sum(map(count_vertices_recursively, boundaries))
    assert clicks._count_interior_vertices(boundaries) == expected


@given(st.integers(0, 10**6))
def test_cost_is_independent_of_the_class_numbers(seed):
    labels = make_blobs(seed)
    assert count_clicks(np.int8([127, 0, 9, 3])[labels]) == count_clicks(labels)


def test_costs_that_records_depend_on_are_unchanged():
    waves = np.digitize(ROWS + 9 * np.sin(COLUMNS / 7), [20, 45]) + 2 * SQUARE
    assert [count_clicks(waves), count_clicks(waves, (16, 16, 80, 48))] == [84, 60]
