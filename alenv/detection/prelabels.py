"""Export of a detector's outlines as COCO polygons, for correction in a labelling tool."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from contourpy import contour_generator

from alenv.annotations.formats.coco import PRELABELS_DESCRIPTION
from alenv.media.images import Size

_MIN_POLYGON_AREA = 9  # square pixels; a smaller polygon is hard to select in a labelling tool
_CATEGORY_ID = 1


def build_coco_prelabels(
    frames: Sequence[tuple[str, Size, np.ndarray]], threshold: float, category_name: str
) -> dict[str, Any]:
    """Build a COCO document with one polygon for each region above a threshold.

    Args:
        frames: For each frame, its file name, its (width, height) and its [rows, columns]
            probabilities.
        threshold: The probability at which regions are outlined.
        category_name: The name of the only category.

    Returns:
        The JSON-serializable document. Its description marks it as pre-labels, so that alenv
        never reads it as annotations.
    """
    images, annotations = [], list[dict[str, Any]]()
    for image_id, (file_name, size, probabilities) in enumerate(frames, 1):
        images.append({"id": image_id, "file_name": file_name, "width": size[0], "height": size[1]})
        for points in _iter_outlines(probabilities, threshold, size):
            top_left = points.min(axis=0)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": _CATEGORY_ID,
                    "segmentation": [points.round(1).ravel().tolist()],
                    "bbox": np.r_[top_left, points.max(axis=0) - top_left].round(1).tolist(),
                    "area": round(_compute_polygon_area(points), 1),
                    "iscrowd": 0,
                }
            )
    return {
        "info": {"description": PRELABELS_DESCRIPTION},
        "licenses": [],
        "categories": [{"id": _CATEGORY_ID, "name": category_name, "supercategory": ""}],
        "images": images,
        "annotations": annotations,
    }


def _iter_outlines(probabilities: np.ndarray, threshold: float, size: Size) -> Iterator[np.ndarray]:
    """Yield the outer boundary of each region above `threshold`: [points, 2] pixel (x, y).

    Probabilities are located at the patch centers, and are interpolated between them.
    """
    row_count, column_count = probabilities.shape
    x, y = (
        np.r_[0, (np.arange(count) + 0.5) * length / count, length]
        for count, length in zip((column_count, row_count), size)
    )
    contours = contour_generator(x, y, np.pad(probabilities, 1, "edge"), fill_type="OuterOffset")
    regions: Any = contours.filled(threshold, np.inf)
    for points, offsets in zip(*regions):
        # The holes follow the outer boundary, whose last point repeats its first.
        outer_boundary = points[: offsets[1] - 1]
        if _compute_polygon_area(outer_boundary) >= _MIN_POLYGON_AREA:
            yield outer_boundary


def _compute_polygon_area(points: np.ndarray) -> float:
    x, y = points.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)
