"""Margin sampling, or best versus second best (Joshi, Porikli and Papanikolopoulos, CVPR 2009)."""

import numpy as np

from alenv.agent import Observation
from alenv.errors import validate_integer
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import MAX_SAMPLED_PATCHES, CandidateSample
from alenv.query.committee import Trainer
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem


class Margin(BatchAgent):
    """Selects the actions with the smallest gap between the scores of the two best classes.

    The scores are the outputs of `ridge`, and the probabilities of any other learner. Actions are
    random until two classes are labelled.

    Args:
        problem: The region problem.
        rng: The source of sampling and tie-breaking.
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of sampled patches that "topk" averages.
        sample: The number of random patches that are scored for each batch.
    """

    kind = "region"

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        pooling: str = "topk",
        k: int = 8,
        sample: int = MAX_SAMPLED_PATCHES,
    ) -> None:
        super().__init__(problem, rng)
        self.pooling, self.sample_size = Pooling(pooling, k), validate_integer("sample", sample)
        self.trainer = Trainer(problem)

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the `count` candidates with the smallest pooled margins."""
        mask, model = observation["action_mask"], self.trainer.fit_observed(observation)
        candidates = CandidateSample.from_pool(self.problem, self.rng, mask, self.sample_size)
        scores = candidates.compute_scores(
            lambda images, patches: -model.compute_margins(images, patches), self.pooling
        )
        return candidates.select_top(scores, mask, self.rng, count)
