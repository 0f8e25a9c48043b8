"""ClaSP PE (Lüth and others, TMLR 2026): class-stratified scheduled power predictive entropy.

The constants are those of `class_power_pe66_exp` in the authors' nnActive. Two adaptations: every
labelled class is a stratum, since a task has no background class; and the quotas carry over from
one batch to the next, so that a batch can be smaller than the number of classes.
"""

from collections import Counter
from typing import Any

import numpy as np

from alenv.agent import Observation
from alenv.errors import AlenvError, validate_integer
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import MAX_SAMPLED_PATCHES, CandidateSample
from alenv.query.committee import Trainer
from alenv.query.disagreement import compute_class_entropy
from alenv.query.observation import get_picks
from alenv.query.problem import QueryProblem

_MAX_BETA = 100.0  # the inverse scale of the noise grows exponentially from 1 to this value
_UNSTRATIFIED = -1  # the last row of the scores, which is the entropy alone
_MIN_SCORE = 1e-30  # keeps logarithms finite


class Clasp(BatchAgent):
    """Selects actions for each class in turn by probability times entropy, and the rest by entropy.

    An action's score is the mean over its patches. Gumbel noise is added to the log score, and
    decreases as the budget is spent. Actions are random until two classes are labelled.

    Args:
        problem: The region problem.
        rng: The source of sampling, of the noise and of the order of the classes.
        stratified_fraction: The fraction of the picks that is divided among the classes.
        sample: The number of random patches that are scored for each batch.
    """

    kind = "region"

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        stratified_fraction: float = 0.66,
        sample: int = MAX_SAMPLED_PATCHES,
    ) -> None:
        super().__init__(problem, rng)
        if not (isinstance(stratified_fraction, int | float) and 0 <= stratified_fraction <= 1):
            raise AlenvError(
                f"stratified_fraction={stratified_fraction!r}; expected a number from 0 to 1."
            )
        self.stratified_fraction = stratified_fraction
        self.sample_size, self.trainer = validate_integer("sample", sample), Trainer(problem)
        self.class_queue: list[int] = []  # the classes that have not had their turn

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return each stratum's quota of the candidates with the highest noisy scores."""
        mask, model = observation["action_mask"].copy(), self.trainer.fit_observed(observation)
        candidates = CandidateSample.from_pool(self.problem, self.rng, mask, self.sample_size)

        def score_strata(images: Any, patches: Any) -> np.ndarray:
            probabilities = model.compute_probabilities(images, patches)[0]
            entropies = compute_class_entropy(probabilities)
            return np.vstack([probabilities * entropies, entropies[None]])

        scores = candidates.compute_scores(score_strata)  # [classes + 1, candidates]
        beta = self.compute_beta(observation)
        actions: list[int] = []
        for stratum, quota in self.assign_quotas(observation, min(count, len(candidates))).items():
            exponentials = self.rng.standard_exponential(len(candidates), np.float32)
            gumbel_noise = -np.log(exponentials + _MIN_SCORE)
            noisy_scores = np.log(np.maximum(scores[stratum], _MIN_SCORE)) + gumbel_noise / beta
            actions += candidates.select_top(noisy_scores, mask, self.rng, quota)
            mask[actions] = 0
        return actions

    def compute_beta(self, observation: Observation) -> float:
        """Return the inverse scale of the noise, from the fraction of the budget that is spent."""
        return _MAX_BETA ** float(observation["costs"].sum() / self.problem.budget)

    def assign_quotas(self, observation: Observation, count: int) -> Counter[int]:
        """Divide the next `count` picks among the classes and `_UNSTRATIFIED`."""
        first_pick = len(get_picks(observation))
        start, stop = (int(self.stratified_fraction * n) for n in (first_pick, first_pick + count))
        classes = np.flatnonzero(self.problem.label_schema.count_labels(observation["labels"]))
        while len(self.class_queue) < stop - start:
            self.class_queue += self.rng.permutation(classes).tolist()
        strata = [self.class_queue.pop(0) for _ in range(stop - start)]
        return Counter(strata + [_UNSTRATIFIED] * (count - len(strata)))
