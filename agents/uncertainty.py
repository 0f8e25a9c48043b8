"""Uncertainty sampling (Dima and Hebert, section II-C)."""

from functools import partial
from typing import Any

import numpy as np

from alenv.agent import Observation
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import CandidateSample
from alenv.parts.initial_agent import (
    InitialAgentFactory,
    create_initial_agent,
    get_initial_explanation,
)
from alenv.query.committee import Committee, Trainer
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem


class Uncertainty(BatchAgent):
    """Selects the action whose patches have the highest predictive entropy.

    Args:
        problem: The query problem.
        rng: The source of sampling and tie-breaking.
        start: The agent that acts until two classes are labelled.
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.
    """

    kind: tuple[str, ...] = ("query", "region")
    parts = ("start",)

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        start: InitialAgentFactory = "scout",
        pooling: str = "topk",
        k: int = 8,
    ) -> None:
        super().__init__(problem, rng)
        self.pooling, self.trainer = Pooling(pooling, k), Trainer(problem)
        self.initial_agent = create_initial_agent(start, problem, rng)
        self.model: Committee | None = None

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the `count` candidates with the highest pooled `score_patches`."""
        mask, self.model = observation["action_mask"], self.trainer.fit_observed(observation)
        candidates = CandidateSample.from_pool(self.problem, self.rng, mask)
        scores = candidates.compute_scores(partial(self.score_patches, self.model), self.pooling)
        return candidates.select_top(scores, mask, self.rng, count)

    def explain(self, action: int) -> np.ndarray:
        """Return the last model's score for each patch in the image of `action`."""
        if self.model is None:
            return get_initial_explanation(self.initial_agent, self.problem, action)
        return self.score_patches(self.model, self.problem.get_action_images(action))

    def score_patches(self, model: Committee, images: Any, patches: Any = None) -> np.ndarray:
        """Return the entropy, in nats, of the prediction for each of the selected patches."""
        return model.compute_entropy(images, patches)
