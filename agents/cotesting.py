"""Co-Testing (Dima and Hebert, section II-D): QBBAG's rule with one member for each sensor view."""

import numpy as np

from alenv.agents.qbbag import Qbbag
from alenv.errors import Unfit
from alenv.parts.initial_agent import InitialAgentFactory
from alenv.query.committee import Committee
from alenv.query.problem import QueryProblem


class CoTesting(Qbbag):
    """Fits one learner on each view, and selects the action on which they disagree most.

    Args:
        problem: The query problem.
        rng: The source of random actions and tie-breaking.
        start: The agent that takes the first actions.
        seed_images: The number of those actions. If None, `start` acts until two classes are
            labelled.
        disagreement: "kl", the members' mean KL divergence from their mean, or "vote_entropy".
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.

    Raises:
        Unfit: If the task has one view, or the learner's principal components mix the views.
    """

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        start: InitialAgentFactory = "udf",
        seed_images: int | None = 5,
        disagreement: str = "kl",
        pooling: str = "topk",
        k: int = 8,
    ) -> None:
        view_count = len(problem.views)
        if view_count < 2:
            raise Unfit(f"views={list(problem.views)}; Co-Testing requires two or more views")
        if problem.scaling.axes is not None:
            raise Unfit(
                "the learner's principal components mix the views; Co-Testing requires "
                "two or more views and a learner without components or whiten"
            )
        super().__init__(problem, rng, start, seed_images, view_count, disagreement, pooling, k)

    def fit_committee(self, inputs: np.ndarray, labels: np.ndarray) -> Committee:
        """Fit one member on each view's columns of `inputs`, of shape [patches, inputs]."""
        return self.trainer.fit_views(inputs, labels, list(self.problem.views.values()))
