"""Rasterizing a frame's annotations, in any format, to pixel labels and patch labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.classes import BACKGROUND_NAMES, NO_CLASS, ClassTable
from alenv.annotations.model import Annotation, create_empty_raster
from alenv.annotations.patch_labels import (
    DEFAULT_MIN_COVERAGE,
    compute_patch_coverage,
    compute_patch_labels,
)
from alenv.media.images import PATCH_SIZE, Geometry, Size

_MAX_SUPERSAMPLING_FACTOR = 8
_MIN_REPORTED_AREA = 1 / 8  # in patches; smaller components are treated as noise


@dataclass(frozen=True, eq=False)
class LabelRaster:
    """The pixel labels of one frame.

    Attributes:
        labels: Class indices or `IGNORE`, of shape [height, width].
        ignore_mask: Boolean mask of the ignored classes, of shape [height, width]. It includes the
            pixels where one overlaps a foreground class, which takes precedence in `labels`.
    """

    labels: np.ndarray
    ignore_mask: np.ndarray


class PatchLabelResult(NamedTuple):
    """The patch labels of one frame, and whether they omit thin objects.

    Attributes:
        labels: Class indices or `IGNORE`, of shape [patches].
        required_coverage: The `min_coverage` at which every object would label a patch, or None if
            every object already does.
    """

    labels: np.ndarray
    required_coverage: float | None


def rasterize_annotations(
    annotations: Sequence[Annotation],
    mappings: Sequence[ClassMapping],
    geometry: Geometry,
    size: Size,
) -> list[LabelRaster]:
    """Rasterize the annotations of one frame to class indices.

    Where annotations assign different classes to a pixel, the highest class index wins, so the
    result does not depend on the order of the files.

    Args:
        annotations: The frame's annotations, in any formats.
        mappings: The class mappings to apply independently. Each file is decoded once.
        geometry: The frame's upright size and EXIF orientation.
        size: The output width and height.

    Returns:
        One raster for each mapping.

    Raises:
        AlenvError: If an annotation is invalid, or its aspect ratio differs from the frame's.
    """
    class_tables: list[ClassTable] = []
    for mapping in mappings:
        *class_keys, ignore_keys = mapping.key_sets
        if (default_index := mapping.default_index) is not None:
            class_keys[default_index] -= BACKGROUND_NAMES  # never wins over another file's class
        class_tables += [class_keys, [ignore_keys]]
    if annotations:
        rasters = annotations[0].rasterize_classes(class_tables, geometry, size)
    else:
        rasters = [create_empty_raster(len(table), size) for table in class_tables]
    for annotation in annotations[1:]:
        other_rasters = annotation.rasterize_classes(class_tables, geometry, size)
        rasters = [np.maximum(*pair) for pair in zip(rasters, other_rasters)]
    return [
        _create_label_raster(class_indices, ignore_indices != NO_CLASS, mapping)
        for mapping, class_indices, ignore_indices in zip(mappings, rasters[::2], rasters[1::2])
    ]


def rasterize_patch_labels(
    annotations: Sequence[Annotation],
    mappings: Sequence[ClassMapping],
    geometry: Geometry,
    size: Size,
) -> np.ndarray:
    """Compute the patch labels of one frame. The arguments are those of `rasterize_annotations`.

    Returns:
        Class indices or `IGNORE`, of shape [mappings, patches].
    """
    rasters, patch_size = _rasterize_supersampled(annotations, mappings, geometry, size)
    return np.array(
        [
            _reduce_to_patches(raster, mapping, patch_size)
            for raster, mapping in zip(rasters, mappings)
        ]
    )


def rasterize_with_coverage_check(
    annotations: Sequence[Annotation], mapping: ClassMapping, geometry: Geometry, size: Size
) -> PatchLabelResult:
    """Compute the patch labels of one frame, and detect objects that are too thin to label a patch.

    Args:
        annotations: The frame's annotations.
        mapping: The class mapping.
        geometry: The frame's upright size and EXIF orientation.
        size: The working width and height, which determine the patch grid.
    """
    [raster], patch_size = _rasterize_supersampled(annotations, [mapping], geometry, size)
    labels = _reduce_to_patches(raster, mapping, patch_size)
    if not mapping.has_background:  # a patch has its dominant class, whatever the coverage
        return PatchLabelResult(labels, None)
    foreground_keys = mapping.foreground_keys
    source_classes = (keys for annotation in annotations for keys in annotation.classes)
    if all(foreground_keys.isdisjoint(source_class) for source_class in source_classes):
        return PatchLabelResult(labels, None)
    foreground_mask = raster.labels >= mapping.first_foreground_index
    coverages, areas = _measure_components(foreground_mask, patch_size)
    if not (labels >= mapping.first_foreground_index).any():
        return PatchLabelResult(labels, float(coverages.max(initial=0)))
    too_low = coverages[(coverages < mapping.min_coverage) & (areas >= _MIN_REPORTED_AREA)]
    return PatchLabelResult(labels, float(too_low.min()) if len(too_low) else None)


def _create_label_raster(
    class_indices: np.ndarray, ignore_mask: np.ndarray, mapping: ClassMapping
) -> LabelRaster:
    """Label the unselected pixels: with the default class if there is one and they are not ignored.

    `class_indices` is modified in place, because allocation dominates the time for large rasters.
    """
    default_index = mapping.default_index
    if default_index is not None:  # otherwise the labels are final, since NO_CLASS equals IGNORE
        is_default = class_indices == NO_CLASS
        if mapping.ignore_keys:
            is_default[ignore_mask] = False
        np.copyto(class_indices, default_index, where=is_default)
    return LabelRaster(class_indices, ignore_mask)


def _rasterize_supersampled(
    annotations: Sequence[Annotation],
    mappings: Sequence[ClassMapping],
    geometry: Geometry,
    size: Size,
) -> tuple[list[LabelRaster], int]:
    """Return a raster for each mapping, and the side of a patch in its pixels.

    If a `min_coverage` is below 0.5, the rasters keep the frame's own resolution, because a wire
    can fall between two pixels at the working size.
    """
    factor = 1
    if any(mapping.min_coverage < DEFAULT_MIN_COVERAGE for mapping in mappings):
        factor = min(_MAX_SUPERSAMPLING_FACTOR, -(-max(geometry.size) // max(size)))
    raster_size = size[0] * factor, size[1] * factor
    return rasterize_annotations(annotations, mappings, geometry, raster_size), PATCH_SIZE * factor


def _reduce_to_patches(raster: LabelRaster, mapping: ClassMapping, patch_size: int) -> np.ndarray:
    ignore_mask = raster.ignore_mask if mapping.ignore_keys else None
    return compute_patch_labels(
        raster.labels, ignore_mask, mapping.min_coverage, patch_size, mapping.has_background
    )


def _measure_components(mask: np.ndarray, patch_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each connected component's highest patch coverage, and its area in patches."""
    coverage = compute_patch_coverage(mask, patch_size)
    mask = mask[: coverage.shape[0] * patch_size, : coverage.shape[1] * patch_size]
    component_ids, component_count = ndimage.label(mask, np.ones((3, 3)))
    rows, columns = np.nonzero(mask)
    component_indices = component_ids[rows, columns] - 1
    max_coverages = np.zeros(component_count)
    pixel_coverages = coverage[rows // patch_size, columns // patch_size]
    np.maximum.at(max_coverages, component_indices, pixel_coverages)
    return max_coverages, np.bincount(component_indices, minlength=component_count) / patch_size**2
