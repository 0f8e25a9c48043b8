"""Derivation of the patch labels that train the detector from a project's stored annotations.

An annotation trains the current class only if it is known to cover it. Otherwise the frames of
an export that was drawn for another class, or with other keys, would count as free.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.classes import ClassKey, collect_names, format_class_keys, is_color, is_name
from alenv.annotations.diagnostics import AnnotationWarning
from alenv.annotations.formats.mask_images import BINARY_FOREGROUND_KEYS
from alenv.annotations.labeling import AnnotatedFrame, compute_annotated_labels
from alenv.annotations.model import Annotation
from alenv.detection.output_directory import LABELS_FILE
from alenv.errors import AlenvError
from alenv.labels import BINARY_SCHEMA, IGNORE, NEGATIVE, POSITIVE
from alenv.media.images import Size, get_patch_grid
from alenv.suggest.annotation_store import AnnotationIndex, AnnotationStore
from alenv.suggest.frame_store import StoredFrame
from alenv.suggest.settings import ClassOptions
from alenv.utils.files import hash_json


@dataclass
class TrainingLabels:
    """The result of `derive_labels`.

    Attributes:
        patch_labels: The [patches] int8 labels of each frame, by frame id.
        warnings: How the annotations were interpreted.
        equivalent_options: For each frame that is read with an equivalent earlier value of
            `--obstacle`, that value.
        unused_options: For each frame whose annotations do not cover the current class, the value
            of `--obstacle` with which they were imported, or else the classes that they declare.
    """

    patch_labels: dict[str, np.ndarray] = field(default_factory=dict)
    warnings: list[AnnotationWarning] = field(default_factory=list)
    equivalent_options: list[str] = field(default_factory=list)
    unused_options: list[str] = field(default_factory=list)


def derive_labels(
    store: AnnotationStore,
    frames: Mapping[str, StoredFrame],
    frame_ids: Collection[str],
    options: ClassOptions,
    cover: float | None,
    size: Size,
) -> TrainingLabels:
    """Compute the binary patch labels of the stored frames from their current annotations.

    Args:
        store: The annotations.
        frames: The stored frames, by frame id.
        frame_ids: Those to label.
        options: The current class options.
        cover: The fraction of a patch that obstacles must cover, or None for the default.
        size: The working (width, height).

    Returns:
        The labels, and the frames that are not read with `options`.

    Raises:
        AlenvError: If an annotation is invalid, or `options` is ambiguous or misspelled.
    """
    result, equivalents = TrainingLabels(), store.index.equivalent_options
    groups = _load_annotation_groups(store)
    frames_by_options: dict[ClassOptions, dict[str, AnnotatedFrame]] = defaultdict(dict)
    for own_options, group in groups.items():
        group_ids = [frame_id for frame_id in group if frame_id in frame_ids]
        shares_keys = _parse_keys(own_options.obstacle) & _parse_keys(options.obstacle)
        if shares_keys or _is_class_selected(options.obstacle, group.values()):
            applied_options = options
        elif own_options.obstacle in equivalents:
            applied_options = own_options
            result.equivalent_options += [own_options.obstacle] * len(group_ids)
        else:
            result.unused_options += [own_options.obstacle] * len(group_ids)
            continue
        for frame_id in group_ids:
            frame = frames[frame_id]
            annotated = AnnotatedFrame(Path(frame.origin.path), frame.geometry, group[frame_id])
            frames_by_options[applied_options][frame_id] = annotated
    for applied_options, annotated_frames in frames_by_options.items():
        uncovered_frames = _find_uncovered_frames(applied_options.obstacle, annotated_frames)
        if len(uncovered_frames) < len(annotated_frames):  # otherwise the option is an error below
            result.unused_options += uncovered_frames.values()
            for frame_id in uncovered_frames:
                del annotated_frames[frame_id]
        mapping = ClassMapping.from_obstacle_options(
            applied_options.obstacle, applied_options.ignore or None, cover
        )
        is_current = applied_options == options
        labeled = compute_annotated_labels(
            list(annotated_frames.values()), mapping, size, is_current
        )
        result.patch_labels |= zip(annotated_frames, labeled.patch_labels.values())
        result.warnings += labeled.warnings

    revised_frame_ids = {frame_id for group in groups.values() for frame_id in group}
    for frame_id, labels in decode_patch_labels(store.index, size).items():
        own_option = store.index.patch_labels[frame_id].obstacle_option
        if frame_id in revised_frame_ids or frame_id not in frame_ids:
            continue
        if _has_same_keys(own_option, options.obstacle):
            result.patch_labels[frame_id] = labels
        elif own_option in equivalents:
            result.patch_labels[frame_id] = labels
            result.equivalent_options.append(own_option)
        else:
            result.unused_options.append(own_option)
    return result


def update_equivalent_options(
    store: AnnotationStore, previous_option: str, option: str, has_new_annotations: bool
) -> None:
    """Record whether a new value of `--obstacle` is another class, or another key for the same one.

    It is another key if it comes with new annotations, selects nothing in the earlier ones, and is
    of another type: a mask value after a class name, for example.

    Args:
        store: The annotations, including those that the current command imported.
        previous_option: The value in the last round.
        option: The current value.
        has_new_annotations: Whether the current command imported any.

    Raises:
        AlenvError: If `option` is another class, and no annotation has or declares it.
    """
    index, groups = store.index, _load_annotation_groups(store)
    earlier_options = [*index.equivalent_options, previous_option]
    earlier_annotations = [
        annotations
        for own_options, group in groups.items()
        if own_options.obstacle in earlier_options
        for annotations in group.values()
    ]
    has_earlier_labels = bool(earlier_annotations or index.patch_labels)
    earlier_types = set().union(*map(_get_key_types, earlier_options))
    is_new_key = (
        has_new_annotations
        and has_earlier_labels
        and earlier_types.isdisjoint(_get_key_types(option))
        and not _is_class_selected(option, earlier_annotations)
    )
    if is_new_key or any(_has_same_keys(earlier, option) for earlier in earlier_options):
        index.equivalent_options = [
            earlier for earlier in dict.fromkeys(earlier_options) if earlier != option
        ]
        return
    all_annotations = [annotations for group in groups.values() for annotations in group.values()]
    patch_options = {labels.obstacle_option for labels in index.patch_labels.values()}
    if not _is_class_selected(option, all_annotations) and not any(
        _has_same_keys(earlier, option) for earlier in patch_options
    ):
        known_keys = [*_collect_classes(all_annotations), *map(_parse_keys, patch_options)]
        raise AlenvError(
            f"--obstacle={option} selects no class of the stored annotations; expected some of: "
            f"{format_class_keys(known_keys)}."
        )
    index.equivalent_options = []


def decode_patch_labels(index: AnnotationIndex, size: Size) -> dict[str, np.ndarray]:
    """Return the [patches] int8 labels that format 1 stored, by frame id.

    Raises:
        AlenvError: If they do not fit the patch grid of the working (width, height) `size`.
    """
    row_count, column_count = grid = get_patch_grid(size)
    labels_by_frame = {}
    for frame_id, stored in index.patch_labels.items():
        max_index = max(stored.obstacle_patches + stored.ignored_patches, default=0)
        if index.grid != grid or max_index >= row_count * column_count:
            raise AlenvError(
                f"The labels in {LABELS_FILE} do not fit the frames' {row_count}x{column_count} "
                "patch grid. Restore that file and settings.json."
            )
        labels = np.full(row_count * column_count, NEGATIVE, BINARY_SCHEMA.dtype)
        labels[stored.ignored_patches] = IGNORE
        labels[stored.obstacle_patches] = POSITIVE
        labels_by_frame[frame_id] = labels
    return labels_by_frame


def hash_labels(patch_labels: Mapping[str, np.ndarray]) -> dict[str, str]:
    """Return a hash of each frame's labels, by frame id."""
    return {frame_id: hash_json(labels.tolist()) for frame_id, labels in patch_labels.items()}


