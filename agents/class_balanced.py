"""Class-balanced sampling (Cai, Xu, Liew and Foo, CVPR 2021).

The paper's regions are superpixels, and here they are the actions. The fraction of the regions that
each class dominates is estimated from the candidates.
"""

from typing import Any

import numpy as np

from alenv.agent import Observation
from alenv.errors import validate_integer
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import MAX_SAMPLED_PATCHES, CandidateSample
from alenv.query.committee import Trainer
from alenv.query.disagreement import find_top_two
from alenv.query.problem import QueryProblem


class ClassBalanced(BatchAgent):
    """Selects the actions with the highest uncertainty times exp(-their class's frequency).

    An action's uncertainty is the mean over its patches of the second-best probability divided by
    the best. Its class is the one predicted for most of its patches. Actions are random until two
    classes are labelled.

    Args:
        problem: The region problem.
        rng: The source of sampling and tie-breaking.
        sample: The number of random patches that are scored for each batch.
    """

    kind = "region"

    def __init__(
        self, problem: QueryProblem, rng: np.random.Generator, sample: int = MAX_SAMPLED_PATCHES
    ) -> None:
        super().__init__(problem, rng)
        self.sample_size, self.trainer = validate_integer("sample", sample), Trainer(problem)

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the `count` candidates with the highest weighted uncertainty."""
        mask, model = observation["action_mask"], self.trainer.fit_observed(observation)
        candidates = CandidateSample.from_pool(self.problem, self.rng, mask, self.sample_size)

        def compute_statistics(images: Any, patches: Any) -> np.ndarray:
            probabilities = model.compute_probabilities(images, patches)[0]
            classes, margins = find_top_two(probabilities)
            votes = classes == np.arange(len(probabilities))[:, None, None]
            return np.vstack([1 - margins[None] / probabilities.max(axis=0), votes])

        statistics = candidates.compute_scores(compute_statistics)  # [1 + classes, candidates]
        uncertainties, (dominant_classes, _) = statistics[0], find_top_two(statistics[1:])
        frequencies = np.bincount(dominant_classes) / len(candidates)
        scores = uncertainties * np.exp(-frequencies)[dominant_classes]
        return candidates.select_top(scores, mask, self.rng, count)
