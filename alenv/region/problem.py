"""The data that a region-query agent receives when it is constructed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from alenv.envs.spec import REGION_SPEC
from alenv.labels import IGNORE
from alenv.query.problem import QueryProblem
from alenv.region.layout import RegionLayout
from alenv.utils.arrays import as_read_only


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegionProblem(QueryProblem):
    """A `QueryProblem` whose actions are regions: `image * layout.region_count + region`.

    A region at the edge of an image can be smaller than the others. It is then padded by repeating
    its last row or column of patches. Labels, means and pooled scores exclude the padding.

    `budget` is in the unit of `labelling_cost`, and `examples` is the number of initial regions.

    Attributes:
        layout: The regions of an image.
        labelling_cost: "regions" or "clicks".
    """

    layout: RegionLayout
    labelling_cost: str = "regions"
    kind: ClassVar[str] = REGION_SPEC.name
    is_binary: ClassVar[bool] = False

    @property
    def region_shape(self) -> tuple[int, int]:
        """The rows and columns of patches in a region."""
        return self.layout.shape

    @property
    def action_count(self) -> int:
        """The number of actions."""
        return self.shape[0] * self.layout.region_count

    @property
    def action_patch_count(self) -> int:
        """The number of patches that one action labels, including padding."""
        return self.layout.patch_count

    @property
    def max_pick_count(self) -> int:
        """The number of rows of an observation's `picks`, `labels` and `costs`."""
        return min(self.examples + self.budget, self.action_count)

    @cached_property
    def summary(self) -> np.ndarray:  # type: ignore[override]
        """The mean input of each action, [actions, inputs]. It is computed on first use."""
        step, blocks = self.layout.region_count, []
        for tile in self.iter_tiles():
            blocks.append(self.get_action_means(np.s_[tile.start * step : tile.stop * step]))
        return as_read_only(np.concatenate(blocks))

    def get_action_means(self, actions: Any) -> np.ndarray:
        """Return `summary[actions]`, without computing the other rows."""
        if self.layout.region_count == 1:
            return self.image_means[actions]
        if self.action_patch_count == 1:
            return self.get_action_inputs(actions, np.float32)[..., 0, :]
        has_patch = ~self.get_action_padding(actions)[..., None]
        means = self.read_action_features(actions).mean(axis=-2, dtype=float, where=has_patch)
        return self.scaling(means, np.float32)

    def read_action_labels(self, labels: np.ndarray, actions: Any) -> np.ndarray:
        """Return the rows that `actions` reveal of `labels`, an [images, patches] array."""
        return np.where(
            self.get_action_padding(actions), IGNORE, labels[self.get_action_patches(actions)]
        )

    def read_action_features(self, actions: Any) -> np.ndarray:
        """Return features of shape [actions, action patches, features], with float16 as float32."""
        return self.read_features(*self.get_action_patches(actions))

    def get_action_inputs(self, actions: Any, dtype: Any = np.float64) -> np.ndarray:
        """Return learner inputs of shape [actions, action patches, inputs] in `dtype`."""
        if self.layout.region_count == 1:
            return self.inputs(actions, dtype)
        return self.get_patch_inputs(*self.get_action_patches(actions), dtype)

    def get_action_images(self, actions: Any) -> Any:
        """Return the index of the image that contains each action, in the shape of `actions`."""
        return self._as_indices(actions) // self.layout.region_count

    def get_patch_indices(self, actions: Any, offsets: Any) -> tuple[Any, Any]:
        """Return the image and patch indices of `offsets` into the label rows of `actions`."""
        images, regions = np.divmod(actions, self.layout.region_count)
        return images, self.layout.patch_indices[regions, offsets]

    def group_by_action(self, values: np.ndarray) -> np.ndarray:
        """Rearrange `values` from [images, patches, ...] to [actions, action patches, ...].

        `values` can cover the whole pool or one tile. The result can share its memory.
        """
        shape = (-1, self.action_patch_count, *values.shape[2:])
        if self.action_patch_count == 1 or self.layout.region_count == 1:
            return values.reshape(shape)
        return values.take(self.layout.patch_indices, axis=1).reshape(shape)

    def get_action_padding(self, actions: Any) -> np.ndarray:
        """Return True where an action repeats a patch as padding: [actions, action patches]."""
        return self.layout.is_padding[self._as_indices(actions) % self.layout.region_count]

    def _exclude_padding(self, scores: np.ndarray) -> np.ndarray:
        if not self.layout.is_padding.any():
            return scores
        return np.where(self.get_action_padding(np.s_[: len(scores)]), np.nan, scores)
