"""The `ImputingEvaluator` of the nearest-neighbor classifier."""

import numpy as np
from scipy.special import expit

from alenv.fixation.imputation import ArcsinhTransform, ConditionalImputer
from alenv.fixation.neighbours import CosineNeighbours, find_top_indices
from alenv.fixation.problem import FixationProblem
from alenv.kernels.jit import compile_kernel

_CHUNK_SIZE = 128  # rows of the similarity matrix that are in memory at once
_SHORTLIST_SIZE = 256  # the neighbors after one more cell are searched among this many nearest
_LOG_ODDS_PER_VOTE = 0.8  # of a correct prediction, for each vote of margin


class NeighborEvaluator:
    """Evaluate a `CosineNeighbours` classifier by leave-one-out voting.

    Args:
        model: An unfitted classifier, which is fitted in place.
        problem: A problem with the access level "prior".
        max_scene_count: The length of the prefix of the prior that is evaluated. Neighbors come
            from the full prior.

    Attributes:
        model: The fitted classifier.
        labels: The class indices of the evaluated scenes, of shape [scenes].
    """

    def __init__(
        self, model: CosineNeighbours, problem: FixationProblem, max_scene_count: int
    ) -> None:
        self.model, self._prior = model.fit(problem.prior, problem.prior_labels), problem.prior
        self.labels = self.model.labels[:max_scene_count]
        self._arcsinh = ArcsinhTransform(problem.prior)
        self._imputer = ConditionalImputer(
            self._arcsinh.transform(problem.prior[:max_scene_count]), self.labels
        )
        self._neighbor_count = max(1, min(self.model.neighbor_count, len(problem.prior) - 1))
        self._class_count = int(self.model.labels.max()) + 1

    def score_cells(self, cells: tuple[int, ...]) -> np.ndarray:
        """Implement `HeldOutEvaluator.score_cells`."""
        return _compute_soft_accuracies(self._count_held_out_votes(cells), self.labels)

    def evaluate_cells(self, cells: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Implement `HeldOutEvaluator.evaluate_cells`."""
        votes = self._count_held_out_votes(cells)
        return votes.argmax(axis=1) == self.labels, votes.max(axis=1) / self._neighbor_count

    def score_imputed_cells(
        self,
        revealed_cells: tuple[int, ...],
        features: np.ndarray,
        candidate_cells: np.ndarray,
        donor_indices: np.ndarray,
    ) -> np.ndarray:
        """Implement `ImputingEvaluator.score_imputed_cells`. A donor does not vote for itself."""
        model = self.model
        dot_products = np.sum(
            [features[cell] @ model.transposed_prior[cell] for cell in revealed_cells], axis=0
        )
        squared_norms = model.squared_norms[revealed_cells, :].sum(axis=0).astype(np.float32)
        squared_norms += np.float32(1e-30)
        shortlist_size = max(_SHORTLIST_SIZE, 4 * self._neighbor_count)
        shortlist = np.argsort(-dot_products / np.sqrt(squared_norms))[:shortlist_size]

        # [candidates, features, shortlist]
        shortlist_features = self._prior[shortlist][:, candidate_cells].transpose(1, 2, 0)
        revealed_values = self._arcsinh.transform(features[revealed_cells, :])
        imputed = self._imputer.fill_unrevealed_cells(
            revealed_cells, revealed_values, donor_indices
        )
        imputed_features = self._arcsinh.restore_features(imputed[:, candidate_cells])
        # [candidates, donors, shortlist]
        similarities = imputed_features.swapaxes(0, 1) @ shortlist_features
        similarities += dot_products[shortlist]
        norms = np.sqrt(squared_norms[shortlist] + np.square(shortlist_features).sum(axis=1))
        similarities /= norms[:, None]

        shortlist_ranks = np.full(len(model.labels), -1)
        shortlist_ranks[shortlist] = np.arange(len(shortlist))
        row_donors = np.tile(donor_indices, len(candidate_cells))
        votes = _count_votes(
            similarities.reshape(len(row_donors), -1),
            shortlist_ranks[row_donors],
            model.labels[shortlist],
            self._neighbor_count,
            self._class_count,
        )
        soft_accuracies = _compute_soft_accuracies(votes, model.labels[row_donors])
        return soft_accuracies.reshape(len(candidate_cells), -1)

    def _count_held_out_votes(self, cells: tuple[int, ...]) -> np.ndarray:
        """Return the leave-one-out votes given `cells`, of shape [scenes, classes]."""
        vectors = self._prior[:, cells].reshape(len(self._prior), -1)
        unit_vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20)
        scene_indices = np.arange(len(self.labels))
        votes = [
            _count_votes(
                unit_vectors[chunk] @ unit_vectors.T,
                chunk,
                self.model.labels,
                self._neighbor_count,
                self._class_count,
            )
            for chunk in np.split(scene_indices, scene_indices[_CHUNK_SIZE::_CHUNK_SIZE])
        ]
        return np.concatenate(votes)


def _compute_soft_accuracies(votes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Map [scenes, classes] `votes` to a logistic function of the true class's vote margin."""
    is_true_class = np.arange(votes.shape[1]) == labels[:, None]
    margins = votes[is_true_class] - np.where(is_true_class, 0, votes).max(axis=1)
    return expit(_LOG_ODDS_PER_VOTE * margins)


@compile_kernel
def _count_votes(
    similarities: np.ndarray,
    excluded_columns: np.ndarray,
    column_labels: np.ndarray,
    neighbor_count: int,
    class_count: int,
) -> np.ndarray:
    """Count the labels of each row's most similar columns into shape [rows, classes].

    Each row's entry of `excluded_columns`, unless it is -1, is set to -inf in `similarities`.
    """
    votes = np.zeros((len(similarities), class_count))
    neighbor_indices = np.zeros(neighbor_count, np.int64)
    for row, excluded_column in enumerate(excluded_columns):
        if excluded_column >= 0:
            similarities[row, excluded_column] = -np.inf
        find_top_indices(similarities[row], neighbor_indices)
        for neighbor in neighbor_indices:
            votes[row, column_labels[neighbor]] += 1
    return votes
