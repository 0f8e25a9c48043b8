"""Uncertainty Herding (Bae, Oliveira and Sutherland, ICLR 2025; arXiv 2412.20644).

An action is one of the paper's samples. Its embedding is the mean of its patches' standardized
features, scaled to unit length, and its uncertainty is the mean over its patches. As in the
authors' code, each batch is selected from a random subset, which is also the set to be covered.
"""

from typing import Any

import numpy as np

from alenv.agent import Observation, masked_argmax
from alenv.errors import validate_integer
from alenv.labels import has_multiple_classes
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.calibration import apply_temperature, select_temperature
from alenv.parts.candidates import CandidateSample
from alenv.parts.coverage import KernelCoverage
from alenv.parts.similarity import normalize_vectors
from alenv.query.committee import Trainer
from alenv.query.disagreement import find_top_two
from alenv.query.observation import can_fit_learner, get_picks, get_revealed
from alenv.query.problem import QueryProblem

_MAX_CALIBRATION_PATCHES = 4096
_VALIDATION_FRACTION = 0.2
_MIN_SQUARED_DISTANCE = 1e-5  # picks that are closer are duplicates, up to float32 rounding
_MAX_EXPONENT = 40  # avoids subnormal kernel values, which are slow


class UHerding(BatchAgent):
    """Greedily maximizes the kernel coverage of the pool, weighted by margin uncertainty.

    The kernel is exp(-(distance / radius)^2), and its radius is the smallest distance between two
    picks. The probabilities are calibrated by a temperature. Until two classes are labelled, every
    uncertainty is 1.

    Args:
        problem: The region problem.
        rng: The source of sampling and tie-breaking.
        candidates: The number of actions in the random subset.
    """

    kind = "region"

    def __init__(
        self, problem: QueryProblem, rng: np.random.Generator, candidates: int = 2560
    ) -> None:
        super().__init__(problem, rng)
        self.candidate_count = validate_integer("candidates", candidates)
        self.trainer = Trainer(problem)
        self.pick_embeddings = np.empty((0, problem.shape[2]), np.float32)
        self.squared_radius: float | None = None  # None until two picks differ

    def is_initial_phase(self, observation: Observation) -> bool:
        """Return False, since coverage requires no labels."""
        return False

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the `count` candidates that greedily add the most weighted coverage."""
        candidates = CandidateSample.from_pool(
            self.problem,
            self.rng,
            observation["action_mask"],
            max_action_count=self.candidate_count,
        )
        self._add_picks(get_picks(observation)[len(self.pick_embeddings) :])
        embeddings = self._compute_embeddings(candidates)
        uncertainties = self.compute_uncertainties(observation, candidates)
        coverage = KernelCoverage(self._compute_kernel(embeddings @ embeddings.T, uncertainties))
        pick_cosines = (self.pick_embeddings @ embeddings.T).max(axis=0, keepdims=True, initial=-1)
        if len(self.pick_embeddings):
            coverage.add_similarities(self._compute_kernel(pick_cosines, uncertainties))
        is_legal, actions = np.ones(len(candidates), bool), []
        for _ in range(min(count, len(candidates))):
            index = masked_argmax(coverage.compute_gains(is_legal), is_legal, self.rng)
            coverage.add_similarities(coverage.kernel[[index]])
            is_legal[index] = False
            actions.append(int(candidates.actions[index]))
        return actions

    def compute_uncertainties(
        self, observation: Observation, candidates: CandidateSample
    ) -> np.ndarray:
        """Return one minus the gap between the two largest probabilities: shape [candidates]."""
        if not can_fit_learner(observation):
            return np.ones(len(candidates), np.float32)
        model = self.trainer.fit_observed(observation)
        temperature = self.estimate_temperature(observation)

        def score_patches(images: Any, patches: Any) -> np.ndarray:
            probabilities = model.compute_probabilities(images, patches)[0]
            _, margins = find_top_two(apply_temperature(probabilities, temperature))
            return 1 - margins

        return candidates.compute_scores(score_patches)

    def estimate_temperature(self, observation: Observation) -> float:
        """Fit on four fifths of at most 4,096 labelled patches, and calibrate on the rest."""
        actions, label_rows = get_revealed(observation)
        images, patches = np.broadcast_arrays(*self.problem.get_action_patches(actions))
        order = self.rng.permutation(np.flatnonzero(label_rows >= 0))[:_MAX_CALIBRATION_PATCHES]
        images, patches, labels = (array.ravel()[order] for array in (images, patches, label_rows))
        split = int(_VALIDATION_FRACTION * len(order))
        if not split or not has_multiple_classes(labels[split:]):
            return 1.0
        inputs = self.problem.get_patch_inputs(images[split:], patches[split:])
        model = Trainer(self.problem).fit_single(inputs, labels[split:])
        probabilities = model.compute_probabilities(images[:split], patches[:split])[0]
        return select_temperature(probabilities, labels[:split])

    def _add_picks(self, actions: np.ndarray) -> None:
        """Append the embeddings of `actions`, and decrease the radius."""
        if not len(actions):
            return
        embeddings = self._compute_embeddings(CandidateSample.from_actions(self.problem, actions))
        self.pick_embeddings = np.vstack([self.pick_embeddings, embeddings])
        squared_distances = 2 - 2 * embeddings @ self.pick_embeddings.T
        squared_distances = squared_distances[squared_distances > _MIN_SQUARED_DISTANCE]
        if len(squared_distances):
            self.squared_radius = float(squared_distances.min(initial=self.squared_radius or 4))

    def _compute_embeddings(self, sample: CandidateSample) -> np.ndarray:
        means = sample.map_tiles(lambda *tile: self.problem.standardised(*tile).mean(axis=1))
        return normalize_vectors(means)

    def _compute_kernel(self, cosines: np.ndarray, uncertainties: np.ndarray) -> np.ndarray:
        """Overwrite `cosines`, of shape [..., candidates], with kernel values times uncertainty."""
        cosines -= 1
        cosines *= 2 / (self.squared_radius or 1)
        np.exp(np.clip(cosines, -_MAX_EXPONENT, 0, out=cosines), out=cosines)
        cosines *= uncertainties
        return cosines
