"""RIPU (Xie and others, CVPR 2022): region impurity and prediction uncertainty.

A patch takes the role of the paper's pixel. The paper labels a fixed amount of every image, which
a small budget does not allow, so actions are ranked across a random sample of images.
"""

import numpy as np
from scipy.ndimage import maximum_filter

from alenv.agent import Observation
from alenv.errors import Unfit, validate_integer
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import CandidateSample
from alenv.query.committee import Committee, Trainer
from alenv.query.disagreement import compute_class_entropy, find_top_two
from alenv.query.observation import get_picks
from alenv.query.problem import QueryProblem

_EXCLUDED_SCORE = -1  # below every product of two entropies


class Ripu(BatchAgent):
    """Selects actions where the predicted classes are mixed and the predictions are uncertain.

    A patch's score is the entropy of the predicted classes in the window around it, times the mean
    predictive entropy in that window. An action's score is the mean over its patches. As in the
    authors' pixel selection, a single patch in the window of an earlier pick is ranked last.
    Actions are random until two classes are labelled.

    Args:
        problem: The region problem.
        rng: The source of sampling and tie-breaking.
        radius: The window extends this many patches in each direction.
        sample: The number of patches, in whole random images, that are scored for each batch.

    Raises:
        Unfit: If an image is a single patch, which has no neighbors.
    """

    kind = "region"

    def __init__(
        self, problem: QueryProblem, rng: np.random.Generator, radius: int = 1, sample: int = 65_536
    ) -> None:
        super().__init__(problem, rng)
        if problem.shape[1] == 1:
            raise Unfit(f"grid={problem.grid}; RIPU requires more than one patch in an image")
        self.radius, self.trainer = validate_integer("radius", radius), Trainer(problem)
        self.image_count = max(1, validate_integer("sample", sample) // problem.shape[1])

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the `count` best actions of the sampled images."""
        problem, mask = self.problem, observation["action_mask"].copy()
        image_actions = np.arange(problem.action_count).reshape(problem.shape[0], -1)
        images = np.flatnonzero(mask.reshape(image_actions.shape).any(axis=1))
        images = np.sort(self.rng.permutation(images)[: self.image_count])
        patch_scores = self.score_patches(self.trainer.fit_observed(observation), images)
        candidates = CandidateSample.from_actions(problem, image_actions[images].ravel())
        image_rows = np.searchsorted(images, candidates.images)
        scores = patch_scores[image_rows, candidates.patches].mean(
            axis=1, where=~candidates.is_padding
        )
        if problem.action_patch_count > 1:
            return candidates.select_top(scores, mask, self.rng, count)
        is_picked = np.isin(candidates.actions, get_picks(observation)).reshape(-1, *problem.grid)
        score_maps, window = scores.reshape(is_picked.shape), 2 * self.radius + 1
        score_maps[maximum_filter(is_picked, (1, window, window))] = _EXCLUDED_SCORE
        actions: list[int] = []
        for _ in range(min(count, int(mask[candidates.actions].sum()))):
            actions.append(candidates.select_best(scores, mask, self.rng))
            index = np.searchsorted(candidates.actions, actions[-1])
            image, *center = np.unravel_index(index, score_maps.shape)
            rows, columns = (np.s_[max(0, i - self.radius) : i + self.radius + 1] for i in center)
            score_maps[image, rows, columns], mask[actions[-1]] = _EXCLUDED_SCORE, 0
        return actions

    def score_patches(self, model: Committee, images: np.ndarray) -> np.ndarray:
        """Return impurity times uncertainty for `images`, of shape [images, patches]."""
        grid = self.problem.grid
        probabilities = model.compute_probabilities(images)[0].reshape(-1, len(images), *grid)
        classes, _ = find_top_two(probabilities)
        one_hot = classes == np.arange(len(probabilities))[:, None, None, None]
        impurities = compute_class_entropy(self._average_windows(one_hot.astype(np.float32)))
        uncertainties = self._average_windows(compute_class_entropy(probabilities))
        return (impurities * uncertainties).reshape(len(images), -1)

    def _average_windows(self, maps: np.ndarray) -> np.ndarray:
        """Average `maps`, of shape [..., rows, columns], over the part of each window inside."""
        row_band, column_band = (
            (abs(np.arange(size) - np.arange(size)[:, None]) <= self.radius).astype(np.float32)
            for size in self.problem.grid
        )
        return row_band @ maps @ column_band / np.outer(row_band.sum(0), column_band.sum(0))
