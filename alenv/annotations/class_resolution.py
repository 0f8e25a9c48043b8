"""Resolving a class mapping against all annotations of a drive."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain, zip_longest

from alenv.annotations.ambiguity import check_mapping_unambiguous
from alenv.annotations.class_discovery import discover_classes
from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.classes import (
    BACKGROUND_NAMES,
    ClassKey,
    SourceClass,
    collect_colors,
    collect_names,
    collect_numbers,
    format_class_keys,
    get_primary_key,
    get_spelling,
    is_name,
    normalize_class_key,
)
from alenv.annotations.diagnostics import (
    AnnotationWarning,
    MissingClassWarning,
    UnmappedClassWarning,
)
from alenv.annotations.formats import coco, voc, yolo
from alenv.annotations.formats.mask_images import (
    BINARY_FOREGROUND_KEYS,
    COLOR_FORMAT,
    PALETTE_FORMAT,
    has_only_binary_masks,
)
from alenv.annotations.model import Annotation, collect_classes
from alenv.errors import AlenvError
from alenv.labels import LabelSchema
from alenv.utils.files import hash_json

_LOSSY_FORMAT_NAMES = {coco.FORMAT.name, voc.FORMAT.name, yolo.FORMAT_NAME}
_MIN_TYPO_SIMILARITY = 0.8  # as difflib measures it: `rocks` and `rock` have 0.89


def resolve_class_mapping(
    annotations_by_frame: Mapping[int, Sequence[Annotation]], mapping: ClassMapping
) -> tuple[dict[int, list[Annotation]], ClassMapping]:
    """Choose the one interpretation of `mapping` that is consistent with the annotations.

    Args:
        annotations_by_frame: The annotations of each frame index, with their classes loaded.
        mapping: The mapping as the user specified it.

    Returns:
        The annotations, marked as binary if all masks are; and the mapping, with normalized keys,
        no color alternatives, its final class names and its `resolved_digest` set.

    Raises:
        AlenvError: If the mapping is ambiguous.
    """
    all_annotations = list(chain(*annotations_by_frame.values()))
    masks = [annotation for annotation in all_annotations if annotation.is_raster]
    *class_keys, ignore_keys = _resolve_key_sets(mapping, masks)
    if mapping.selects_all:
        mapping = discover_classes(all_annotations, mapping, ignore_keys)
        *class_keys, ignore_keys = _resolve_key_sets(mapping, masks)
    # Merging 1, 255 and white must not merge two classes, or a class with the ignored values.
    is_binary = (
        has_only_binary_masks(masks)
        and not ignore_keys & BINARY_FOREGROUND_KEYS
        and sum(bool(keys & BINARY_FOREGROUND_KEYS) for keys in class_keys) <= 1
    )
    resolved_annotations = {
        index: [annotation.as_binary() if is_binary else annotation for annotation in annotations]
        for index, annotations in annotations_by_frame.items()
    }
    all_annotations = list(chain(*resolved_annotations.values()))
    names = collect_names([*class_keys, ignore_keys])
    named_classes = sorted(
        sorted(map(str, source_class))
        for source_class in collect_classes(all_annotations)
        if source_class & names
    )
    resolved_mapping = replace(
        mapping,
        class_keys=tuple(class_keys),
        ignore_keys=ignore_keys,
        schema=_resolve_class_names(mapping, collect_classes(all_annotations)),
        color_alternatives=(),
        resolved_digest=hash_json(named_classes) if names else "",
    )
    check_mapping_unambiguous(all_annotations, resolved_mapping)
    return resolved_annotations, resolved_mapping


def find_missing_classes(
    annotations: Sequence[Annotation], mapping: ClassMapping
) -> list[MissingClassWarning]:
    """Return a warning about the foreground keys that no annotation contains, or an empty list."""
    found_classes = collect_classes(annotations)
    missing_keys = mapping.foreground_keys.difference(*found_classes)
    if not missing_keys:
        return []
    lossy_names = _LOSSY_FORMAT_NAMES & {annotation.format_name for annotation in annotations}
    lossy_name = min(lossy_names, default=None)
    return [MissingClassWarning(missing_keys, frozenset(found_classes), lossy_name)]


def require_classes(annotations: Sequence[Annotation], mapping: ClassMapping) -> None:
    """Check that each foreground key occurs or is declared, and that at least one occurs.

    Raises:
        AlenvError: If that is not so.
    """
    for warning in find_missing_classes(annotations, mapping):
        if warning.missing_keys == mapping.foreground_keys:
            raise AlenvError(str(warning))
        if keys := warning.missing_keys.difference(*_collect_declared_classes(annotations)):
            raise AlenvError(str(replace(warning, missing_keys=keys)))


def find_unmapped_classes(
    annotations: Iterable[Annotation], mapping: ClassMapping
) -> list[AnnotationWarning]:
    """Return warnings about the classes that the user did not select or ignore.

    Classes without a name are omitted if they count as the background class of `mapping`.
    """
    mapped_keys = BACKGROUND_NAMES.union(*mapping.key_sets)
    keys = frozenset(
        get_primary_key(source_class)
        for source_class in collect_classes(annotations)
        if source_class and not source_class & mapped_keys
    )
    keys = frozenset(filter(is_name, keys)) if mapping.has_background else keys
    index = mapping.default_index
    assigned_class = None if index is None else mapping.schema.class_names[index]
    groups = [(keys, assigned_class), (mapping.void_keys, None)]
    return [UnmappedClassWarning(keys, name) for keys, name in groups if keys]


def _resolve_key_sets(
    mapping: ClassMapping, masks: Sequence[Annotation]
) -> list[frozenset[ClassKey]]:
    """Return `mapping.key_sets`, with each color alternative decided and palette colors added."""
    return [
        frozenset([color])
        if color and _is_color_intended(color, keys, masks)
        else _add_palette_colors(keys, masks)
        for keys, color in zip_longest(mapping.key_sets, mapping.color_alternatives)
    ]


def _resolve_class_names(mapping: ClassMapping, found_classes: Set[SourceClass]) -> LabelSchema:
    """Rename each class that is named after its value or color, if the annotations name it."""
    class_names = list(mapping.schema.class_names)
    for index, keys in enumerate(mapping.key_sets[:-1]):
        key = normalize_class_key(class_names[index])
        names = collect_names(source_class for source_class in found_classes if key in source_class)
        if key in keys and not is_name(key) and len(names) == 1:
            [name] = names
            if name not in map(normalize_class_key, class_names):
                class_names[index] = get_spelling(name)
    return replace(mapping.schema, class_names=tuple(class_names))


def check_class_names(annotations: Sequence[Annotation], mapping: ClassMapping) -> None:
    """Raise if a foreground name is unknown, and is evidently not a class without an example yet.

    That is so if it resembles an unselected class, or if every export declares its classes and no
    foreground key is among them.
    """
    declared_classes, keys = _collect_declared_classes(annotations), mapping.foreground_keys
    known_names = collect_names(declared_classes | collect_classes(annotations))
    unknown_names = collect_names([keys]) - known_names
    all_declare_classes = declared_classes and all(
        annotation.declared_classes for annotation in annotations if annotation.classes
    )
    if all_declare_classes and keys and unknown_names == keys:
        raise AlenvError(
            f"{mapping.option_name} is {format_class_keys([keys])}; expected classes that the "
            f"annotations declare: {format_class_keys([known_names])}."
        )
    unselected_names = known_names.difference(*mapping.key_sets)
    for name in sorted(unknown_names):
        if matches := get_close_matches(name, unselected_names, 1, _MIN_TYPO_SIMILARITY):
            raise AlenvError(
                f"{mapping.option_name} contains {format_class_keys([{name}])}, which no "
                f"annotation has; expected {format_class_keys([set(matches)])}. If it is another "
                "class, annotate one example of it."
            )


def _is_color_intended(color: str, keys: frozenset[ClassKey], masks: Sequence[Annotation]) -> bool:
    """Return True if the three numbers `keys` denote `color`, and not three classes.

    They do if the masks contain or declare `color`, or if the masks are in color and no class has
    one of the numbers. 0 and 255 are evidence for neither reading.
    """
    found_classes = collect_classes(masks)
    has_color_masks = any(mask.format_name in (COLOR_FORMAT, PALETTE_FORMAT) for mask in masks)
    found_numbers = (keys - {0, 255}) & collect_numbers(found_classes)
    known_colors = collect_colors(found_classes | _collect_declared_classes(masks))
    return color in known_colors or (has_color_masks and not found_numbers)


def _add_palette_colors(
    keys: frozenset[ClassKey], masks: Sequence[Annotation]
) -> frozenset[ClassKey]:
    """Add the colors of the palette indices in `keys`, for palette masks that were saved as RGB."""
    palette_classes = collect_classes(mask for mask in masks if mask.format_name == PALETTE_FORMAT)
    rgb_classes = collect_classes(mask for mask in masks if mask.format_name == COLOR_FORMAT)
    selected_classes = {source_class for source_class in palette_classes if source_class & keys}
    colors = collect_colors(selected_classes) - collect_colors(palette_classes - selected_classes)
    return keys | (colors & collect_colors(rgb_classes))


def _collect_declared_classes(annotations: Iterable[Annotation]) -> set[SourceClass]:
    return set().union(*{annotation.declared_classes for annotation in annotations})
