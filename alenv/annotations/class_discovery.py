"""Finding the classes that `--classes all` selects."""

from collections.abc import Sequence, Set
from dataclasses import replace

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.classes import (
    BACKGROUND_NAME,
    BACKGROUND_NAMES,
    ClassKey,
    SourceClass,
    collect_colors,
    collect_numbers,
    format_class_keys,
    get_primary_key,
    get_spelling,
)
from alenv.annotations.formats.mask_images import (
    COLOR_FORMAT,
    PALETTE_FORMAT,
    has_only_binary_masks,
    is_binary_foreground,
)
from alenv.annotations.model import Annotation, collect_classes
from alenv.errors import AlenvError
from alenv.labels import LabelSchema

_MAX_CLASS_COUNT = 256
_VOID_NAME, _VOID_INDEX = "__ignore__", 255  # the conventions of LabelMe and of Pascal VOC


def discover_classes(
    annotations: Sequence[Annotation], mapping: ClassMapping, ignore_keys: Set[ClassKey]
) -> ClassMapping:
    """Return `mapping` with one class for each class that occurs, except ignored and void classes.

    The background is first, if the annotations name one or consist of shapes. The other classes
    are ordered by number, then by name.

    Args:
        annotations: All annotations, with their classes loaded.
        mapping: A mapping for which `selects_all` is True.
        ignore_keys: Its resolved ignore keys.

    Raises:
        AlenvError: If there is no class, or more than 256.
    """
    masks = [annotation for annotation in annotations if annotation.is_raster]
    found_classes = collect_classes(annotations)
    is_binary = has_only_binary_masks(masks)
    has_void_index = not is_binary and _has_class_indices(collect_classes(masks))
    primary_keys = {
        get_primary_key(keys) for keys in found_classes if keys and not keys & ignore_keys
    }
    void_keys = frozenset(primary_keys & {_VOID_NAME, *[_VOID_INDEX] * has_void_index})
    skipped_keys = BACKGROUND_NAMES | ignore_keys | void_keys
    binary_keys = frozenset(
        get_primary_key(keys) for keys in collect_classes(masks) if is_binary_foreground(keys)
    )
    class_keys: dict[frozenset[ClassKey], None] = {}
    for source_class in sorted(
        filter(None, found_classes - _find_rgb_copies(masks)), key=_get_sort_key
    ):
        key = get_primary_key(source_class)
        if not source_class & skipped_keys:
            class_keys[binary_keys if is_binary and key in binary_keys else frozenset([key])] = None
    class_names = [get_spelling(get_primary_key(keys)) for keys in class_keys]
    has_background = ignore_keys.isdisjoint(BACKGROUND_NAMES) and (
        any(not annotation.is_raster and annotation.classes for annotation in annotations)
        or any(not keys or keys & BACKGROUND_NAMES for keys in found_classes)
    )
    if not 0 < len(class_keys) <= _MAX_CLASS_COUNT:
        raise AlenvError(
            f"--classes all selects {len(class_keys):,} classes; expected 1 to {_MAX_CLASS_COUNT}. "
            f"List the classes instead. Found: {format_class_keys(found_classes)}."
        )
    return replace(
        mapping,
        class_keys=(BACKGROUND_NAMES,) * has_background + tuple(class_keys),
        schema=LabelSchema((BACKGROUND_NAME,) * has_background + tuple(class_names)),
        ignore_keys=void_keys | ignore_keys,
        void_keys=void_keys,
        color_alternatives=(),
    )


def _find_rgb_copies(masks: Sequence[Annotation]) -> set[SourceClass]:
    """Return the classes of RGB masks that duplicate a class of the palette masks."""
    palette_classes = collect_classes(mask for mask in masks if mask.format_name == PALETTE_FORMAT)
    rgb_classes = collect_classes(mask for mask in masks if mask.format_name == COLOR_FORMAT)
    palette_colors = collect_colors(palette_classes)
    return {keys for keys in rgb_classes - palette_classes if keys & palette_colors}


def _has_class_indices(mask_classes: Set[SourceClass]) -> bool:
    """Return True if two mask values are consecutive, unlike gray levels chosen for display."""
    numbers = collect_numbers(mask_classes) - {_VOID_INDEX}
    return any(number + 1 in numbers for number in numbers)


def _get_sort_key(source_class: SourceClass) -> tuple[float, str, str]:
    key = get_primary_key(source_class)
    return min(collect_numbers([source_class]), default=float("inf")), str(key), get_spelling(key)
