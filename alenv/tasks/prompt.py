"""A text description of the target class, and its match scores with a pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alenv.tasks.store import ThumbnailArchive, decode_thumbnail
from alenv.utils.arrays import as_read_only


@dataclass(frozen=True, eq=False)
class Prompt:
    """A description, and how well each image and patch of a pool matches it.

    Attributes:
        words: The phrases of the description.
        frames: The highest cosine similarity of each image with a phrase, [images].
        patches: The highest cosine similarity of each patch with a phrase, [images, patches].
        pictures: A sequence with a PIL image for each pool image, or None if there are none.
    """

    words: tuple[str, ...]
    frames: np.ndarray
    patches: np.ndarray
    pictures: Any = None

    def select_frames(self, indices: np.ndarray, thumbnails: ThumbnailArchive | None) -> "Prompt":
        """Restrict the prompt to one seed's pool.

        Args:
            indices: The task's frames that form the pool, [images].
            thumbnails: The task's thumbnails, if it has any.

        Returns:
            A read-only copy that references neither the other frames nor `indices`, so that an
            agent cannot recover a frame's position in the drive.
        """
        return Prompt(
            self.words,
            as_read_only(self.frames[indices].astype(np.float32)),
            as_read_only(self.patches[indices].astype(np.float32)),
            thumbnails and _InMemoryThumbnails(thumbnails.read_jpegs(indices)),
        )


class _InMemoryThumbnails(Sequence):
    """Thumbnails held as JPEG bytes, which expose neither their archive nor their indices in it."""

    def __init__(self, jpegs: list[bytes]) -> None:
        self._jpegs = jpegs

    def __len__(self) -> int:
        return len(self._jpegs)

    def __getitem__(self, index: Any) -> Any:
        return decode_thumbnail(self._jpegs[index])
