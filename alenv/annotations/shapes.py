"""Geometric regions, in pixel coordinates of the canvas that they were drawn on."""

import base64
import io
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image, ImageDraw

from alenv.media.images import Size

_LINE_WIDTH = 10  # pixels; the width of lines and points in LabelMe's own masks
_ELLIPSE_VERTEX_COUNT = 72
_MAX_COORDINATE = 1e6


class Region(Protocol):
    """A set of pixels.

    Implementations are NamedTuples of numbers and strings. An annotation's digest hashes their
    fields in order, so reordering the fields changes fingerprints.
    """

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Rasterize the region.

        Args:
            canvas_size: The width and height of the image that the region was drawn on.
            size: The output width and height, to which the canvas is resized.

        Returns:
            Boolean mask of shape [height, width].

        Raises:
            ValueError: If the region's encoding is invalid.
        """


class Box(NamedTuple):
    """An axis-aligned box, defined by its center and size."""

    x: float
    y: float
    width: float
    height: float

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Return the mask of the pixels whose centers are inside the box."""
        x_centers, y_centers = (
            (np.arange(pixel_count) + 0.5) / pixel_count * canvas_side
            for pixel_count, canvas_side in zip(size, canvas_size)
        )
        row_mask = abs(y_centers - self.y) <= self.height / 2
        column_mask = abs(x_centers - self.x) <= self.width / 2
        return np.outer(row_mask, column_mask)


class Polygon(NamedTuple):
    """A filled polygon."""

    coordinates: list[float]  # x, y, x, y, ...

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Return the mask of the polygon's interior and boundary."""
        image = Image.new("1", canvas_size)
        ImageDraw.Draw(image).polygon(self.coordinates, fill=1)
        return _resize_mask(image, size)


class RotatedBox(NamedTuple):
    """A rotated box. Unlike a polygon it only bounds its object, so it occludes nothing."""

    coordinates: list[float]  # x, y of the four corners

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Return the mask of the box's interior and boundary."""
        return Polygon(self.coordinates).rasterize_mask(canvas_size, size)


class Polyline(NamedTuple):
    """A polyline. With one point it is a disk, and with no point it is empty."""

    coordinates: list[float]  # x, y, x, y, ...

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Return the mask of the polyline, 10 canvas pixels wide."""
        image = Image.new("1", canvas_size)
        if len(self.coordinates) == 2:
            ImageDraw.Draw(image).circle(self.coordinates, _LINE_WIDTH / 2, fill=1)
        elif self.coordinates:
            ImageDraw.Draw(image).line(self.coordinates, fill=1, width=_LINE_WIDTH)
        return _resize_mask(image, size)


EMPTY_REGION = Polyline([])  # of a shape that labels no pixel, such as a tag


class EmbeddedMask(NamedTuple):
    """A mask stored as a PNG, with the canvas coordinates of its top left corner."""

    base64_png: str
    left: int
    top: int

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Return the mask of the pixels that are not black."""
        with Image.open(io.BytesIO(base64.b64decode(self.base64_png))) as image:
            bitmap = np.asarray(image.convert("L")) > 0
        return rasterize_bitmap(bitmap, (self.left, self.top), canvas_size, size)


def create_box(
    coordinates: Any, degrees: float = 0, pivot: Sequence[float] | None = None
) -> Region:
    """Create the bounding box of some points.

    Args:
        coordinates: Pairs, or a flat list, of numbers or numeric strings.
        degrees: The clockwise rotation of the box.
        pivot: The center of rotation. Defaults to the center of the box.
    """
    points = _parse_points(coordinates)
    lower, upper = points.min(axis=0), points.max(axis=0)
    center = (lower + upper) / 2
    if not degrees:
        return Box(*center.tolist(), *(upper - lower).tolist())
    vertices = np.array([lower, (upper[0], lower[1]), upper, (lower[0], upper[1])])
    return create_rotated_box(
        _rotate_points(vertices, degrees, center if pivot is None else np.array(pivot))
    )


