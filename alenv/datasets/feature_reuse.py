"""Refills the frame cache from stored tasks, so that no frame's features are computed twice.

The cache entries of a public dataset are deleted once its tasks are stored. A `frames.json` beside
the feature arrays records the entry that each of their rows came from.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from alenv.errors import AlenvError
from alenv.features.cache import FrameCache
from alenv.media.source import Frame
from alenv.tasks import store
from alenv.utils.files import read_json, write_json

_FILE_NAME = "frames.json"


def record_frames(
    directory: Path,
    feature_cache: FrameCache,
    views: Mapping[str, Sequence[int]],
    frames_by_stem: Mapping[str, Sequence[Frame]],
) -> None:
    """Record which frames a dataset's feature arrays contain.

    Args:
        directory: The directory of the arrays.
        feature_cache: The cache that the features came from.
        views: The feature columns of each view.
        frames_by_stem: For the file stem of each feature array, the frame of each row.
    """
    keys = {stem: [frame.identity for frame in frames] for stem, frames in frames_by_stem.items()}
    document = {"cache": feature_cache.directory.name, "views": views, "keys": keys}
    write_json(directory / _FILE_NAME, document)


def restore_cache_entries(feature_cache: FrameCache, frames: Sequence[Frame]) -> None:
    """Copy the entries of `frames` that `feature_cache` lacks from the tasks that contain them."""
    missing_keys = {frame.identity for frame in frames if frame.identity not in feature_cache}
    for directory in store.list_array_directories() if missing_keys else ():
        # The features of a task that is corrupt, or is being replaced, are computed again.
        with suppress(AlenvError, FileNotFoundError):
            document = read_json(directory / _FILE_NAME)
            if document["cache"] != feature_cache.directory.name:
                continue
            view_columns = document["views"].items()
            for stem, keys in document["keys"].items():
                for key, features in zip(keys, store.map_array(directory / f"{stem}.npy")):
                    if key in missing_keys:
                        views = {name: features[:, columns] for name, columns in view_columns}
                        feature_cache.write_entry(key, views)
                        missing_keys.remove(key)
