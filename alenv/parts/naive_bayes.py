"""A naive Bayes model of the labeled prior, on vector-quantized cells."""

import numpy as np
from scipy.special import softmax

from alenv.fixation.problem import FixationProblem
from alenv.fixation.ridge import CellStandardizer

_KMEANS_ITERATIONS = 8


class NaiveBayesModel:
    """Categorical naive Bayes, in which each cell is quantized by its own k-means codebook.

    Args:
        problem: A problem with the access level "prior".
        rng: Selects the initial centroids.
        codeword_count: The number of k-means centroids of each cell's standardized features.

    Attributes:
        likelihoods: P(codeword | class) for each cell, of shape [cells, codewords, classes].
    """

    def __init__(
        self, problem: FixationProblem, rng: np.random.Generator, codeword_count: int = 32
    ) -> None:
        prior, labels = problem.prior, problem.prior_labels
        self._standardizer = CellStandardizer(prior)
        inputs = self._standardizer.transform_by_cell(prior)
        # [cells, codewords, features]
        self._centroids = inputs[:, rng.permutation(len(prior))[:codeword_count]]
        identity = np.eye(self._centroids.shape[1], dtype=np.float32)
        for _ in range(_KMEANS_ITERATIONS):
            # [cells, codewords, scenes]
            assignments = identity[self._assign_codewords(inputs)].swapaxes(1, 2)
            # The small weight on the previous centroid leaves an empty cluster unchanged.
            sums = assignments @ inputs + 1e-3 * self._centroids
            self._centroids = sums / (assignments.sum(axis=2, keepdims=True) + 1e-3)
        one_hot_labels = np.eye(labels.max() + 1)[labels]
        counts = identity[self._assign_codewords(inputs)].swapaxes(1, 2) @ one_hot_labels + 0.5
        self.likelihoods = counts / counts.sum(axis=1, keepdims=True)
        self._log_likelihoods = np.log(self.likelihoods)
        # [cells, classes]
        self._conditional_entropies = -(self.likelihoods * self._log_likelihoods).sum(axis=1)
        self._log_class_sizes = np.log(one_hot_labels.sum(axis=0) + 1e-9)

    def compute_posterior(self, revealed_cells: list[int], features: np.ndarray) -> np.ndarray:
        """Compute the class posterior of one scene.

        Args:
            revealed_cells: The indices of the cells to condition on.
            features: The scene, of shape [cells, features].

        Returns:
            Probabilities of shape [classes].
        """
        inputs = self._standardizer.transform(features)[:, None]
        codewords = self._assign_codewords(inputs)[revealed_cells, 0]
        log_likelihoods = self._log_likelihoods[revealed_cells, codewords].sum(axis=0)
        return softmax(self._log_class_sizes + log_likelihoods)

    def compute_mutual_information(self, posterior: np.ndarray) -> np.ndarray:
        """Compute the mutual information between each cell's codeword and the class.

        Args:
            posterior: Class probabilities of shape [classes].

        Returns:
            The mutual information in nats, of shape [cells].
        """
        marginals = self.likelihoods @ posterior
        return -np.vecdot(marginals, np.log(marginals)) - self._conditional_entropies @ posterior

    def _assign_codewords(self, inputs: np.ndarray) -> np.ndarray:
        """Map [cells, scenes, features] to nearest-centroid indices of shape [cells, scenes]."""
        offsets = np.vecdot(self._centroids, self._centroids)[:, None] / 2
        return (inputs @ self._centroids.swapaxes(1, 2) - offsets).argmax(axis=2)