def create_rotated_box(corners: Any) -> Region:
    """Create a rotated box from pairs, or a flat list, of the coordinates of its corners."""
    return RotatedBox(_parse_points(corners).ravel().tolist())


def create_ellipse(center: Any, radii: Any, degrees: float = 0) -> Region:
    """Approximate an ellipse by a polygon.

    Args:
        center: The x and y coordinates of the center.
        radii: The radii along x and y, before rotation.
        degrees: The clockwise rotation about the center.
    """
    center_point = _parse_points(center)[0]
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTEX_COUNT, endpoint=False)
    unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
    vertices = center_point + _parse_points(radii) * unit_circle
    return create_polygon(_rotate_points(vertices, degrees, center_point))


def create_polygon(coordinates: Any) -> Region:
    """Create a polygon from pairs or a flat list; a polyline if there are under three points."""
    points = _parse_points(coordinates)
    return Polygon(points.ravel().tolist()) if len(points) > 2 else create_polyline(points)


def create_polyline(coordinates: Any) -> Region:
    """Create a polyline from pairs or a flat list of coordinates."""
    return Polyline(_parse_points(coordinates).ravel().tolist())


def create_points(coordinates: Any) -> list[Region]:
    """Create one disk for each point in pairs or a flat list of coordinates."""
    return [create_polyline(point) for point in _parse_points(coordinates)]


def rasterize_bitmap(
    bitmap: np.ndarray, offset: tuple[int, int], canvas_size: Size, size: Size
) -> np.ndarray:
    """Paste a bitmap onto an empty canvas, and resize the canvas.

    Args:
        bitmap: Boolean mask of shape [rows, columns].
        offset: The canvas x and y coordinates of the bitmap's top left corner.
        canvas_size: The width and height of the canvas.
        size: The output width and height.

    Returns:
        Boolean mask of shape [height, width].
    """
    image = Image.new("1", canvas_size)
    image.paste(Image.fromarray(bitmap), offset)
    return _resize_mask(image, size)


def decode_run_lengths(run_lengths: Sequence[int], row_count: int, column_count: int) -> np.ndarray:
    """Decode a run-length encoded mask.

    Args:
        run_lengths: The lengths of alternating False and True runs, in row-major order.
        row_count: The height of the mask.
        column_count: The width of the mask.

    Returns:
        Boolean mask of shape [row_count, column_count].

    Raises:
        ValueError: If `run_lengths` does not sum to the number of pixels.
    """
    if sum(run_lengths) != row_count * column_count:
        raise ValueError(
            f"run lengths sum to {sum(run_lengths)}, expected {row_count * column_count}"
        )
    run_values = np.arange(len(run_lengths)) % 2 == 1
    return np.repeat(run_values, run_lengths).reshape(row_count, column_count)


def _parse_points(coordinates: Any) -> np.ndarray:
    """Convert pairs, or a flat list, of numbers or numeric strings to shape [points, 2]."""
    points = np.array(coordinates, float)
    if points.size % 2 or not (abs(points) < _MAX_COORDINATE).all():
        raise ValueError(
            f"coordinates are {points.ravel()[:8].tolist()}, expected x, y pairs below "
            f"{_MAX_COORDINATE:,.0f}"
        )
    return points.reshape(-1, 2)


def _rotate_points(points: np.ndarray, degrees: float, pivot: np.ndarray) -> np.ndarray:
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rotated = pivot + (points - pivot) @ np.array([[cosine, sine], [-sine, cosine]])
    return rotated.round(6)  # rounding makes the digest independent of the platform


def _resize_mask(image: Image.Image, size: Size) -> np.ndarray:
    """Resize like a mask image, so that shapes and a tool's own masks give identical labels."""
    return np.asarray(image.resize(size, Image.Resampling.NEAREST).convert("L")) > 0