def _load_annotation_groups(
    store: AnnotationStore,
) -> dict[ClassOptions, dict[str, list[Annotation]]]:
    """Return each frame's current annotations, grouped by the options of their import."""
    groups: dict[ClassOptions, dict[str, list[Annotation]]] = defaultdict(dict)
    for frame_id, exports in store.find_current_exports().items():
        groups[exports[0].options][frame_id] = store.load_annotations(frame_id, exports)
    return groups


def _find_uncovered_frames(option: str, frames: Mapping[str, AnnotatedFrame]) -> dict[str, str]:
    """Return the declared class names of each frame whose class lists all lack `option`'s names.

    The tool did not offer the class for such a frame, so the absence of a shape means nothing.
    """
    if "name" not in _get_key_types(option):
        return {}
    return {
        frame_id: ",".join(sorted(set().union(*names)))
        for frame_id, frame in frames.items()
        if all(names := [collect_names(item.declared_classes) for item in frame.annotations])
        and not _is_class_selected(option, [frame.annotations])
        and not any(annotation.is_raster for annotation in frame.annotations)
    }


def _is_class_selected(option: str, frame_annotations: Iterable[Sequence[Annotation]]) -> bool:
    """Return True if `option` selects a class that an annotation has or declares."""
    frame_annotations = list(frame_annotations)
    mapping = ClassMapping.from_obstacle_options(option)
    keys = mapping.foreground_keys.union(filter(None, mapping.color_alternatives))
    masks = [[mask for mask in annotations if mask.is_raster] for annotations in frame_annotations]
    mask_keys = keys | BINARY_FOREGROUND_KEYS if keys & BINARY_FOREGROUND_KEYS else keys
    return any(keys & known for known in _collect_classes(frame_annotations)) or any(
        mask_keys & known for known in _collect_classes(masks)
    )


def _collect_classes(
    frame_annotations: Iterable[Sequence[Annotation]],
) -> Collection[frozenset[ClassKey]]:
    return {
        source_class
        for annotations in frame_annotations
        for annotation in annotations
        for source_class in annotation.classes | annotation.declared_classes
    }


def _parse_keys(option: str) -> frozenset[ClassKey]:
    return ClassMapping.from_obstacle_options(option).foreground_keys


def _has_same_keys(earlier_option: str, option: str) -> bool:
    """Return True if `option` adds only keys of other types to `earlier_option`."""
    types = _get_key_types(earlier_option)
    keys = {key for key in _parse_keys(option) if _get_key_type(key) in types}
    return keys == _parse_keys(earlier_option)


def _get_key_types(option: str) -> set[str]:
    return set(map(_get_key_type, _parse_keys(option)))


def _get_key_type(key: ClassKey) -> str:
    return "name" if is_name(key) else "color" if is_color(key) else "number"
