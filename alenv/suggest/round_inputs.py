"""The inputs of a round: the pool of frames, and which of them are labelled or pending."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from alenv.errors import AlenvError
from alenv.labels import is_positive
from alenv.media import images
from alenv.media.account import InputAccount
from alenv.media.exclusion import ExclusionResult
from alenv.media.files import is_existing_location
from alenv.media.frame_index import FrameIndex
from alenv.media.scan import FrameEntry
from alenv.suggest.label_import import ImportRequest, ImportResult
from alenv.suggest.project import Project
from alenv.suggest.settings import Settings
from alenv.suggest.training_labels import (
    TrainingLabels,
    derive_labels,
    hash_labels,
    update_equivalent_options,
)


@dataclass(frozen=True)
class RoundInputs:
    """Everything that a round knows before it computes features. All indices refer to `pool`.

    Attributes:
        settings: The settings, with `size` and `levels` filled in.
        size: The working (width, height).
        frame_index: All frames of the current drive, including those that are skipped.
        account: The files and frames of the current drive that were used and skipped.
        pool: The frames that the agent sees.
        labels: The patch labels that the stored annotations give for the current class.
        label_import: The result of this round's import.
        exclusion: The result of the exclude list, or None without one.
        offered_frame_ids: The frames of the earlier rounds, in order.
        changed_frame_ids: The frames whose patch labels are new or different in this round.
        missing_frame_count: The number of annotated frames, not excluded, without a usable copy.
    """

    settings: Settings
    size: images.Size
    frame_index: FrameIndex
    account: InputAccount
    pool: list[FrameEntry]
    labels: TrainingLabels
    label_import: ImportResult
    exclusion: ExclusionResult | None
    offered_frame_ids: list[str]
    changed_frame_ids: set[str]
    missing_frame_count: int

    @property
    def grid(self) -> tuple[int, int]:
        """The (rows, columns) of patches."""
        return images.get_patch_grid(self.size)

    @cached_property
    def labeled_indices(self) -> list[int]:
        """The labelled frames: those from rounds in order, then those that no round offered."""
        return [index for index in self._known_indices if self._is_labeled(index)]

    @cached_property
    def pending_indices(self) -> list[int]:
        """The frames that a round offered and that have no labels yet, in order."""
        return [index for index in self._known_indices if not self._is_labeled(index)]

    @property
    def changed_indices(self) -> list[int]:
        """The labelled frames whose labels are new or different in this round."""
        changed_ids = self.changed_frame_ids
        return [index for index in self.labeled_indices if self.pool[index].frame_id in changed_ids]

    @property
    def obstacle_frame_count(self) -> int:
        """The number of labelled frames with an obstacle patch."""
        frame_labels = map(self.get_patch_labels, self.labeled_indices)
        return sum(bool(is_positive(labels).any()) for labels in frame_labels)

    def get_patch_labels(self, index: int) -> np.ndarray:
        """Return the [patches] int8 labels of the labelled frame `pool[index]`."""
        return self.labels.patch_labels[self.pool[index].frame_id]

    def _is_labeled(self, index: int) -> bool:
        return self.pool[index].frame_id in self.labels.patch_labels

    @cached_property
    def _known_indices(self) -> list[int]:
        """The offered frames in order, then the labelled frames that no round offered."""
        indices = {entry.frame_id: index for index, entry in enumerate(self.pool)}
        frame_ids = dict.fromkeys([*self.offered_frame_ids, *self.labels.patch_labels])
        return [indices[frame_id] for frame_id in frame_ids if frame_id in indices]


def load_round_inputs(
    project: Project, settings: Settings, overrides: Mapping[str, Any], is_complete: bool
) -> RoundInputs:
    """Scan the frames, import the annotations, apply the exclude list and derive the labels.

    This computes no features, so that invalid input fails before the slow part of a round.

    Args:
        project: The project, whose stores are updated.
        settings: The settings of this round.
        overrides: Those of them that the current command sets. A location that `masks` only
            inherits may be missing or empty, because its annotations are stored.
        is_complete: Whether the exports cover every frame that they list.

    Returns:
        The inputs, with a non-empty pool.

    Raises:
        AlenvError: If the frames, the annotations, the classes or the exclude list are invalid.
    """
    if settings.frames and "frames" not in overrides and not is_existing_location(settings.frames):
        raise AlenvError(
            f"The stored FRAMES={settings.frames} no longer exists. Pass its new location or any "
            "other drive; the labelled frames are stored."
        )
    frame_index = project.load_drive(settings)
    frame_index.validate_fps(overrides.get("fps"))
    size = settings.size or frame_index.working_size
    settings = structs.replace(settings, size=size, levels=frame_index.levels)
    entries = project.list_drive_entries(frame_index)
    label_import = _import_labels(project, settings, entries, "masks" in overrides, is_complete)
    exclusion = None
    if settings.exclude:
        exclusion = project.frame_store.apply_exclude_list(
            Path(settings.exclude).expanduser(), [*entries, *frame_index.dropped_entries]
        )
    excluded_ids = exclusion.frame_ids if exclusion else set()
    entries += project.load_stored_entries(entries, list(settings.channel))
    entries = [entry for entry in entries if entry.frame_id not in excluded_ids]

    store, offered_frame_ids = project.annotation_store, project.history.offered_frame_ids
    usable_ids = {entry.frame_id for entry in entries if not entry.fault}
    labels = derive_labels(
        store, project.frame_store.frames, usable_ids, settings.class_options, settings.cover, size
    )
    pool = _build_pool(entries, {*labels.patch_labels, *offered_frame_ids})
    if not pool:
        raise AlenvError(f"--exclude={settings.exclude} matches every frame. Remove some lines.")
    digests = hash_labels(labels.patch_labels)
    changed_ids = {frame_id for frame_id, _ in digests.items() - store.index.label_digests.items()}
    store.index.label_digests = digests
    project.scan_cache.save_scans()
    return RoundInputs(
        settings,
        size,
        frame_index,
        frame_index.build_account(settings.frames, project.make_output_predicate()),
        pool,
        labels,
        label_import,
        exclusion,
        offered_frame_ids,
        changed_ids,
        missing_frame_count=len(set(store.frame_ids) - usable_ids - excluded_ids),
    )


def _import_labels(
    project: Project,
    settings: Settings,
    entries: Sequence[FrameEntry],
    is_explicit: bool,
    is_complete: bool,
) -> ImportResult:
    """Import `settings.masks`, and apply a change of `settings.obstacle` to the store."""
    if is_complete and not settings.masks:
        raise AlenvError("--complete requires --masks: the export that lists the frames.")
    request = ImportRequest(settings.masks, settings.class_options, is_explicit, is_complete)
    store, previous_option = project.annotation_store, project.settings.obstacle
    had_labels = bool(store.frame_ids)
    result = project.import_labels(request, entries)
    if settings.obstacle == previous_option:
        return result
    if had_labels and previous_option:
        has_new_annotations = bool(result.revised_frame_ids)
        update_equivalent_options(store, previous_option, settings.obstacle, has_new_annotations)
    elif not settings.masks and not had_labels:
        raise AlenvError(f"--obstacle={settings.obstacle} requires --masks the first time.")
    return result


def _build_pool(entries: Sequence[FrameEntry], known_frame_ids: set[str]) -> list[FrameEntry]:
    """Return the first usable entry of each frame that screening kept or that is already known."""
    usable_entries = [entry for entry in entries if not entry.fault]
    kept_frame_ids = {entry.frame_id for entry in usable_entries if not entry.is_duplicate}
    pool_frame_ids = known_frame_ids | kept_frame_ids
    first_entries: dict[str, FrameEntry] = {}
    for entry in usable_entries:
        if entry.frame_id in pool_frame_ids:
            first_entries.setdefault(entry.frame_id, entry)
    return list(first_entries.values())
