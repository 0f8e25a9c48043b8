"""Attaches a text description to a stored query task, and scores the pool against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alenv.errors import AlenvError, NotPreparedError
from alenv.features import siglip
from alenv.features.cache import CacheEntries
from alenv.media.images import FramePixels, Size
from alenv.tasks import store
from alenv.tasks.manifest import QueryManifest
from alenv.utils.files import hash_file, hash_json


def apply_description(stored: store.StoredTask, find: str | Sequence[str]) -> QueryManifest:
    """Score a task's pool against a description, without changing its stored manifest.

    The match scores are cached beside the task's arrays, so each description is scored once.

    Args:
        stored: A query task.
        find: One phrase or several.

    Returns:
        The task's manifest with this description. The fingerprint is unchanged.

    Raises:
        AlenvError: If `stored` is not a query task, or has neither embeddings nor thumbnails.
    """
    manifest = stored.manifest
    if not isinstance(manifest, QueryManifest):
        raise AlenvError(f"find={find!r} requires a query task; got a {manifest.kind} task.")
    phrases = tuple(siglip.normalize_phrases(find))
    if not stored.has_matches(phrases):
        matches = siglip.compute_matches(_load_embeddings(stored), phrases, manifest.grid)
        store.save_matches(stored.directory, phrases, *matches)
    return replace(manifest, find=phrases)


def set_description(name: str, find: Sequence[str]) -> tuple[str, ...]:
    """Store a description in the manifest of a prepared query task.

    Args:
        name: The name of the task.
        find: The phrases of the description.

    Returns:
        The normalized phrases, as stored.

    Raises:
        NotPreparedError: If no task is stored under `name`.
    """
    if not store.has_task(name):
        raise NotPreparedError(
            f"No prepared task is named {name!r}; `alenv list` shows the prepared tasks. "
            "For a simulated task, pass task.find=TEXT to `alenv run`."
        )
    manifest = apply_description(store.read_task(name), find)
    store.write_manifest(name, manifest)
    return manifest.find


@dataclass(frozen=True)
class _ThumbnailFrame:
    """The thumbnail of one pool frame, as a `ReadableFrame`."""

    thumbnails: store.ThumbnailArchive
    index: int
    identity: str

    def read_pixels(self, size: Size) -> FramePixels:
        return FramePixels(np.asarray(self.thumbnails[self.index]))


def _load_embeddings(stored: store.StoredTask) -> CacheEntries | np.ndarray:
    """Return the pool's stored embeddings, or else those of its thumbnails."""
    if stored.embeddings_path.is_file():
        return store.map_array(stored.embeddings_path)
    thumbnails = stored.thumbnails
    if thumbnails is None:
        raise AlenvError(
            "find requires images, but a task created from arrays has no pictures. "
            "Pass `prompt` to `from_arrays`, or prepare the task from images."
        )
    archive_hash = hash_file(thumbnails.path)
    frames = [
        _ThumbnailFrame(thumbnails, index, hash_json([archive_hash, index]))
        for index in range(len(stored.load_array("pool_labels")))
    ]
    return siglip.embed_frames(frames, thumbnails[0].size)
