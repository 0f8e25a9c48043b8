"""Rejecting annotations on which a class mapping has two interpretations.

Each check prevents a selected class from being labeled silently as background, or the reverse.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.classes import (
    BLACK,
    WHITE,
    ClassKey,
    ClassTable,
    SourceClass,
    collect_colors,
    collect_names,
    collect_numbers,
    format_class_keys,
    is_color,
    is_name,
)
from alenv.annotations.formats.mask_images import GRAYSCALE_FORMAT, PALETTE_FORMAT
from alenv.annotations.model import Annotation, collect_classes
from alenv.errors import AlenvError

_SIMILAR_COLOR_DISTANCE = 8  # colors this close in every channel are visually indistinguishable
_MIN_VISIBLE_LEVEL = 32  # lower gray levels are class indices; higher ones are display values


def check_mapping_unambiguous(annotations: Sequence[Annotation], mapping: ClassMapping) -> None:
    """Check that the keys select the same classes in all annotations.

    Args:
        annotations: All annotations of a drive, with their classes loaded.
        mapping: The mapping, without color alternatives.

    Raises:
        AlenvError: If a key is repeated, or the annotations allow two interpretations.
    """
    distinct: dict[object, Annotation] = {}
    for annotation in annotations:
        signature = annotation.format_name, annotation.classes, annotation.declared_classes
        distinct.setdefault(signature, annotation)
    annotations = list(distinct.values())
    masks = [annotation for annotation in annotations if annotation.is_raster]
    *class_table, ignore_keys = mapping.key_sets
    selected_keys, option = frozenset().union(*class_table), mapping.option_name
    _check_keys_disjoint(class_table, ignore_keys, option)
    _check_classes_disjoint(collect_classes(annotations), mapping)
    for keys in filter(None, (*class_table, ignore_keys)):
        _check_class_numbers(annotations, keys)
        _check_palettes(masks, keys)
    _check_similar_colors(masks, selected_keys, ignore_keys, option)
    _check_formats(annotations, mapping.foreground_keys, ignore_keys, option)
    grayscale_masks = [mask for mask in masks if mask.format_name == GRAYSCALE_FORMAT]
    _check_gray_scales(grayscale_masks, selected_keys | ignore_keys, option)


def _check_keys_disjoint(class_table: ClassTable, ignore_keys: Set[ClassKey], option: str) -> None:
    key_counts = Counter(key for keys in class_table for key in keys)
    if ignored := key_counts.keys() & ignore_keys:
        raise AlenvError(
            f"{option} and --ignore both contain {format_class_keys([ignored])}; expected each "
            "value in only one of them."
        )
    if repeated := {key for key, count in key_counts.items() if count > 1}:
        raise AlenvError(
            f"{option} assigns {format_class_keys([repeated])} to several classes; expected one."
        )


def _check_classes_disjoint(source_classes: Set[SourceClass], mapping: ClassMapping) -> None:
    """Check that no two classes select one source class, such as by its name and by its number."""
    class_table = mapping.key_sets[:-1]
    for source_class in source_classes:
        names = [
            name
            for name, keys in zip(mapping.schema.class_names, class_table)
            if not keys.isdisjoint(source_class)
        ]
        if len(names) > 1:
            raise AlenvError(
                f"{mapping.option_name} selects one class ({format_class_keys([source_class])}) as "
                f"both {names[0]} and {names[1]}; expected distinct classes. List each class once."
            )


def _check_class_numbers(annotations: Sequence[Annotation], keys: Set[ClassKey]) -> None:
    """Check that each number in `keys` denotes the same class in every export."""
    known_classes = {
        source_class
        for annotation in annotations
        for source_class in annotation.classes | annotation.declared_classes
    }
    raster_flags = {annotation.is_raster for annotation in annotations if annotation.classes}
    for number in sorted(collect_numbers([keys])):
        names = collect_names(known for known in known_classes if number in known)
        if number == 0 and len(raster_flags) > 1:
            names = {"a class of the shapes", "the background of the masks"}
        if len(names) > 1:
            raise AlenvError(
                f"Class {number} is both {' and '.join(sorted(names)[:2])}; expected one class. "
                "Use class names instead. YOLO files take theirs from a classes.txt beside them."
            )


def _check_palettes(masks: Sequence[Annotation], keys: Set[ClassKey]) -> None:
    """Check that a number selects one class in a mask, and a color the same class in all masks.

    PNG optimizers and image editors reorder the palette of each file independently.
    """
    selected_colors: set[str] = set()
    other_colors: set[str] = set()
    shared_colors: set[str] = set()  # used by two classes of one mask, so only a display color
    for mask in masks:
        selected_classes = {source_class for source_class in mask.classes if source_class & keys}
        mask_selected_colors = collect_colors(selected_classes)
        mask_other_colors = collect_colors(mask.classes - selected_classes)
        selected_colors |= mask_selected_colors
        other_colors |= mask_other_colors
        shared_colors |= mask_selected_colors & mask_other_colors
    conflicting_colors = (selected_colors & other_colors) - shared_colors
    for mask in masks:
        if mask.format_name != PALETTE_FORMAT:
            continue
        numbers = [
            number
            for source_class in mask.classes
            for number in collect_numbers([source_class])
            if number in keys
        ]
        if len(numbers) > len(set(numbers)) or collect_colors(mask.classes) & conflicting_colors:
            raise AlenvError(
                f"Palette masks such as {mask.path} assign inconsistent indices to their colors. "
                "Use colors instead of indices: "
                f"{', '.join(sorted(selected_colors | other_colors)[:40])}."
            )


def _check_similar_colors(
    masks: Sequence[Annotation],
    selected_keys: Set[ClassKey],
    ignore_keys: Set[ClassKey],
    option: str,
) -> None:
    """Check that no unnamed, unmapped color is almost equal to a selected color."""
    declared_classes = [
        source_class
        for mask in masks
        for source_class in mask.declared_classes
        if source_class & selected_keys
    ]
    selected_colors = collect_colors([selected_keys, *declared_classes])
    if 255 in selected_keys:
        selected_colors.add(WHITE)
    mapped_keys = selected_keys | ignore_keys
    for selected_color in sorted(selected_colors):
        if _compute_color_distance(selected_color, BLACK) <= _SIMILAR_COLOR_DISTANCE:
            continue  # the darkest grays are class indices
        for mask in masks:
            unmapped_colors = collect_colors(
                source_class
                for source_class in mask.classes
                if not source_class & mapped_keys and not collect_names([source_class])
            )
            for color in unmapped_colors:
                if 0 < _compute_color_distance(color, selected_color) <= _SIMILAR_COLOR_DISTANCE:
                    raise AlenvError(
                        f"{mask.path} contains {color}, which is almost equal to {selected_color}. "
                        f"Add it to {option} or --ignore, or save the masks without anti-aliasing."
                    )


def _check_formats(
    annotations: Sequence[Annotation],
    selected_keys: Set[ClassKey],
    ignore_keys: Set[ClassKey],
    option: str,
) -> None:
    """Check the annotations of each format in which `selected_keys` selects no class.

    They may contain only classes that a format with a selected class knows. If no format has a
    selected class, their classes must have keys of the same type as `selected_keys`.
    """
    annotations_by_format = defaultdict(list)
    for annotation in annotations:
        annotations_by_format[annotation.format_name].append(annotation)
    matched_annotations = [
        annotation
        for group in annotations_by_format.values()
        if any(keys & selected_keys for member in group for keys in member.classes)
        for annotation in group
    ]
    matched_formats = {annotation.format_name for annotation in matched_annotations}
    known_keys = set(ignore_keys).union(
        *(
            source_class
            for annotation in matched_annotations
            for source_class in annotation.classes | annotation.declared_classes
        )
    )
    selected_types = _collect_key_types(selected_keys)
    for annotation in annotations:
        has_names = collect_names(annotation.classes | annotation.declared_classes)
        if annotation.format_name in matched_formats or (has_names and "name" in selected_types):
            continue
        allowed_keys = known_keys | {0, BLACK} if annotation.is_raster else known_keys
        unknown_classes = [keys for keys in annotation.classes if keys and not keys & allowed_keys]
        if any(
            matched_annotations or not _collect_key_types(source_class) & selected_types
            for source_class in unknown_classes
        ):
            contrast = f", unlike {matched_annotations[0].path}" if matched_annotations else ""
            raise AlenvError(
                f"{annotation.path} ({annotation.format_name}{contrast}) contains "
                f"{format_class_keys(unknown_classes)}; expected "
                f"{format_class_keys([selected_keys])}. Add the classes that you need to "
                f"{option}, or add a class list file."
            )


def _check_gray_scales(
    masks: Sequence[Annotation], mapped_keys: Set[ClassKey], option: str
) -> None:
    """Check that a binary mask among multi-class masks has its foreground value in `mapped_keys`.

    A mask of only 0 and 255 is binary among masks of small class indices. So is a mask of only 0
    and 1 among masks of visible gray levels.
    """
    all_classes = (source_class for mask in masks for source_class in mask.classes)
    levels = collect_numbers(all_classes) - {0, 1, 255, 65535}
    for value in (1, 255):
        is_other_scale = {level < _MIN_VISIBLE_LEVEL for level in levels} == {
            value >= _MIN_VISIBLE_LEVEL
        }
        value_masks = [mask for mask in masks if value in collect_numbers(mask.classes)]
        nonzero_classes = {keys for mask in value_masks for keys in mask.classes if 0 not in keys}
        if is_other_scale and len(nonzero_classes) == 1:
            [source_class] = nonzero_classes
            if not (source_class & mapped_keys or collect_names([source_class])):
                raise AlenvError(
                    f"{value_masks[0].path} contains only 0 and {value}, but other masks contain "
                    f"{min(levels)}. Save all masks on one scale, or add {value} to {option} or "
                    "--ignore."
                )


def _collect_key_types(keys: Set[ClassKey]) -> set[str]:
    return {"name" if is_name(key) else "color" if is_color(key) else "number" for key in keys}


def _compute_color_distance(first_color: str, second_color: str) -> int:
    """Return the largest channel difference between two `#rrggbb` colors."""
    channel_pairs = zip(bytes.fromhex(first_color[1:]), bytes.fromhex(second_color[1:]))
    return max(abs(first - second) for first, second in channel_pairs)
