"""The division of an image's patch grid into regions."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from alenv.errors import AlenvError
from alenv.utils.arrays import as_read_only


@dataclass(frozen=True)
class RegionLayout:
    """Regions in row-major order. If `shape` does not divide `grid`, the last ones are smaller.

    Attributes:
        grid: The rows and columns of patches in an image.
        shape: The rows and columns of patches in a region, at most `grid`.
    """

    grid: tuple[int, int]
    shape: tuple[int, int]

    @classmethod
    def from_name(cls, region: Any, grid: tuple[int, int]) -> Self:
        """Create the layout for "patch", "image", or rows and columns of patches such as "4x4".

        Raises:
            AlenvError: If `region` is none of these.
        """
        aliases = {"patch": "1x1", "image": f"{grid[0]}x{grid[1]}"}
        match = re.fullmatch(r"([1-9][0-9]*)x([1-9][0-9]*)", aliases.get(str(region), str(region)))
        if not match:
            raise AlenvError(
                "region must be patch, image, or rows and columns of patches such as 4x4; "
                f"got {region!r}."
            )
        return cls(grid, (min(int(match[1]), grid[0]), min(int(match[2]), grid[1])))

    @cached_property
    def boxes(self) -> np.ndarray:
        """The left, top, right and bottom of each region in patches, half-open: [regions, 4]."""
        tops, lefts = np.mgrid[: self.grid[0] : self.shape[0], : self.grid[1] : self.shape[1]]
        rights = np.minimum(lefts + self.shape[1], self.grid[1])
        bottoms = np.minimum(tops + self.shape[0], self.grid[0])
        return as_read_only(np.stack([lefts, tops, rights, bottoms], axis=-1).reshape(-1, 4))

    @property
    def region_count(self) -> int:
        """The number of regions in an image."""
        return len(self.boxes)

    @property
    def patch_count(self) -> int:
        """The number of patches in a region of full size."""
        return self.shape[0] * self.shape[1]

    @cached_property
    def patch_indices(self) -> np.ndarray:
        """The patches of each region, [regions, patches]. Padding repeats the image's edge."""
        rows, columns = self._compute_coordinates()
        indices = np.ravel_multi_index((rows, columns), self.grid, mode="clip")
        return as_read_only(indices)

    @cached_property
    def is_padding(self) -> np.ndarray:
        """Whether each entry of `patch_indices` lies outside the image, [regions, patches]."""
        rows, columns = self._compute_coordinates()
        return as_read_only((rows >= self.grid[0]) | (columns >= self.grid[1]))

    def _compute_coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        row_offsets, column_offsets = np.divmod(np.arange(self.patch_count), self.shape[1])
        return self.boxes[:, 1:2] + row_offsets, self.boxes[:, :1] + column_offsets
