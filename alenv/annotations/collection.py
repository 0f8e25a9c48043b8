"""Collecting the annotations of each frame from several locations."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain
from operator import methodcaller
from pathlib import Path

from alenv.annotations.account import AnnotationAccount, EntryStatus, FileStatus
from alenv.annotations.classes import ClassKey, get_primary_key, get_spelling
from alenv.annotations.diagnostics import (
    AnnotationWarning,
    FileCondition,
    UnmatchedAnnotationWarning,
    create_file_warnings,
)
from alenv.annotations.formats.reader import Export
from alenv.annotations.formats.registry import create_empty_export_error, read_export
from alenv.annotations.matching import FrameMatcher, deduplicate_annotations, merge_exports
from alenv.annotations.model import FRAME_LIST_FORMAT, Annotation
from alenv.annotations.name_matching import is_mask_keyword
from alenv.errors import AlenvError
from alenv.media import files
from alenv.media.source import Frame
from alenv.utils.parallel import map_parallel

_Selector = Callable[[list[Annotation]], list[Annotation]]
_Outcome = tuple[Annotation, int | FileStatus]  # the frame index, or the reason that there is none


@dataclass(frozen=True)
class AnnotationCollection:
    """The annotations of a drive.

    Attributes:
        annotations_by_frame: The annotations of each annotated frame, by ascending frame index,
            with their classes loaded. There is one for each export that labels the frame.
        unmatched_annotations: The annotations that match no frame.
        warnings: The files that were skipped or assumed empty.
        account: The status of every file and entry that was found.
        deleted_indices: The frames that have no annotation because they were deleted in the tool.
    """

    annotations_by_frame: dict[int, list[Annotation]]
    unmatched_annotations: list[Annotation]
    warnings: list[AnnotationWarning]
    account: AnnotationAccount
    deleted_indices: frozenset[int] = frozenset()


def match_annotations(
    frames: Sequence[Frame],
    locations: str | Sequence[str],
    frame_aliases: Mapping[str, int] | None = None,
    is_excluded: Callable[[Path], bool] | None = None,
    select_unbound: _Selector | None = None,
    allow_empty: bool = False,
) -> AnnotationCollection:
    """Read the annotations of a partly annotated drive, and match them to its frames.

    Args:
        frames: All frames of the drive.
        locations: One or more directories, globs, annotation files or zip archives.
        frame_aliases: The frame index of each additional file name, such as that of a copy.
        is_excluded: Returns True for the files at `locations` to skip.
        select_unbound: Receives the annotations of all locations, with their classes loaded, and
            returns those to match. The others count as imported earlier.
        allow_empty: Whether a location may contain no annotation at all.

    Raises:
        AlenvError: As `collect_annotations` does.
    """
    matcher = FrameMatcher([frame.path for frame in frames], frame_aliases)
    return collect_annotations(
        matcher,
        files.normalize_locations(locations),
        is_excluded or (lambda _: False),
        select_unbound,
        allow_empty,
    )


def collect_annotations(
    matcher: FrameMatcher,
    locations: Sequence[str],
    is_excluded: Callable[[Path], bool],
    select_unbound: _Selector | None = None,
    allow_empty: bool = False,
) -> AnnotationCollection:
    """Read the annotations at `locations`, and match them to frames.

    Args:
        matcher: The frames.
        locations: Directories, globs, annotation files or zip archives.
        is_excluded: Returns True for the files to skip. The frames themselves are always skipped.
        select_unbound: Receives the annotations of all locations, with their classes loaded, and
            returns those to match. The others count as imported earlier.
        allow_empty: Whether a location may contain no annotation at all.

    Raises:
        AlenvError: If a file is invalid, two files of one export conflict, or a location contains
            no annotation that matches a frame or is imported.
    """
    frame_paths = matcher.frame_paths
    frame_path_set = set(frame_paths)
    matched: dict[int, list[Annotation]] = defaultdict(list)
    unmatched: list[Annotation] = []
    deleted_indices = set()
    account = AnnotationAccount()
    exports = {
        location: read_export(location, lambda path: path in frame_path_set or is_excluded(path))
        for location in locations
    }
    imported_ids = _find_imported_ids(exports.values(), select_unbound) if select_unbound else set()
    for location, export in exports.items():
        outcomes = _match_export(export, location, matcher, imported_ids)
        if not (outcomes or allow_empty):
            raise create_empty_export_error(location, export)
        for annotation, outcome in outcomes:
            if isinstance(outcome, int) and _is_deleted(annotation):
                deleted_indices.add(outcome)
            elif isinstance(outcome, int):
                matched[outcome].append(annotation)
            elif outcome is FileStatus.UNMATCHED:
                unmatched.append(annotation)
        account = account.merge_account(_create_account(export, outcomes))
    distinct = {
        index: deduplicate_annotations(matched[index], frame_paths[index])
        for index in sorted(matched)
    }
    loaded = iter(_load_classes(list(chain(*distinct.values()))))
    annotations_by_frame = {index: [next(loaded) for _ in distinct[index]] for index in distinct}
    account = _count_used_annotations(account, matched, annotations_by_frame)
    unrecognized_paths = [
        path for path, status in account.file_statuses.items() if status is FileStatus.UNRECOGNIZED
    ]
    listed_paths = [
        frame_paths[index]
        for index, annotations in annotations_by_frame.items()
        if annotations[0].format_name == FRAME_LIST_FORMAT
    ]
    deleted_indices -= matched.keys()
    deleted_paths = [frame_paths[index] for index in sorted(deleted_indices)]
    warnings = [
        *create_file_warnings(FileCondition.UNRECOGNIZED_FORMAT, unrecognized_paths),
        *create_file_warnings(FileCondition.LISTED_WITHOUT_FILE, listed_paths),
        *create_file_warnings(FileCondition.DELETED_FRAME, deleted_paths),
    ]
    return AnnotationCollection(
        annotations_by_frame, unmatched, warnings, account, frozenset(deleted_indices)
    )


def merge_collection(
    collection: AnnotationCollection, frame_paths: Sequence[Path]
) -> AnnotationCollection:
    """Apply `merge_exports` to each frame, and warn about those that keep several annotations."""
    annotations_by_frame = {
        index: merge_exports(annotations, frame_paths[index])
        for index, annotations in collection.annotations_by_frame.items()
    }
    merged_paths = [
        frame_paths[index] for index, merged in annotations_by_frame.items() if len(merged) > 1
    ]
    warnings = create_file_warnings(FileCondition.MERGED_ANNOTATIONS, merged_paths)
    return replace(
        collection,
        annotations_by_frame=annotations_by_frame,
        warnings=collection.warnings + warnings,
        account=_count_used_annotations(
            collection.account, collection.annotations_by_frame, annotations_by_frame
        ),
    )


def require_annotations_matched(collection: AnnotationCollection, first_frame_path: Path) -> None:
    """Check that every annotation that is not empty matches a frame.

    One matching frame suffices for a video, because a drive usually keeps only some of its frames.

    Args:
        collection: The annotations.
        first_frame_path: An example of the expected names, for the error message.

    Raises:
        AlenvError: If one does not.
    """
    for annotation in collection.unmatched_annotations:
        is_file_used = collection.account.file_statuses[annotation.path] is FileStatus.USED
        if not (annotation.is_empty or (annotation.video_position and is_file_used)):
            raise AlenvError(str(create_unmatched_warning(annotation, first_frame_path)))


def create_unmatched_warning(
    annotation: Annotation, first_frame_path: Path
) -> UnmatchedAnnotationWarning:
    """Create the warning that `annotation` matches no frame, with `first_frame_path` as example."""
    return UnmatchedAnnotationWarning(
        annotation.path, annotation.candidate_paths[0], first_frame_path
    )


def _find_imported_ids(exports: Iterable[Export], select_unbound: _Selector) -> set[int]:
    """Load the classes of `exports`, and return the `id` of each annotation that is not unbound."""
    annotations: list[Annotation] = []
    for export in exports:
        export.annotations = _load_classes(export.annotations)
        annotations += export.annotations
    return set(map(id, annotations)).difference(map(id, select_unbound(annotations)))


def _match_export(
    export: Export, location: str, matcher: FrameMatcher, imported_ids: Set[int]
) -> list[_Outcome]:
    """Return the outcome of each annotation of `export`."""
    for path, error in export.deferred_errors.items():
        if matcher.match_paths([path], location) is not None:
            raise error
    outcomes: list[_Outcome] = [
        (entry, FileStatus.IMPORTED) for entry in export.annotations if id(entry) in imported_ids
    ]
    pending = [entry for entry in export.annotations if id(entry) not in imported_ids]
    indices = matcher.match_annotations(pending, location)
    if pending and not outcomes and all(index is None for index in indices):
        raise AlenvError(str(create_unmatched_warning(pending[0], matcher.frame_paths[0])))
    for annotation, index in zip(pending, indices):
        if index is None:
            outcomes.append((annotation, FileStatus.UNMATCHED))
        elif _is_frame_copy(annotation, matcher.frame_paths[index]):
            outcomes.append((annotation, FileStatus.FRAME))
        else:
            outcomes.append((annotation, index))
    return outcomes


def _create_account(export: Export, outcomes: Iterable[_Outcome]) -> AnnotationAccount:
    """Give each file the status of its annotations that is defined first in `FileStatus`."""
    statuses_by_path = defaultdict(set)
    entry_statuses = dict(export.skipped_entries)
    for annotation, outcome in outcomes:
        status = FileStatus.USED if isinstance(outcome, int) else outcome
        statuses_by_path[annotation.path].add(status)
        entry_path = annotation.candidate_paths[0]
        if _is_deleted(annotation):
            entry_statuses[entry_path] = EntryStatus.DELETED
        elif entry_path != annotation.path:
            is_matched = status is not FileStatus.UNMATCHED
            entry_statuses[entry_path] = EntryStatus.USED if is_matched else EntryStatus.UNMATCHED
    file_statuses = {
        path: next(status for status in FileStatus if status in statuses)
        for path, statuses in statuses_by_path.items()
    }
    return AnnotationAccount(export.file_statuses | file_statuses, entry_statuses)


def _count_used_annotations(
    account: AnnotationAccount,
    matched: Mapping[int, Sequence[Annotation]],
    used: Mapping[int, Sequence[Annotation]],
) -> AnnotationAccount:
    """Count the shapes of `used`, and mark the files that only `matched` has as duplicates."""
    used_annotations = list(chain(*used.values()))
    used_paths = {annotation.path for annotation in used_annotations}
    dropped_statuses = {
        annotation.path: (
            FileStatus.METADATA
            if annotation.format_name == FRAME_LIST_FORMAT
            else FileStatus.DUPLICATE
        )
        for annotation in chain(*matched.values())
        if annotation.path not in used_paths
    }
    class_counts = Counter(chain(*(annotation.shape_classes for annotation in used_annotations)))
    key_counts: Counter[ClassKey] = Counter()
    for source_class, count in class_counts.items():
        key_counts[get_primary_key(source_class)] += count
    return replace(
        account,
        file_statuses={**account.file_statuses, **dropped_statuses},
        shape_counts=dict(sorted((get_spelling(key), count) for key, count in key_counts.items())),
    )


def _load_classes(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Load the classes in parallel. Only rasters need decoding, so only they go to workers."""
    masks = [mask for mask in annotations if mask.is_raster and not mask.classes]
    loaded_masks = map_parallel(methodcaller("load_classes"), masks, "Reading masks")
    loaded_by_id = dict(zip(map(id, masks), list(loaded_masks)))
    return [loaded_by_id.get(id(entry)) or entry.load_classes() for entry in annotations]


def _is_deleted(annotation: Annotation) -> bool:
    return bool(annotation.video_position and annotation.video_position.is_deleted)


def _is_frame_copy(annotation: Annotation, frame_path: Path) -> bool:
    """Return True if `annotation` is an export's copy of the frame, misclassified as a mask.

    A rendered or very dark frame is as uniform as a mask.
    """
    path = annotation.path
    has_frame_name = annotation.is_raster and path.name.endswith(frame_path.name)
    if not has_frame_name or is_mask_keyword(path.parent.name) or not frame_path.is_file():
        return False
    content = files.read_bytes(path)
    return len(content) == frame_path.stat().st_size and content == frame_path.read_bytes()
