"""An oracle that balances the classes, after the foreground-aware random baseline of nnActive.

That baseline (Lüth and others, 2025) draws a class and then a random patch that contains it. Here a
region can contain many classes, so the class counts of all picks decide.
"""

import numpy as np

from alenv.agent import Observation, random_legal
from alenv.parts.candidates import CandidateSample
from alenv.query.observation import get_picks
from alenv.query.problem import QueryProblem

_MIN_CLASS_CANDIDATES = 512


class BalancedOracle:
    """Selects the action that most increases the sum over the classes of log(1 + patch count).

    Among single patches, this is a random patch of the class with the fewest picks. The candidates
    are a random sample of the actions that contain each class: 512, or the budget if it is larger.

    Args:
        problem: The region problem, with its hidden labels.
        rng: The source of sampling and tie-breaking.
    """

    kind = "region"
    access = "oracle"

    def __init__(self, problem: QueryProblem, rng: np.random.Generator) -> None:
        self.rng, self.label_schema = rng, problem.label_schema
        self.labels = problem.read_action_labels(problem.hidden.labels, np.s_[:])
        sample_size = max(_MIN_CLASS_CANDIDATES, problem.max_pick_count)
        samples = [
            rng.permutation(np.flatnonzero((self.labels == label).any(axis=1)))[:sample_size]
            for label in range(self.label_schema.class_count)
        ]
        self.candidates = CandidateSample.from_actions(problem, np.unique(np.concatenate(samples)))
        counts = [
            self.label_schema.count_labels(row) for row in self.labels[self.candidates.actions]
        ]
        # Candidates with equal class counts have equal gains, and single patches have few of them.
        self.distinct_counts, self.count_indices = np.unique(counts, axis=0, return_inverse=True)

    def act(self, observation: Observation) -> int:
        """Return the legal candidate with the largest gain."""
        mask = observation["action_mask"]
        if not mask[self.candidates.actions].any():  # only ignored patches remain
            return random_legal(mask, self.rng)
        class_counts = self.label_schema.count_labels(self.labels[get_picks(observation)])
        gains = np.log1p(self.distinct_counts / (1 + class_counts)).sum(axis=1)
        return self.candidates.select_best(gains[self.count_indices.ravel()], mask, self.rng)
