"""The default fixation classifier: k nearest neighbors by cosine on the revealed cells."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from alenv.errors import validate_integer
from alenv.kernels.jit import compile_kernel

_EPSILON = np.float32(1e-30)


@dataclass
class CosineNeighbours:
    """A `Classifier` that takes the majority vote of the prior scenes with the highest cosine.

    A tied vote goes to the class of the nearest neighbor. A tie in similarity goes to the lower
    index in the prior, which each seed shuffles. A zero vector has a cosine of 0.

    Args:
        neighbours: The number of neighbors that vote.

    Attributes:
        transposed_prior: The prior, of shape [cells, features, scenes], so that the inner loops
            iterate over contiguous scenes. Set by `fit`, like the following.
        squared_norms: The squared norm of each cell of the prior, of shape [cells, scenes].
        labels: The class indices of the prior, of shape [scenes].
        neighbor_count: `neighbours`, limited to the number of prior scenes.
    """

    neighbours: int = 10
    kind: ClassVar[str] = "fixation"
    uses_cell_labels: ClassVar[bool] = False

    def __post_init__(self) -> None:
        validate_integer("neighbours", self.neighbours)

    def fit(self, prior: np.ndarray, labels: np.ndarray) -> Self:
        """Implement `Classifier.fit`."""
        self.transposed_prior = np.ascontiguousarray(prior.transpose(1, 2, 0), np.float32)
        self.squared_norms = np.square(self.transposed_prior, dtype=np.float64).sum(axis=1)
        self.labels = np.array(labels, np.int64)
        self.neighbor_count = min(self.neighbours, len(labels))
        return self

    def create_state(self, scene_count: int) -> np.ndarray:
        """Return running sums over the revealed cells, of shape [scene_count, 2, prior scenes].

        The two rows are the dot products with the prior scenes and the squared norms of those.
        """
        return np.zeros((scene_count, 2, len(self.labels)))

    def reveal_cells(
        self, state: np.ndarray, cells: np.ndarray, features: np.ndarray
    ) -> np.ndarray:
        """Implement `Classifier.reveal_cells`."""
        return _reveal_cells(
            self.transposed_prior,
            self.squared_norms,
            self.labels,
            self.neighbor_count,
            state,
            cells,
            features,
        )

    def compute_confidence(self, state: np.ndarray) -> np.ndarray:
        """Return the majority class's fraction of the votes in `state`, of shape [scenes]."""
        scores = np.empty(len(self.labels))
        neighbor_indices = np.empty(self.neighbor_count, np.int64)
        majority_counts = []
        for dot_products, squared_norms in state:
            compute_similarity_scores(dot_products, squared_norms, scores)
            find_top_indices(scores, neighbor_indices)
            majority_counts.append(np.bincount(self.labels[neighbor_indices]).max())
        return np.array(majority_counts) / self.neighbor_count

    def predict_scenes(self, scenes: np.ndarray) -> np.ndarray:
        """Implement `Classifier.predict_scenes`."""
        state = self.create_state(len(scenes))
        for cell, features in enumerate(scenes.swapaxes(0, 1).copy()):
            predictions = self.reveal_cells(state, np.full(len(scenes), cell), features)
        return predictions


@compile_kernel(error_model="numpy")
def add_dot_products(
    prior_features: np.ndarray, features: np.ndarray, dot_products: np.ndarray
) -> None:
    """Add one cell's contribution to the dot products of a scene with the prior scenes.

    Args:
        prior_features: The cell in the prior scenes, of shape [features, scenes].
        features: The cell in the current scene, of shape [features].
        dot_products: Running sums of shape [scenes], updated in place.
    """
    for feature in range(len(features)):
        value, prior_values = np.float64(features[feature]), prior_features[feature]
        for scene in range(len(dot_products)):
            dot_products[scene] += value * prior_values[scene]


@compile_kernel(error_model="numpy")
def compute_similarity_scores(
    dot_products: np.ndarray, squared_norms: np.ndarray, out: np.ndarray
) -> None:
    """Compute scores with the same order as the cosines between a scene and the prior scenes.

    The current scene's norm is omitted, because it is a common factor of all cosines.

    Args:
        dot_products: The dot products with the prior scenes, of shape [scenes].
        squared_norms: The squared norms of the prior scenes, of shape [scenes].
        out: Receives the scores, of shape [scenes].
    """
    for scene in range(len(dot_products)):
        signed_square = dot_products[scene] * abs(dot_products[scene])
        out[scene] = signed_square / (squared_norms[scene] + _EPSILON)


@compile_kernel(error_model="numpy")
def find_top_indices(scores: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the indices of the `len(out)` highest `scores`, in descending score order."""
    capacity, min_score = len(out), -np.inf
    size = 0
    for index in range(len(scores)):
        score = scores[index]
        if score > min_score:
            size = min(size + 1, capacity)
            rank = size - 1
            while rank and scores[out[rank - 1]] < score:
                out[rank] = out[rank - 1]
                rank -= 1
            out[rank] = index
            if size == capacity:
                min_score = scores[out[capacity - 1]]


@compile_kernel
def find_majority_label(indices: np.ndarray, labels: np.ndarray) -> int:
    """Return the most frequent of `labels[indices]`. A tie goes to the first in `indices`."""
    majority_label, max_count = 0, 0
    for index in indices:
        count = 0
        for other_index in indices:
            count += labels[other_index] == labels[index]
        if count > max_count:
            majority_label, max_count = labels[index], count
    return majority_label


@compile_kernel(error_model="numpy")
def _reveal_cells(
    transposed_prior: np.ndarray,
    squared_norms: np.ndarray,
    labels: np.ndarray,
    neighbor_count: int,
    state: np.ndarray,
    cells: np.ndarray,
    features: np.ndarray,
) -> np.ndarray:
    predictions = np.empty(len(cells), np.int64)
    scores, neighbor_indices = np.empty(len(labels)), np.empty(neighbor_count, np.int64)
    for row, cell in enumerate(cells):
        dot_products, squared_norm_sums = state[row, 0], state[row, 1]
        cell_squared_norms = squared_norms[cell]
        add_dot_products(transposed_prior[cell], features[row], dot_products)
        for scene in range(len(squared_norm_sums)):
            squared_norm_sums[scene] += cell_squared_norms[scene]
        compute_similarity_scores(dot_products, squared_norm_sums, scores)
        find_top_indices(scores, neighbor_indices)
        predictions[row] = find_majority_label(neighbor_indices, labels)
    return predictions
