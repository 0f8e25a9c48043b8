"""Scout: a search for rare obstacles that needs no description of them."""

from functools import cached_property

import numpy as np

from alenv.agent import Observation, masked_argmax
from alenv.errors import validate_integer
from alenv.parts import cues
from alenv.parts.follow_up import FollowUp
from alenv.parts.scenes import Scenes
from alenv.query.observation import can_fit_learner, get_picks
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem

_MAX_RARE_FRACTION = 0.2  # above this fraction of predicted positives, obstacles are not rare


class Scout:
    """Searches for a novel region in an image that differs from the picks.

    The target may not be novel, so each pick without an obstacle increases the weight of covering
    typical images. After the first obstacle, `FollowUp` selects likely obstacles that differ from
    the labelled ones. If the learner predicts that obstacles are common, only coverage is used.

    Args:
        problem: The query problem.
        rng: The source of tie-breaking.
        k: The number of top patches that are averaged, so the smallest region that scores in full.
        variety: The penalty, in standard deviations, for an image that is identical to a pick.
        patience: The number of picks after which coverage has the same weight as novelty.
    """

    kind = "query"

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        k: int = 32,
        variety: float = 3.0,
        patience: int = 20,
    ) -> None:
        self.problem, self.rng, self.pooling = problem, rng, Pooling("topk", k)
        self.similarity_penalty = variety
        self.coverage_ramp_length = validate_integer("patience", patience)
        self.scenes = Scenes(problem)

    @cached_property
    def novelty(self) -> np.ndarray:
        """Z-scores of shape [images, patches]; lazy, since a `start` agent may never act."""
        return cues.novelty(self.problem)

    @cached_property
    def follow_up(self) -> FollowUp:
        """The rule after the first obstacle, with novelty as its cue."""
        return FollowUp(self.problem, [self.novelty], self.pooling.k)

    def act(self, observation: Observation) -> int:
        """Return the best legal action by the search, follow-up or coverage score."""
        if can_fit_learner(observation):
            scores = self.follow_up.score_actions(observation)
            self.patch_scores = self.follow_up.patch_scores
            if self.follow_up.positive_fraction > _MAX_RARE_FRACTION:
                scores = self.scenes.compute_coverage_gain(get_picks(observation))
        else:
            scores = self.compute_search_scores(get_picks(observation))
        return masked_argmax(scores, observation["action_mask"], self.rng)

    def compute_search_scores(self, picks: np.ndarray) -> np.ndarray:
        """Score the actions before the first obstacle, and set `patch_scores` for `explain`.

        Args:
            picks: The actions taken so far, of shape [picks].

        Returns:
            Scores in standard deviations, of shape [actions].
        """
        self.patch_scores = self.novelty
        coverage_weight = len(picks) / self.coverage_ramp_length
        coverage_gains = cues.standardize_scores(self.scenes.compute_coverage_gain(picks))
        scores = self.problem.pool_patch_scores(self.novelty, self.pooling)
        return self.apply_similarity_penalty(scores, picks) + coverage_weight * coverage_gains

    def apply_similarity_penalty(self, scores: np.ndarray, picks: np.ndarray) -> np.ndarray:
        """Standardize `scores`, of shape [actions], and penalize the similarity to `picks`."""
        similarities = self.scenes.compute_max_similarity(picks)
        return cues.standardize_scores(scores) - self.similarity_penalty * similarities

    def explain(self, action: int) -> np.ndarray:
        """Return the last rule's score for each patch in the image of `action`."""
        return self.patch_scores[self.problem.get_action_images(action)]
