"""An on-disk cache of per-frame features.

An entry is `cache/<hash of the settings and size>/<frame identity>.npy` in the data directory.
Entries are written atomically, so concurrent commands can share the cache, and an interrupted
command keeps the entries that it completed.
"""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from alenv.features.execution import ExecutionPlan
from alenv.features.extractors import Extractor
from alenv.media.images import FramePixels, Size
from alenv.media.source import ReadableFrame
from alenv.utils.files import get_data_directory, hash_json, read_json, write_array, write_json
from alenv.utils.parallel import map_parallel

Views = Mapping[str, np.ndarray]  # each of shape [patches, features]
BatchFunction = Callable[[Sequence[FramePixels]], Sequence[Views]]


@dataclass(frozen=True)
class FrameCache:
    """The cached results of one function on frames of one size, keyed by frame identity.

    Attributes:
        directory: Contains the entries and `views.json`.
        size: The width and height at which frames are decoded.
        compute_batch: Maps a batch of decoded frames to the views of each.
        get_execution_plan: Returns how to parallelize `compute_batch`. It is called only if an
            entry is missing, because it may load a model.
    """

    directory: Path
    size: Size
    compute_batch: BatchFunction
    get_execution_plan: Callable[[], ExecutionPlan] = ExecutionPlan

    @classmethod
    def from_settings(
        cls,
        settings: Any,
        size: Size,
        compute_batch: BatchFunction,
        get_execution_plan: Callable[[], ExecutionPlan],
    ) -> "FrameCache":
        """Open the cache for `settings`: every JSON value besides pixels that affects an entry."""
        directory = get_data_directory() / "cache" / hash_json([settings, size])
        return cls(directory, size, compute_batch, get_execution_plan)

    def __contains__(self, key: str) -> bool:
        try:
            np.load(self.get_path(key), mmap_mode="r")
        except (OSError, ValueError, EOFError):  # missing, or truncated by a power failure
            return False
        return self._views_path.is_file()

    def __getitem__(self, key: str) -> np.ndarray:
        """Load an entry: its views concatenated to shape [patches, features]."""
        return np.load(self.get_path(key))

    def get_path(self, key: str) -> Path:
        """Return the path of the entry for the frame identity `key`."""
        return self.directory / f"{key}.npy"

    @property
    def views(self) -> dict[str, list[int]]:
        """The column indices of each view."""
        return read_json(self._views_path)

    def get_or_compute(self, key: str, pixels: FramePixels) -> Views:
        """Return the views of the frame `key`, computing and storing them on a cache miss."""
        if key in self:
            entry = self[key]
            return {
                name: entry[:, columns[0] : columns[-1] + 1] for name, columns in self.views.items()
            }
        (views,) = self.compute_batch([pixels])
        self.write_entry(key, views)
        return views

    def compute_entries(
        self,
        frames: Iterable[ReadableFrame],
        frame_count: int,
        description: str = "Computing features",
    ) -> None:
        """Compute and store entries, in parallel and in batches.

        Args:
            frames: The frames, which are consumed lazily.
            frame_count: The number of frames.
            description: The progress bar's label.
        """
        if not frame_count:
            return
        plan, iterator = self.get_execution_plan(), iter(frames)
        batches = iter(lambda: list(islice(iterator, plan.batch_size)), [])
        batch_count = ceil(frame_count / plan.batch_size)
        list(
            map_parallel(
                self._add_batch, batches, description, plan.worker_count, item_count=batch_count
            )
        )

    def ensure_entries(
        self, frames: Sequence[ReadableFrame], description: str = "Computing features"
    ) -> "CacheEntries":
        """Compute the missing entries of `frames`, and return the entries of all of them."""
        missing = {frame.identity: frame for frame in frames if frame.identity not in self}
        self.compute_entries(missing.values(), len(missing), description)
        return self.select_entries([frame.identity for frame in frames])

    def select_entries(self, keys: Sequence[str]) -> "CacheEntries":
        """Return the entries for the frame identities `keys`, without loading them."""
        return CacheEntries(self, keys)

    def clear_if_stale(self, frames: Iterable[ReadableFrame]) -> None:
        """Recompute the first cached frame of `frames`, and clear the cache if the result differs.

        A user's extractor may depend on weights or environment variables that no setting names.
        """
        if frame := next((frame for frame in frames if frame.identity in self), None):
            (views,) = self.compute_batch([frame.read_pixels(self.size)])
            if not np.array_equal(np.hstack(list(views.values())), self[frame.identity]):
                shutil.rmtree(self.directory)

    def _add_batch(self, frames: Sequence[ReadableFrame]) -> None:
        missing = [frame for frame in frames if frame.identity not in self]
        if missing:
            batch_views = self.compute_batch([frame.read_pixels(self.size) for frame in missing])
            for frame, views in zip(missing, batch_views, strict=True):
                self.write_entry(frame.identity, views)

    def write_entry(self, key: str, views: Views) -> None:
        """Store `views` as the entry of the frame identity `key`."""
        columns = compute_view_columns(views)
        if not self._views_path.is_file() or self.views != columns:
            write_json(self._views_path, columns)
        write_array(self.get_path(key), np.hstack(list(views.values())))

    @property
    def _views_path(self) -> Path:
        return self.directory / "views.json"


@dataclass(frozen=True)
class CacheEntries:
    """A sequence of cache entries, each loaded on access.

    Attributes:
        cache: The cache that stores them.
        keys: Their frame identities.
    """

    cache: FrameCache
    keys: Sequence[str]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.cache[self.keys[index]]

    def delete_files(self) -> None:
        """Remove these entries from the cache."""
        for key in self.keys:
            self.cache.get_path(key).unlink(missing_ok=True)


def open_patch_cache(extractor: Extractor, size: Size, channels: Iterable[str] = ()) -> FrameCache:
    """Open the cache of patch features.

    Args:
        extractor: Computes the features.
        size: The width and height at which frames are decoded.
        channels: The names of the frames' extra channels.
    """
    settings = ["patches", extractor.settings, list(channels)]
    return FrameCache.from_settings(
        settings, size, extractor.extract_batch_views, extractor.get_execution_plan
    )


def open_cell_cache(extractor: Extractor, size: Size, grid: tuple[int, int]) -> FrameCache:
    """Open the cache of cell features, whose only view is `cells`.

    Args:
        extractor: Computes the features.
        size: The width and height at which scenes are decoded.
        grid: The rows and columns of cells.
    """
    compute_batch = partial(_extract_cell_views, extractor=extractor, grid=grid)
    settings = ["cells", extractor.cell_settings, grid]
    return FrameCache.from_settings(settings, size, compute_batch, extractor.get_execution_plan)


def compute_view_columns(views: Views) -> dict[str, list[int]]:
    """Return the column indices that each view has after concatenating `views` in order."""
    ends = np.cumsum([view.shape[1] for view in views.values()]).tolist()
    return {name: list(range(start, end)) for name, start, end in zip(views, [0, *ends], ends)}


def _extract_cell_views(
    scenes: Sequence[FramePixels], extractor: Extractor, grid: tuple[int, int]
) -> list[Views]:
    return [{"cells": extractor.extract_scene_cells(scene.color, grid)} for scene in scenes]
