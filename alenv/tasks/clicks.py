"""Estimates the clicks that an annotator needs to outline the classes in a region.

The three kinds of click are those of Cai, Xu, Liew and Foo, "Revisiting superpixels for active
learning in semantic segmentation with realistic annotation costs", CVPR 2021. The polygons are
recovered from the label raster. benchmarks/clicks.py calibrates `VERTEX_FACTOR` on real polygons.
"""

from typing import NamedTuple

import numpy as np
from contourpy import contour_generator
from scipy import ndimage

from alenv.errors import AlenvError
from alenv.labels import IGNORE

Box = tuple[int, int, int, int]  # left, top, right and bottom in pixels; the last two are exclusive

# Region records depend on the four constants below: a change needs a new environment version.
# Annotators place more vertices than the simplified polygon has. A smaller tolerance would match
# their count too, but by charging for the pixel steps of straight boundaries.
VERTEX_FACTOR = 2.7
_TOLERANCE = 1.0  # pixels by which a simplified polygon may deviate from its boundary
# Smaller components and shorter boundaries are rasterization noise, which nobody draws.
_MIN_COMPONENT_AREA = 4  # pixels
_MIN_BOUNDARY_POINT_COUNT = 8
_EIGHT_CONNECTIVITY = np.ones((3, 3), bool)


class ClickCounts(NamedTuple):
    """The clicks for one region, by kind.

    Attributes:
        vertices: The vertices of the simplified polygons inside the region. A boundary between
            two classes is counted once.
        crossings: The points where a boundary between classes meets the region's edge.
        components: The connected components, each of which takes one click to assign its class.
    """

    vertices: int
    crossings: int
    components: int

    def compute_total(self, vertex_factor: float = VERTEX_FACTOR) -> int:
        """Return the number of clicks, at least 1, with `vertex_factor` for each vertex."""
        return max(1, round(vertex_factor * self.vertices) + self.crossings + self.components)


def count_clicks(pixel_labels: np.ndarray, box: Box | None = None) -> int:
    """Return the number of clicks that label a region, which is at least 1.

    Args:
        pixel_labels: Class indices or `IGNORE`, [height, width].
        box: The region, or None for the whole raster.

    Raises:
        AlenvError: If `box` is not inside the raster, or has a side of fewer than 2 pixels.
    """
    height, width = pixel_labels.shape
    left, top, right, bottom = box or (0, 0, width, height)
    if not (0 <= left < right - 1 < width and 0 <= top < bottom - 1 < height):
        raise AlenvError(
            f"box is {box}; expected (left, top, right, bottom) of at least 2x2 pixels inside the "
            f"{width}x{height} raster."
        )
    return count_clicks_by_kind(pixel_labels[top:bottom, left:right]).compute_total()


def count_clicks_by_kind(pixel_labels: np.ndarray) -> ClickCounts:
    """Count the clicks that outline and name every class in a raster.

    An ignored area must be separated from the classes around it, but is assigned no class.

    Args:
        pixel_labels: Class indices or `IGNORE`, [height, width].
    """
    boundaries: list[np.ndarray] = []
    component_count = 0
    object_ids = pixel_labels.astype(np.int32) - IGNORE + 1  # `find_objects` counts from 1
    for label, bounds in enumerate(ndimage.find_objects(object_ids), IGNORE):
        if bounds is None:
            continue
        padded_bounds = tuple(slice(max(0, side.start - 1), side.stop + 1) for side in bounds)
        mask = pixel_labels[padded_bounds] == label
        boundaries += _find_boundaries(mask)
        if label != IGNORE:
            areas = np.bincount(ndimage.label(mask, _EIGHT_CONNECTIVITY)[0][mask])
            component_count += int((areas >= _MIN_COMPONENT_AREA).sum())
    closed_count = sum(np.array_equal(points[0], points[-1]) for points in boundaries)
    vertex_count = closed_count + _count_interior_vertices(boundaries)
    # Every boundary was traced from both of its sides, and an open one has two ends.
    return ClickCounts(-(-vertex_count // 2), len(boundaries) - closed_count, component_count)


def _find_boundaries(mask: np.ndarray) -> list[np.ndarray]:
    """Return the boundaries of `mask`, each [points, 2]. A closed one repeats its first point."""
    lines = contour_generator(z=mask, line_type="Separate").lines(0.5)
    return [np.asarray(points) for points in lines if len(points) >= _MIN_BOUNDARY_POINT_COUNT]


def _count_interior_vertices(polylines: list[np.ndarray]) -> int:
    """Count the points other than end points that the Douglas-Peucker algorithm retains.

    Each iteration splits every segment of every polyline at its most distant point. Coordinates
    are multiples of 0.5, so the products are exact and the result is the same on every machine.
    """
    if not polylines:
        return 0
    x, y = np.concatenate(polylines).T
    ends = np.cumsum([len(points) for points in polylines])
    is_vertex = np.zeros(len(x), bool)
    is_vertex[0] = is_vertex[ends[:-1]] = is_vertex[ends - 1] = True
    while True:
        vertices, segments = np.flatnonzero(is_vertex), np.cumsum(is_vertex) - 1
        start, end = vertices[segments], vertices[np.minimum(segments + 1, len(vertices) - 1)]
        chord_x, chord_y = x[end] - x[start], y[end] - y[start]
        offset_x, offset_y = x - x[start], y - y[start]
        squared_lengths = chord_x**2 + chord_y**2
        squared_distances = np.divide(
            (chord_x * offset_y - chord_y * offset_x) ** 2,
            squared_lengths,
            out=offset_x**2 + offset_y**2,  # the chord of a closed polyline is a point
            where=squared_lengths > 0,
        )
        maxima = np.maximum.reduceat(squared_distances, vertices)[segments]
        splits = np.flatnonzero((squared_distances == maxima) & (maxima > _TOLERANCE**2))
        if not len(splits):
            return len(vertices) - 2 * len(polylines)
        is_vertex[splits[np.unique(segments[splits], return_index=True)[1]]] = True
