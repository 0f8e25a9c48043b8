"""Prompted: a search for rare obstacles that is guided by a text description."""

from functools import cached_property

import numpy as np

from alenv.agents.scout import Scout
from alenv.parts import cues
from alenv.parts.follow_up import FollowUp
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem

# Relative to a weight of 1 for a patch's own match with the description.
_NOVELTY_WEIGHT, _FRAME_MATCH_WEIGHT = 0.5, 0.25


class Prompted(Scout):
    """Searches for patches that match the task's description and are also novel.

    Novelty separates the object from the backgrounds that co-occur with it. A pick without an
    obstacle penalizes similar images, and the next action follows `Scout`'s search, so a poor
    description wastes at most every second action. After the first obstacle, the agent follows
    `Scout`'s rule with the match as an additional cue.

    Args:
        problem: The query problem, with prompt access.
        rng: The source of tie-breaking.
        k: As for `Scout`.
        variety: As for `Scout`.
        patience: As for `Scout`.
        match_k: The number of top patches that are averaged when the description guides the search.
    """

    access = "prompt"

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        k: int = 32,
        variety: float = 3.0,
        patience: int = 20,
        match_k: int = 8,
    ) -> None:
        super().__init__(problem, rng, k, variety, patience)
        self.patch_matches = cues.standardize_scores(problem.prompt.patches)
        self.match_pooling = Pooling(k=match_k)
        frame_matches = cues.standardize_scores(problem.prompt.frames)[:, None]
        self.prompt_scores = (
            self.patch_matches
            + _NOVELTY_WEIGHT * self.novelty
            + _FRAME_MATCH_WEIGHT * frame_matches
        )

    @cached_property
    def follow_up(self) -> FollowUp:
        """The rule after the first obstacle, with novelty and the match as its cues."""
        return FollowUp(self.problem, [self.novelty, self.patch_matches], self.pooling.k)

    def compute_search_scores(self, picks: np.ndarray) -> np.ndarray:
        """Score the actions by the description after an even number of `picks`, else as `Scout`."""
        if len(picks) % 2:
            return super().compute_search_scores(picks)
        self.patch_scores = self.prompt_scores
        scores = self.problem.pool_patch_scores(self.prompt_scores, self.match_pooling)
        return self.apply_similarity_penalty(scores, picks)
