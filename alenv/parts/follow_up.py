"""Action scores after the first positive label: likely positives that differ from known ones."""

from collections.abc import Sequence

import numpy as np

from alenv.agent import Observation
from alenv.labels import is_positive
from alenv.parts.cues import standardize_scores
from alenv.parts.similarity import normalize_vectors
from alenv.query.committee import Trainer
from alenv.query.observation import count_revealed, get_pick_labels, get_picks, get_revealed
from alenv.query.problem import QueryProblem

_SCORE_THRESHOLD = 1.5  # standard deviations; a lower patch score contributes nothing
_MIN_CANDIDATE_COUNT = 48
_CANDIDATE_FRACTION = 0.125  # of all actions


class FollowUp:
    """Scores each action by the relevance and the diversity of its `k` highest-scoring patches.

    A patch's score is the z-score of the learner's logit plus a weighted sum of `cues`. A cue's
    weight is its mean over the positive patches revealed so far, clipped to [0, 1], so an
    uninformative cue has no effect. The part of the score above 1.5 standard deviations is
    multiplied by the patch's cosine distance to the nearest positive or top-`k` patch of any pick.
    An action therefore scores high if it covers a large, likely obstacle that resembles neither a
    known obstacle nor a known false positive.

    Args:
        problem: The problem whose pool is scored.
        cues: Z-scores of shape [images, patches], such as `alenv.parts.cues.novelty(problem)`.
        k: The number of patches that are averaged for each action.

    Attributes:
        patch_scores: Z-scores of shape [images, patches]. Set by `score_actions`.
        positive_fraction: The fraction of the pool's patches that the learner predicts to be
            positive. Set by `score_actions`.
    """

    def __init__(self, problem: QueryProblem, cues: Sequence[np.ndarray], k: int) -> None:
        self._problem, self._cues, self._trainer = problem, cues, Trainer(problem)
        self._k = min(k, problem.action_patch_count)
        self._revealed_count = 0  # picks that were labelled at the last fit
        self._compared_count = 0  # picks that `_distances` accounts for

    def score_actions(self, observation: Observation) -> np.ndarray:
        """Score the actions, refitting the learner if new labels were revealed.

        Args:
            observation: An observation in which both classes are labelled.

        Returns:
            Scores of shape [actions]. Only the candidates, which are the legal actions with the
            highest patch scores, are evaluated; the other entries are -inf.
        """
        mask, revealed_count = observation["action_mask"], count_revealed(observation)
        if revealed_count != self._revealed_count:
            self._revealed_count = revealed_count
            self._update_patch_scores(observation)
            self._select_candidates(mask)
        elif not mask[self._candidates].any():  # a long batch has exhausted the candidates
            self._select_candidates(mask)
        picks, labels = get_picks(observation), get_pick_labels(observation)
        for index in range(self._compared_count, len(picks)):
            self._update_distances(picks[index], labels[index])
        self._compared_count = len(picks)
        scores = np.full(len(mask), -np.inf)
        scores[self._candidates] = (self._excesses * self._distances).mean(axis=1)
        return scores

    def _update_patch_scores(self, observation: Observation) -> None:
        problem = self._problem
        model = self._trainer.fit_single(*problem.labelled(observation, np.float32))
        logits = np.vstack([model.compute_logits(tile)[0] for tile in problem.iter_tiles()])
        self.positive_fraction = (logits > 0).mean()
        scores = standardize_scores(logits)
        actions, labels = get_revealed(observation)
        rows, offsets = np.nonzero(is_positive(labels))
        positive_patches = problem.get_patch_indices(actions[rows], offsets)
        for cue in self._cues:
            scores += np.clip(cue[positive_patches].mean(), 0, 1) * cue
        self.patch_scores = standardize_scores(scores)
        self._scores_by_action = problem.group_by_action(self.patch_scores)

    def _select_candidates(self, mask: np.ndarray) -> None:
        """Select the legal actions whose top patches exceed `_SCORE_THRESHOLD` by the most."""
        top_offsets = self._find_top_offsets(self._scores_by_action)
        top_scores = np.take_along_axis(self._scores_by_action, top_offsets, axis=1)
        excesses = np.maximum(top_scores - _SCORE_THRESHOLD, 0)
        legal_actions = np.flatnonzero(mask)
        count = max(_MIN_CANDIDATE_COUNT, int(_CANDIDATE_FRACTION * len(mask)))
        candidates = legal_actions[np.argsort(-excesses[legal_actions].sum(axis=1))[:count]]
        self._candidates, self._excesses = candidates, excesses[candidates]  # [candidates, k]
        self._unit_inputs = self._compute_unit_inputs(
            candidates.repeat(self._k), top_offsets[candidates].ravel()
        )
        self._distances = np.ones_like(self._excesses)
        self._compared_count = 0

    def _update_distances(self, action: int, labels: np.ndarray) -> None:
        """Reduce the candidates' distances by the positive and the top patches of one pick."""
        top_offsets = self._find_top_offsets(self._scores_by_action[action])
        offsets = np.union1d(top_offsets, np.flatnonzero(is_positive(labels)))
        references = self._compute_unit_inputs(np.full(len(offsets), action), offsets)
        cosines = (references @ self._unit_inputs.T).max(axis=0).reshape(self._distances.shape)
        np.minimum(self._distances, 1 - cosines, out=self._distances)

    def _find_top_offsets(self, scores: np.ndarray) -> np.ndarray:
        return np.argpartition(scores, -self._k, axis=-1)[..., -self._k :]

    def _compute_unit_inputs(self, actions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        features = self._problem.read_features(*self._problem.get_patch_indices(actions, offsets))
        return normalize_vectors(self._problem.scaling(features, np.float32))
