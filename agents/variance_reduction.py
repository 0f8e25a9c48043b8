"""Variance reduction on uncertain patches, with a self-trained teacher.

The criterion is that of transductive experimental design (Yu, Bi and Tresp, ICML 2006): select what
most lowers the ridge posterior's variance at a set of targets. Here the targets are drawn where an
error is likely and would cost the most mIoU.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from alenv.agent import Observation, masked_argmax
from alenv.errors import AlenvError, validate_integer
from alenv.kernels.linear_model import LinearModel
from alenv.labels import IGNORE
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import CandidateSample
from alenv.parts.posterior import CandidatePosterior
from alenv.parts.self_training import Teacher, TeacherObjective
from alenv.query.disagreement import find_top_two
from alenv.query.incremental import RidgeTrainer
from alenv.query.observation import can_fit_learner, get_picks, get_revealed
from alenv.query.problem import QueryProblem
from alenv.query.ridge import Ridge, is_ridge

_MARGIN_POWER = 4
_BALANCE_POWER, _PSEUDOCOUNT = 0.75, 20  # a class's weight is (count + pseudocount) ** -power
_MAX_ACTION_PATCHES = 16  # a larger action is represented by this many patches
_MAX_DRAWN_FRACTION = 1 / 8  # of the sample; drawing all of it would disregard the weights
_MIN_FACTOR = 0.02  # the lower limit of the factors of a weight that are linear predictions


class VarianceReduction(BatchAgent):
    """Greedily selects the actions that most lower the predictive variance on uncertain patches.

    Targets and candidates are drawn in proportion to `compute_patch_weights`. Both count less where
    a patch is likely to be ignored. For single patches, a second term rewards moving the model
    toward a `Teacher`. If the learner is not `ridge`, the agent fits a ridge model of its own.

    Args:
        problem: The region problem.
        rng: The source of sampling and tie-breaking.
        sample: The number of random patches that are weighted for each batch.
        targets: The maximum number of those patches at which the variance is measured.
        candidates: The maximum number of actions that are evaluated.
        teacher_weight: The weight of the teacher's term, relative to the variance's. Both are
            divided by their standard deviation over the candidates.
    """

    kind = "region"

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        sample: int = 49_152,
        targets: int = 2048,
        candidates: int = 1024,
        teacher_weight: float = 0.6,
    ) -> None:
        if not is_ridge(problem.make_learner()):
            problem = replace(problem, make_learner=Ridge)
        super().__init__(problem, rng)
        self.sample_size = validate_integer("sample", sample)
        self.target_count = validate_integer("targets", targets)
        self.candidate_count = validate_integer("candidates", candidates)
        if not (isinstance(teacher_weight, int | float) and 0 <= teacher_weight < math.inf):
            raise AlenvError(f"teacher_weight={teacher_weight!r}; expected a finite number from 0.")
        self.teacher_weight = teacher_weight if problem.action_patch_count == 1 else 0
        self.trainer, self.teacher = RidgeTrainer(problem), Teacher(problem, rng)
        penalties = np.full(problem.scaling.input_count, float(problem.make_learner().alpha))
        self.precision = np.diag(np.append(penalties, 1))  # the intercept is last
        self.ignored_sum = np.zeros(len(self.precision))  # of the ignored patches' design vectors
        self.pick_count = self.revealed_count = 0  # that those two account for

    def is_initial_phase(self, observation: Observation) -> bool:
        """Return False: without a model, all patches have the same weight."""
        return False

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return `count` actions, each of which is the best given those before it."""
        problem, model = self.problem, None
        sample = CandidateSample.from_pool(
            problem, self.rng, observation["action_mask"], self.sample_size
        )
        weights = ~sample.is_padding * np.float32(1)
        if can_fit_learner(observation):
            model = self.trainer.fit(*get_revealed(observation))
            weights *= self.compute_patch_weights(sample, model)

        max_drawn_count = math.ceil(_MAX_DRAWN_FRACTION * weights.size)
        indices = self._draw_indices(weights.ravel(), min(self.target_count, max_drawn_count))
        targets = self._read_design(sample, *np.unravel_index(indices, weights.shape))
        patch_count = min(weights.shape[1], _MAX_ACTION_PATCHES)
        row_count = max(count, min(self.candidate_count, max_drawn_count // patch_count))
        rows = self._draw_indices(weights.sum(axis=1), row_count)
        offsets = self._draw_indices(weights[rows], patch_count)
        candidates = self._read_design(sample, rows[:, None], offsets)

        self._add_picks(observation)
        covariance = np.linalg.inv(self.precision).astype(np.float32)
        ignore_model = covariance @ self.ignored_sum.astype(np.float32)
        target_yields, candidate_yields = (
            np.clip(1 - design @ ignore_model, _MIN_FACTOR, 1) for design in (targets, candidates)
        )
        # The patches that represent a larger action are worth more than as many labels, but less
        # than all of its patches, whose labels are correlated.
        noise_variance = (patch_count / problem.action_patch_count) ** 0.5
        weighted_targets = targets * np.sqrt(target_yields)[:, None]
        posterior = CandidatePosterior(covariance, candidates, weighted_targets, noise_variance)
        objective = None
        if model is not None and self.teacher_weight:
            objective = self.teacher.create_objective(observation, model, candidates, targets)
        selected = self._select_greedily(
            posterior,
            objective,
            candidate_yields.mean(axis=1, where=candidates[..., -1] > 0),
            count,
        )
        return sample.actions[rows[selected]].tolist()

    def compute_patch_weights(self, sample: CandidateSample, model: LinearModel) -> np.ndarray:
        """Weigh patches by how uncertain they are, and by how rare their two best classes are.

        Args:
            sample: The patches.
            model: The fitted ridge model.

        Returns:
            (1 - margin)^4 times (1 - best output) times the sum of the two classes' weights, in the
            shape of `sample.patches`.
        """
        coefficients = model.coefficients[self.trainer.sums.class_counts > 0]
        predict = self.problem.make_predictor(LinearModel.from_coefficients(coefficients))
        outputs = np.hstack([predict(*indices) for _, *indices in sample.iter_tiles()])
        best_outputs, (best_classes, margins) = outputs.max(axis=0), find_top_two(outputs)
        np.put_along_axis(outputs, best_classes[None], -np.inf, axis=0)
        second_classes, _ = find_top_two(outputs)
        counts = np.bincount(best_classes[~sample.is_padding], minlength=len(outputs))
        class_weights = (counts + _PSEUDOCOUNT) ** -_BALANCE_POWER
        uncertainties = np.maximum(1 - margins, _MIN_FACTOR) ** _MARGIN_POWER
        uncertainties *= np.clip(1 - best_outputs, _MIN_FACTOR, 1)
        return uncertainties * (class_weights[best_classes] + class_weights[second_classes])

    def _select_greedily(
        self,
        posterior: CandidatePosterior,
        objective: TeacherObjective | None,
        yields: np.ndarray,
        count: int,
    ) -> list[int]:
        """Select candidates. `yields` is the fraction of each one's patches that has a class."""
        is_legal, indices = np.ones(len(yields), bool), []
        while True:
            gains = _normalize_gains(posterior.compute_variance_reductions())
            if objective:
                teacher_gains = _normalize_gains(objective.compute_gains(posterior))
                gains += self.teacher_weight * teacher_gains
                gains -= gains.min()
            indices.append(index := masked_argmax(gains * yields, is_legal, self.rng))
            is_legal[index] = False
            if len(indices) == min(count, len(yields)):
                return indices
            if objective:
                objective.add_candidate(posterior, index)
            posterior.add_candidate(index)

    def _add_picks(self, observation: Observation) -> None:
        """Add new picks to `precision`, and newly revealed ignored patches to `ignored_sum`."""
        picks = CandidateSample.from_actions(self.problem, get_picks(observation))
        rows, offsets = np.nonzero(~picks.is_padding[self.pick_count :])
        design = self._read_design(picks, self.pick_count + rows, offsets)
        self.precision += design.T @ design
        _, labels = get_revealed(observation)
        rows, offsets = np.nonzero(labels[self.revealed_count :] == IGNORE)
        self.ignored_sum += self._read_design(picks, self.revealed_count + rows, offsets).sum(
            axis=0
        )
        self.pick_count, self.revealed_count = len(picks), len(labels)

    def _draw_indices(self, weights: np.ndarray, count: int) -> np.ndarray:
        """Draw up to `count` indices on the last axis, by `weights` and without replacement."""
        count = min(count, weights.shape[-1])
        keys = self.rng.standard_exponential(weights.shape, np.float32) / (weights + 1e-30)
        return np.argpartition(keys, count - 1)[..., :count]

    def _read_design(self, sample: CandidateSample, rows: Any, offsets: Any) -> np.ndarray:
        """Return the inputs of the sample's patches with a column of ones. Padding is zero."""
        inputs = self.problem.get_patch_inputs(
            sample.images[rows, 0], sample.patches[rows, offsets]
        )
        design = np.concatenate([inputs, np.ones((*inputs.shape[:-1], 1), np.float32)], axis=-1)
        design[sample.is_padding[rows, offsets]] = 0
        return design


def _normalize_gains(gains: np.ndarray) -> np.ndarray:
    return gains / (gains.std() or 1)
