"""The patch features of indexed frames, read directly from the shared feature cache."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import value_indices

from alenv.features.cache import FrameCache, open_patch_cache
from alenv.features.extractors import Extractor
from alenv.media.images import Size
from alenv.media.scan import FrameEntry
from alenv.media.source import iter_readable_frames


class CachedFeatureArray:
    """A read-only [frames, patches, features] array that is backed by the cache's files.

    It supports NumPy indexing on the first two axes. A long drive is neither copied on disk nor
    held in memory.

    Args:
        cache: The feature cache.
        cache_keys: The key of each frame, all present in `cache`.

    Attributes:
        cache: The feature cache.
        views: The feature columns of each view.
        shape: (frames, patches, features).
        dtype: The stored data type.
    """

    def __init__(self, cache: FrameCache, cache_keys: Sequence[str]) -> None:
        self.cache, self.views = cache, cache.views
        self._paths = [str(cache.get_path(key)) for key in cache_keys]
        first_frame = np.load(self._paths[0], mmap_mode="r")
        self.shape, self.dtype = (len(cache_keys), *first_frame.shape), first_frame.dtype
        self._header_bytes = first_frame.offset

    @property
    def version(self) -> list[Any]:
        """A value that changes with the extractor's settings, and when the cache is cleared."""
        directory = self.cache.directory
        return [directory.name, (directory / "views.json").stat().st_mtime_ns]

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: Any) -> np.ndarray:
        frames, patches = index if isinstance(index, tuple) else (index, None)
        if patches is not None and slice in (type(frames), type(patches)):
            return self[frames][..., patches, :]
        frames = np.arange(len(self))[frames]
        if patches is None:
            features = np.empty((np.size(frames), *self.shape[1:]), self.dtype)
            for frame, buffer in zip(np.ravel(frames).tolist(), features):
                self._read_frame(frame, buffer)
            return features.reshape(*np.shape(frames), *self.shape[1:])
        frames, patches = np.broadcast_arrays(frames, patches)
        features = np.empty((*frames.shape, self.shape[2]), self.dtype)
        buffer = np.empty(self.shape[1:], self.dtype)
        for frame, positions in value_indices(np.atleast_1d(frames)).items():
            self._read_frame(frame, buffer)
            np.atleast_2d(features)[positions] = buffer[np.atleast_1d(patches)[positions]]
        return features

    def iter_sample(self, max_count: int) -> Iterator[np.ndarray]:
        """Yield the [patches, features] of at most `max_count` evenly spaced frames."""
        return (self[index] for index in range(0, len(self), -(-len(self) // max_count)))

    def _read_frame(self, frame_index: int, buffer: np.ndarray) -> None:
        with open(self._paths[frame_index], "rb") as file:  # noqa: PTH123
            file.seek(self._header_bytes)
            file.readinto(buffer.data.cast("B"))


def load_features(
    entries: Sequence[FrameEntry], extractor: Extractor, size: Size
) -> CachedFeatureArray:
    """Return the patch features of frames. Only frames that the cache lacks are decoded.

    Args:
        entries: At least one usable frame. All have the same extra channels.
        extractor: The feature extractor.
        size: The working (width, height).

    Returns:
        [frames, patches, features], in the order of `entries`.
    """
    cache = open_patch_cache(extractor, size, entries[0].frame.channels)
    if not extractor.is_built_in:
        cache.clear_if_stale(entry.frame for entry in entries)
    fill_cache(cache, entries, "Computing features")
    return CachedFeatureArray(cache, [entry.cache_key for entry in entries])


def fill_cache(cache: FrameCache, entries: Sequence[FrameEntry], description: str) -> None:
    """Compute the cache files that are missing or truncated.

    Args:
        cache: The cache to fill.
        entries: The frames that it must contain afterwards.
        description: The label of the progress bar.
    """
    # Valid files all have one size, and comparing sizes is much faster than opening each file.
    valid_keys = (entry.cache_key for entry in entries if entry.cache_key in cache)
    expected_bytes = next((_get_file_size(cache.get_path(key)) for key in valid_keys), -1)
    missing_frames = {
        entry.cache_key: entry.frame
        for entry in entries
        if _get_file_size(cache.get_path(entry.cache_key)) != expected_bytes
    }
    readable_frames = iter_readable_frames(missing_frames.values(), cache.size)
    cache.compute_entries(readable_frames, len(missing_frames), description)


def _get_file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
