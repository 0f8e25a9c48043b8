"""Loading patch labels from annotation files, for a partly or a fully annotated drive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alenv.annotations.account import AnnotationAccount
from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.class_resolution import (
    check_class_names,
    find_missing_classes,
    find_unmapped_classes,
    require_classes,
    resolve_class_mapping,
)
from alenv.annotations.collection import (
    collect_annotations,
    create_unmatched_warning,
    merge_collection,
)
from alenv.annotations.diagnostics import (
    AnnotationWarning,
    FileCondition,
    create_file_warnings,
    create_thin_object_warnings,
)
from alenv.annotations.discovery import find_image_frames
from alenv.annotations.formats import yolo
from alenv.annotations.labeled_frames import LabeledFrame
from alenv.annotations.matching import FrameMatcher, require_all_matched
from alenv.annotations.model import FRAME_LIST_FORMAT, Annotation
from alenv.annotations.rasterization import PatchLabelResult, rasterize_with_coverage_check
from alenv.errors import AlenvError
from alenv.labels import IGNORE
from alenv.media import files
from alenv.media.images import Geometry, Levels, Size, choose_working_size
from alenv.media.validation import report_unreadable_frames
from alenv.utils.parallel import map_parallel


@dataclass(frozen=True)
class FrameLabels:
    """The labels of the annotated frames of a drive.

    Attributes:
        patch_labels: For each annotated frame index, class indices or `IGNORE` of shape [patches].
        warnings: How the annotations were interpreted.
        mapping: The class mapping, resolved against the annotations.
    """

    patch_labels: dict[int, np.ndarray]
    warnings: list[AnnotationWarning]
    mapping: ClassMapping


@dataclass(frozen=True)
class LabeledDrive:
    """A drive in which every frame is annotated.

    Attributes:
        pool: The pool frames.
        test: The test frames. Empty unless a test image location was specified.
        mapping: The class mapping, resolved against the annotations.
        size: The working width and height of the frames.
        labels: Class indices or `IGNORE`, of shape [pool frames + test frames, patches].
        warnings: How the annotations were interpreted.
        account: The status of every file and entry at the annotation locations.
    """

    pool: list[LabeledFrame]
    test: list[LabeledFrame]
    mapping: ClassMapping
    size: Size
    labels: np.ndarray
    warnings: list[AnnotationWarning]
    account: AnnotationAccount


class AnnotatedFrame(NamedTuple):
    """All that is needed to label one frame, whose file need not exist.

    Attributes:
        path: Identifies the frame in warnings.
        geometry: The frame's upright size and EXIF orientation.
        annotations: The annotations to merge, with their classes loaded.
    """

    path: Path
    geometry: Geometry
    annotations: Sequence[Annotation]


def compute_annotated_labels(
    frames: Sequence[AnnotatedFrame], mapping: ClassMapping, size: Size, check_classes: bool = True
) -> FrameLabels:
    """Resolve a class mapping against the annotations of some frames, and label their patches.

    Args:
        frames: The frames. The keys of the result's `patch_labels` are indices into them.
        mapping: The class mapping, as the user specified it.
        size: The working width and height, which determine the patch grid.
        check_classes: Whether to report the classes of `mapping` that no annotation has.

    Raises:
        AlenvError: If an annotation is invalid or has another aspect ratio than its frame, or if
            `mapping` is ambiguous or has a misspelled name.
    """
    frames, mapping = _resolve_frames(frames, mapping)
    if check_classes:
        check_class_names(_list_annotations(frames), mapping)
    return _rasterize_frames(frames, mapping, size, check_classes)


def load_labeled_drive(
    image_location: str,
    annotation_location: str,
    mapping: ClassMapping,
    channels: Mapping[str, str] | None = None,
    test_image_location: str | None = None,
    test_annotation_location: str | None = None,
    test_channels: Mapping[str, str] | None = None,
) -> LabeledDrive:
    """Find, validate and label all frames of a drive.

    Args:
        image_location: The directory, glob or file of the pool frames.
        annotation_location: The directory, glob, file or zip archive of their annotations.
        mapping: The class mapping.
        channels: The location of each extra channel, by channel name.
        test_image_location: The location of the test frames, if there are any.
        test_annotation_location: The location of their annotations. Defaults to the pool's.
        test_channels: The locations of their channels. Each defaults to the pool's.

    Raises:
        AlenvError: If a file is invalid, a frame has no annotation, `mapping` is ambiguous or
            selects a class that does not occur, or no patch has a foreground class.
    """
    channels, test_channels = dict(channels or {}), dict(test_channels or {})
    if (test_annotation_location or test_channels) and not test_image_location:
        raise AlenvError("--test-masks and --test-channel require --test-images, which is not set.")
    if unknown_names := sorted(test_channels.keys() - channels.keys()):
        raise AlenvError(
            f"--test-channel names {', '.join(unknown_names)}; expected the name of a --channel."
        )
    pool, warnings, account = _find_labeled_frames(
        image_location, annotation_location, channels, None
    )
    test: list[LabeledFrame] = []
    if test_image_location:
        test, test_warnings, test_account = _find_labeled_frames(
            test_image_location,
            test_annotation_location or annotation_location,
            channels | test_channels,
            next((labeled.frame.levels for labeled in pool if labeled.frame.levels), None),
        )
        _check_no_shared_files(pool, test)
        warnings += test_warnings
        account = account.merge_account(test_account)
    frames = [labeled.frame for labeled in (*pool, *test)]
    with report_unreadable_frames(frames):
        geometries = list(map_parallel(attrgetter("geometry"), frames, "Opening frames"))
    size = choose_working_size(geometry.size for geometry in geometries)
    annotated_frames, mapping = _resolve_frames(
        [
            AnnotatedFrame(labeled.frame.path, geometry, labeled.annotations)
            for labeled, geometry in zip((*pool, *test), geometries)
        ],
        mapping,
    )
    check_class_names(_list_annotations(annotated_frames), mapping)
    require_classes(_list_annotations(annotated_frames), mapping)
    result = _rasterize_frames(annotated_frames, mapping, size)
    labels = np.array(list(result.patch_labels.values()))
    if ((labels == IGNORE) | (labels == mapping.default_index)).all():
        class_names = " or ".join(mapping.schema.class_names[mapping.first_foreground_index :])
        message = f"No patch has the class {class_names}; expected at least one."
        raise AlenvError(" ".join([message, *map(str, result.warnings)]))
    # The pool and the test set repeat a warning if they share an annotation location.
    distinct_warnings = {str(warning): warning for warning in warnings + result.warnings}
    labeled_frames = [
        LabeledFrame(frame, tuple(annotated.annotations))
        for frame, annotated in zip(frames, annotated_frames)
    ]
    return LabeledDrive(
        labeled_frames[: len(pool)],
        labeled_frames[len(pool) :],
        mapping,
        size,
        labels,
        list(distinct_warnings.values()),
        account,
    )


def _find_labeled_frames(
    image_location: str,
    annotation_location: str,
    channels: Mapping[str, str],
    levels: Levels | None,
) -> tuple[list[LabeledFrame], list[AnnotationWarning], AnnotationAccount]:
    """Find every frame and its annotations. Only YOLO may omit the file of an empty frame."""
    frames = find_image_frames(image_location, annotation_location, channels, levels=levels)
    frame_paths = [frame.path for frame in frames]
    channel_paths = {path for location in channels.values() for path in files.find_images(location)}
    # CVAT numbers uploaded images in lexicographic order, so positions are reliable only if the
    # natural order is the same.
    matcher = FrameMatcher(frame_paths, match_by_position=frame_paths == sorted(frame_paths))
    collection = collect_annotations(matcher, [annotation_location], channel_paths.__contains__)
    collection = merge_collection(collection, frame_paths)
    annotations_by_frame = collection.annotations_by_frame
    known_indices = annotations_by_frame.keys() | collection.deleted_indices
    format_names = {annotation.format_name for annotation in chain(*annotations_by_frame.values())}
    if format_names - {FRAME_LIST_FORMAT} != {yolo.FORMAT_NAME}:
        hint = "Add one with the same name and subdirectory, empty if the frame has no object."
        require_all_matched(frame_paths, known_indices, "mask or annotation file", hint)
    unannotated_paths = [
        path for index, path in enumerate(frame_paths) if index not in known_indices
    ]
    unmatched = [
        annotation for annotation in collection.unmatched_annotations if not annotation.is_empty
    ]
    warnings = list(collection.warnings)
    if unannotated_paths and unmatched:
        warnings.append(create_unmatched_warning(unmatched[0], frame_paths[0]))
    warnings += create_file_warnings(FileCondition.MISSING_YOLO_FILE, unannotated_paths)
    labeled_frames = [
        LabeledFrame(
            frame,
            tuple(annotations_by_frame.get(index) or [yolo.create_empty_annotation(frame.path)]),
        )
        for index, frame in enumerate(frames)
        if index not in collection.deleted_indices
    ]
    return labeled_frames, warnings, collection.account


def _check_no_shared_files(pool: Sequence[LabeledFrame], test: Sequence[LabeledFrame]) -> None:
    """Check that no annotation or channel image matches both a pool frame and another test frame.

    Two drives often have the same frame names.
    """

    def list_matched_paths(labeled: LabeledFrame) -> list[Path]:
        annotation_paths = (annotation.candidate_paths[0] for annotation in labeled.annotations)
        return [*annotation_paths, *labeled.frame.channels.values()]

    pool_frame_paths = {
        path: labeled.frame.path for labeled in pool for path in list_matched_paths(labeled)
    }
    for labeled in test:
        for path in list_matched_paths(labeled):
            if pool_frame_paths.get(path, labeled.frame.path) != labeled.frame.path:
                raise AlenvError(
                    f"{path} matches both {pool_frame_paths[path]} and {labeled.frame.path}; "
                    "expected one frame. Set --test-masks or --test-channel to separate files."
                )


def _resolve_frames(
    frames: Sequence[AnnotatedFrame], mapping: ClassMapping
) -> tuple[list[AnnotatedFrame], ClassMapping]:
    """Apply `resolve_class_mapping` to the annotations of `frames`."""
    annotations_by_frame, mapping = resolve_class_mapping(
        dict(enumerate(frame.annotations for frame in frames)), mapping
    )
    return [
        frame._replace(annotations=annotations)
        for frame, annotations in zip(frames, annotations_by_frame.values())
    ], mapping


def _list_annotations(frames: Sequence[AnnotatedFrame]) -> list[Annotation]:
    return [annotation for frame in frames for annotation in frame.annotations]


def _rasterize_frames(
    frames: Sequence[AnnotatedFrame], mapping: ClassMapping, size: Size, check_classes: bool = True
) -> FrameLabels:
    """Label the patches of `frames` with a resolved `mapping`."""
    rasterize = partial(_rasterize_frame, mapping=mapping, size=size)
    results = list(map_parallel(rasterize, frames, "Labelling patches"))
    required_coverages = {
        frame.path: result.required_coverage
        for frame, result in zip(frames, results)
        if result.required_coverage is not None
    }
    # Some tools apply a frame's EXIF orientation before annotation, and others do not.
    assumed_upright_paths = dict.fromkeys(
        frame.path
        for frame in frames
        if frame.geometry.orientation != 1
        and not all(annotation.is_orientation_known for annotation in frame.annotations)
    )
    annotations = _list_annotations(frames)
    warnings = [
        *create_file_warnings(FileCondition.ASSUMED_ORIENTATION, list(assumed_upright_paths)),
        *create_thin_object_warnings(required_coverages, mapping.min_coverage),
        *find_unmapped_classes(annotations, mapping),
        *(find_missing_classes(annotations, mapping) if check_classes else []),
    ]
    return FrameLabels(dict(enumerate(result.labels for result in results)), warnings, mapping)


def _rasterize_frame(frame: AnnotatedFrame, mapping: ClassMapping, size: Size) -> PatchLabelResult:
    return rasterize_with_coverage_check(frame.annotations, mapping, frame.geometry, size)
