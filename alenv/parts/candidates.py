"""The actions and the patches that an agent scores when it selects a batch.

In image query, these are all actions with all of their patches. A region task can have hundreds of
thousands of actions, so they are a uniform random sample.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from alenv.agent import RandomPick, masked_argmax
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem

MAX_SAMPLED_PATCHES = 32_768
_MIN_ACTION_PATCHES = 64  # fewer actions are sampled before an action has fewer patches than this
_TILE_PATCHES = 4096  # the features of a tile stay in the CPU cache
_WHOLE_POOL_TILE_PATCHES = 8192  # with few features, interpreter overhead dominates below this
MEAN_POOLING = Pooling("mean")

# (images, patches) -> values. The arguments are those of `QueryProblem.read_features`.
PatchFunction = Callable[[Any, Any], np.ndarray]


@dataclass(frozen=True, eq=False)
class CandidateSample:
    """Actions, and the patches by which each of them is scored.

    Attributes:
        actions: Shape [candidates].
        images: The image of each action, of shape [candidates, 1].
        patches: Patch indices in that image, of shape [candidates, patches].
        is_padding: Whether a patch only fills up a region at an image's edge, in the same shape.
        is_whole_pool: Whether the candidates are the pool's images in order, with all patches.
    """

    actions: np.ndarray
    images: np.ndarray
    patches: np.ndarray
    is_padding: np.ndarray
    is_whole_pool: bool = False

    @classmethod
    def from_actions(cls, problem: QueryProblem, actions: np.ndarray) -> Self:
        """Create a sample of `actions`, of shape [candidates], with all of their patches."""
        return cls(
            actions, *problem.get_action_patches(actions), problem.get_action_padding(actions)
        )

    @classmethod
    def from_pool(
        cls,
        problem: QueryProblem,
        rng: np.random.Generator,
        mask: np.ndarray | None = None,
        max_patch_count: int = MAX_SAMPLED_PATCHES,
        max_action_count: int | None = None,
    ) -> Self:
        """Draw candidates. In image query, return the whole pool without using `rng`.

        An action with more than 64 patches is represented by a random subset of at least 64.

        Args:
            problem: The pool.
            rng: The source of the sample.
            mask: The legal actions, of shape [actions], for a sample that serves one batch. With
                None, the sample serves the episode, and has at least one action for each pick.
            max_patch_count: The limit on the number of patches over all candidates.
            max_action_count: The limit on the number of candidates.
        """
        if problem.kind == "query":
            return replace(
                cls.from_actions(problem, np.arange(problem.action_count)), is_whole_pool=True
            )
        if mask is None:
            actions, pick_count = np.arange(problem.action_count), problem.max_pick_count
        else:
            actions, pick_count = np.flatnonzero(mask != 0), problem.batch
        patch_count = max(_MIN_ACTION_PATCHES, max_patch_count // len(actions))
        patch_count = min(patch_count, problem.action_patch_count)
        action_count = min(max_patch_count // patch_count, max_action_count or len(actions))
        action_count = max(action_count, pick_count)
        if action_count < len(actions):
            actions = np.sort(rng.choice(actions, action_count, replace=False, shuffle=False))
        sample = cls.from_actions(problem, actions)
        if patch_count == problem.action_patch_count:
            return sample
        keys = rng.random(sample.patches.shape, np.float32) + sample.is_padding
        selection = np.arange(len(actions))[:, None], keys.argsort(axis=1)[:, :patch_count]
        return cls(actions, sample.images, sample.patches[selection], sample.is_padding[selection])

    def __len__(self) -> int:
        return len(self.actions)

    def iter_tiles(self) -> Iterator[tuple[slice, Any, Any]]:
        """Yield slices that partition the candidates, with the arguments of a `PatchFunction`."""
        tile_size = _WHOLE_POOL_TILE_PATCHES if self.is_whole_pool else _TILE_PATCHES
        step = max(1, tile_size // self.patches.shape[1])
        for start in range(0, len(self), step):
            tile = np.s_[start : start + step]
            if self.is_whole_pool:
                yield tile, tile, None
            else:
                yield tile, self.images[tile], self.patches[tile]

    def map_tiles(self, function: PatchFunction) -> np.ndarray:
        """Apply `function` to each tile, and join its results, of shape [candidates, ...]."""
        return np.concatenate([function(*indices) for _, *indices in self.iter_tiles()])

    def compute_scores(
        self, score_patches: PatchFunction, pooling: Pooling = MEAN_POOLING
    ) -> np.ndarray:
        """Pool the scores of each candidate's patches, without its padding.

        Args:
            score_patches: Returns a new array of shape [..., candidates, patches] for a tile.
            pooling: The reduction over the patches.

        Returns:
            Shape [..., candidates].
        """
        pooled_scores, has_padding = [], self.is_padding.any()
        for tile, images, patches in self.iter_tiles():
            scores = score_patches(images, patches)
            if has_padding:
                scores[..., self.is_padding[tile]] = np.nan
            pooled_scores.append(scores[..., 0] if scores.shape[-1] == 1 else pooling(scores))
        return np.concatenate(pooled_scores, axis=-1)

    def select_best(self, scores: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> int:
        """Return the action that `masked_argmax` selects among the candidates.

        Args:
            scores: Shape [candidates].
            mask: The legal actions, of shape [actions].
            rng: Breaks ties.
        """
        index = masked_argmax(scores, mask[self.actions], rng)
        return type(index)(self.actions[index])

    def select_top(
        self, scores: np.ndarray, mask: np.ndarray, rng: np.random.Generator, count: int
    ) -> list[int]:
        """Return up to `count` legal actions by decreasing score, as `select_best` returns one."""
        if count == 1:
            return [self.select_best(scores, mask, rng)]
        is_legal = mask[self.actions] != 0
        actions, scores = self.actions[is_legal], np.fmax(scores[is_legal], -np.inf)
        count = min(count, len(actions))
        top = rng.permutation(np.flatnonzero(scores >= np.partition(scores, -count)[-count]))
        top = top[np.argsort(-scores[top], kind="stable")[:count]]
        action_type = RandomPick if len(scores) > 1 and scores.min() == scores.max() else int
        return [action_type(action) for action in actions[top]]
