"""Query-by-Bagging (Dima and Hebert, sections II-B and IV-C).

The paper does not cover the case of one labelled class. All members then agree, so the action is
random.
"""

from functools import partial

import numpy as np

from alenv.agent import Observation, random_legal
from alenv.errors import validate_integer
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import CandidateSample
from alenv.parts.initial_agent import (
    InitialAgentFactory,
    create_initial_agent,
    get_initial_explanation,
)
from alenv.query.committee import Committee, Trainer, draw_bootstrap_counts
from alenv.query.disagreement import get_disagreement_measure
from alenv.query.observation import can_fit_learner, get_picks
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem

_MAX_ACTION_COUNT = 8192  # each candidate costs one prediction for each member


class Qbbag(BatchAgent):
    """Fits a bagged committee, and selects the action on which its members disagree most.

    In region query, each batch is the best of a sample of at most 8,192 actions.

    Args:
        problem: The query problem.
        rng: The source of bootstrap samples, random actions and tie-breaking.
        start: The agent that takes the first actions.
        seed_images: The number of those actions. If None, `start` acts until two classes are
            labelled.
        members: The size of the committee, from 2 to 1,000.
        disagreement: "kl", the members' mean KL divergence from their mean, or "vote_entropy".
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.
    """

    kind = ("query", "region")
    parts = ("start",)

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        start: InitialAgentFactory = "udf",
        seed_images: int | None = 5,
        members: int = 15,
        disagreement: str = "kl",
        pooling: str = "topk",
        k: int = 8,
    ) -> None:
        super().__init__(problem, rng)
        self.initial_agent = create_initial_agent(start, problem, rng)
        if seed_images is not None:
            validate_integer("seed_images", seed_images, 0)
        self.initial_pick_count = seed_images
        self.member_count = validate_integer("members", members, 2, 1000)
        get_disagreement_measure(disagreement)  # validates the name
        self.disagreement, self.pooling = disagreement, Pooling(pooling, k)
        self.trainer = Trainer(problem)
        self.committee: Committee | None = None

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the `count` candidates with the highest pooled disagreement."""
        problem, mask = self.problem, observation["action_mask"]
        if not can_fit_learner(observation):
            return [random_legal(mask, self.rng)]
        self.committee = self.fit_committee(*problem.labelled(observation, np.float32))
        candidates = CandidateSample.from_pool(
            problem, self.rng, mask, max_action_count=_MAX_ACTION_COUNT
        )
        score_patches = partial(self.committee.compute_disagreement, self.disagreement)
        scores = candidates.compute_scores(score_patches, self.pooling)
        return candidates.select_top(scores, mask, self.rng, count)

    def fit_committee(self, inputs: np.ndarray, labels: np.ndarray) -> Committee:
        """Fit each member on a bootstrap sample of `inputs`, of shape [patches, inputs]."""
        counts = draw_bootstrap_counts(self.member_count, len(labels), self.rng)
        return self.trainer.fit_bagged(inputs, labels, counts)

    def explain(self, action: int) -> np.ndarray:
        """Return the last committee's disagreement on each patch in the image of `action`."""
        if self.committee is None:
            return get_initial_explanation(self.initial_agent, self.problem, action)
        image = self.problem.get_action_images(action)
        return self.committee.compute_disagreement(self.disagreement, image)

    def is_initial_phase(self, observation: Observation) -> bool:
        """Return True while `start` acts."""
        if self.initial_pick_count is None:
            return not can_fit_learner(observation)
        return len(get_picks(observation)) < self.initial_pick_count
