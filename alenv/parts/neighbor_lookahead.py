"""One-step lookahead for scene classification, imputing cells from similar prior scenes."""

import numpy as np
from scipy.special import softmax

from alenv.agent import Observation
from alenv.fixation.gaussian import GaussianScores
from alenv.fixation.imputation import ArcsinhTransform
from alenv.fixation.learners import Classifier
from alenv.fixation.problem import FixationProblem, cell_mask, path
from alenv.fixation.rehearsal import MAX_HELD_OUT_SCENES, ImputingEvaluator, Rehearsal
from alenv.parts.stopping import ConfidenceStoppingRule


class NeighborLookahead:
    """Estimate, for each cell, the probability of a correct prediction after revealing it.

    The unrevealed cells are imputed from *donors*: prior scenes sampled by their similarity to the
    revealed cells.

    Args:
        problem: A problem with the access level "prior".
        rehearsal: The held-out results of `problem`.
        evaluator: The evaluator of `rehearsal`, which must support imputation.
        donor_count: The number of donors sampled at each step.
        bandwidth: The fraction of a class, in order of distance, over which the sampling weight
            decays by a factor of e.
        held_out_weight: The weight of the donors' own held-out soft accuracy, without imputation.
    """

    def __init__(
        self,
        problem: FixationProblem,
        rehearsal: Rehearsal,
        evaluator: ImputingEvaluator,
        donor_count: int,
        bandwidth: float,
        held_out_weight: float,
    ) -> None:
        self._rehearsal, self._evaluator = rehearsal, evaluator
        self._held_out_weight = held_out_weight
        self._distribution = _DonorDistribution(problem, evaluator.model, bandwidth)
        self._quantiles = (np.arange(donor_count) + 0.5) / donor_count
        self._initial_scores = rehearsal.score_next_cells(frozenset()).mean(axis=1)
        self._stopping_rule = (
            None if problem.cost is None else ConfidenceStoppingRule.from_prior(problem, rehearsal)
        )

    def score_cells(self, observation: Observation) -> np.ndarray | None:
        """Score the next cell. Call exactly once per step, because the method updates state.

        Args:
            observation: The current observation.

        Returns:
            Scores of shape [cells], or None if the episode should stop.
        """
        if self._stopping_rule and self._stopping_rule.should_stop(observation):
            return None
        revealed_cells, features = path(observation), observation["features"]
        if not revealed_cells:
            self._distribution.reset()
            return self._initial_scores
        weights = self._distribution.reveal_cell(revealed_cells[-1], features[revealed_cells[-1]])
        samples = np.searchsorted(weights.cumsum(), self._quantiles).clip(max=len(weights) - 1)
        donor_indices, sample_counts = np.unique(samples, return_counts=True)
        legal_cells = np.flatnonzero(cell_mask(observation))
        imputed_scores = self._evaluator.score_imputed_cells(
            tuple(sorted(revealed_cells)), features, legal_cells, donor_indices
        )
        held_out_scores = self._rehearsal.score_next_cells(frozenset(revealed_cells[:1]))
        scores = self._held_out_weight * (held_out_scores @ weights)
        scores[legal_cells] += imputed_scores @ sample_counts / len(samples)
        return scores


class _DonorDistribution:
    """The probability that each prior scene matches the unrevealed cells of the current scene.

    The posterior probability of each class is distributed over its scenes with weights that decay
    exponentially in the rank of their distance on the revealed cells.
    """

    def __init__(self, problem: FixationProblem, classifier: Classifier, bandwidth: float) -> None:
        self._arcsinh = ArcsinhTransform(problem.prior)
        scenes = self._arcsinh.transform(problem.prior[:MAX_HELD_OUT_SCENES])
        labels = problem.prior_labels[:MAX_HELD_OUT_SCENES]
        if isinstance(classifier, GaussianScores):
            self._posterior_model, self._uses_raw_features = classifier, True
        else:  # vote fractions are too coarse as a posterior, so fit a Gaussian model
            self._posterior_model = GaussianScores().fit(scenes, labels)
            self._uses_raw_features = False
        self._mean, self._scale = scenes.mean(axis=0), np.sqrt(scenes.var(axis=0) + 1e-6)
        self._z_scores = ((scenes - self._mean) / self._scale).swapaxes(0, 1).copy()
        self._squared_norms = np.vecdot(self._z_scores, self._z_scores)
        _, self._class_indices, self._class_sizes = np.unique(
            labels, return_inverse=True, return_counts=True
        )
        decays = [np.exp(-np.arange(size) / (bandwidth * size)) for size in self._class_sizes]
        self._rank_weights = np.concatenate([decay / decay.sum() for decay in decays])

    def reset(self) -> None:
        """Start a new scene."""
        self._state = self._posterior_model.create_state(1)
        self._distances = np.zeros(len(self._class_indices))  # squared, up to a common constant

    def reveal_cell(self, cell: int, features: np.ndarray) -> np.ndarray:
        """Condition on the `features` of `cell`, and return probabilities of shape [scenes]."""
        transformed = self._arcsinh.transform(features)
        z_scores = (transformed - self._mean[cell]) / self._scale[cell]
        self._distances += self._squared_norms[cell] - 2 * (self._z_scores[cell] @ z_scores)
        inputs = features if self._uses_raw_features else transformed
        self._state[:, cell] = self._posterior_model.score_cell(cell, inputs[None])
        posterior = softmax(self._posterior_model.compute_log_posteriors(self._state)[0])
        order = np.lexsort((self._distances, self._class_indices))  # by class, then by distance
        weights = np.empty(len(self._class_indices))
        weights[order] = posterior.repeat(self._class_sizes) * self._rank_weights
        return weights
