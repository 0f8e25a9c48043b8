"""The reference model (MAX INFO): the learner fitted on every label of a pool."""

from typing import Any

import numpy as np

from alenv.kernels.features import (
    add_centered_rows,
    as_kernel_array,
    compute_row_products,
    standardize_features,
)
from alenv.kernels.linear_model import LinearModel
from alenv.kernels.logistic_solver import fit_logistic
from alenv.labels import has_multiple_classes
from alenv.query.learners import WarmStartTrainer, is_linear
from alenv.query.problem import QueryProblem
from alenv.query.ridge import Ridge, RidgeSums, is_ridge
from alenv.tasks.pool import Pool
from alenv.tasks.scaling import Scaling

MAX_REFERENCE_VALUES = 200_000_000  # the fit may hold all of the pool's inputs in float32
_RIDGE_BLOCK_PATCHES = 2048


def can_fit_reference(problem: QueryProblem) -> bool:
    """Return True if the learner can be fitted on the whole pool. `Ridge` always can."""
    value_count = problem.shape[0] * problem.shape[1] * problem.scaling.input_count
    return value_count <= MAX_REFERENCE_VALUES or is_ridge(problem.make_learner())


def fit_reference_model(problem: QueryProblem, pool: Pool, labels: np.ndarray) -> Any:
    """Fit the learner of a problem on every patch of a pool that is not ignored.

    Args:
        problem: Provides the learner, the scaling and the classes.
        pool: The features.
        labels: Shape [images, patches].

    Returns:
        A `LinearModel` or a fitted classifier, or None if `labels` has fewer than two classes.
    """
    if not has_multiple_classes(labels):
        return None
    scaling, learner, has_class = problem.scaling, problem.make_learner(), labels >= 0
    if is_ridge(learner):
        return _fit_ridge(learner, problem, pool, labels)
    if is_linear(learner) and scaling.matrix is not None:
        design, counts = _PoolDesign(pool, scaling), has_class.reshape(1, -1)
        return fit_logistic(design, labels.ravel(), counts, learner.C, None)
    inputs, row_count = np.empty((has_class.sum(), scaling.input_count), np.float32), 0
    for tile in pool.iter_tiles():
        rows = scaling(pool.read_features(tile)[has_class[tile]], np.float32)
        inputs[row_count : row_count + len(rows)] = rows
        row_count += len(rows)
    return WarmStartTrainer(problem.make_learner).fit(inputs, labels[has_class])


def _fit_ridge(ridge: Ridge, problem: QueryProblem, pool: Pool, labels: np.ndarray) -> LinearModel:
    """Sum the standardized features of each class, and project only the sums onto the inputs."""
    scaling, flat_labels = problem.scaling, labels.ravel()
    sums = RidgeSums(pool.shape[2], problem.label_schema.class_count)
    order = np.argsort(flat_labels, kind="stable")[np.count_nonzero(flat_labels < 0) :]
    for start in range(0, len(order), _RIDGE_BLOCK_PATCHES):
        indices = order[start : start + _RIDGE_BLOCK_PATCHES]
        features = pool.read_features(*np.divmod(indices, pool.shape[1]))
        rows = standardize_features(features, scaling.mean, scaling.factor)
        sums.add_patches(rows, flat_labels[indices])
    return ridge.fit_sums(sums, scaling.matrix)


class _PoolDesign:
    """The `DesignMatrix` of one model on all patches of a pool whose scaling has a `matrix`.

    It reads the features in place, because computing the inputs takes longer than the whole fit.
    """

    logit_dtype, tolerance = np.float64, 1e-6

    def __init__(self, pool: Pool, scaling: Scaling) -> None:
        self._pool, self._scaling = pool, scaling
        image_count, patch_count, _ = pool.shape
        self._mean = scaling.mean.astype(np.result_type(pool.source_features.dtype, np.float32))
        self._images = [as_kernel_array(pool.read_features(image)) for image in range(image_count)]
        self.shape = (image_count * patch_count, scaling.input_count)
        self.squared_norms = np.ones(self.shape[0], np.float32)

    def compute_products(self, coefficients: np.ndarray) -> np.ndarray:
        model = self._scaling.to_feature_model(LinearModel.from_coefficients(coefficients))
        vector = model.weights[0].astype(self._mean.dtype)
        products = np.empty(self._pool.shape[:2], np.float32)
        for features, image_products in zip(self._images, products):
            compute_row_products(features, self._mean, vector, image_products)
        return products.reshape(1, -1) + model.intercepts

    def add_weighted_rows(self, weights: np.ndarray, totals: np.ndarray) -> None:
        patch_weights = weights.astype(self._mean.dtype).reshape(self._pool.shape[:2])
        image_totals = np.zeros((len(patch_weights), len(self._mean)), self._mean.dtype)
        for features, image_weights, total in zip(self._images, patch_weights, image_totals):
            add_centered_rows(features, self._mean, image_weights, total)
        totals[0, :-1] += image_totals.sum(axis=0, dtype=float) @ self._scaling.matrix
        totals[0, -1] += weights.sum()

    def get_rows(self, indices: np.ndarray) -> np.ndarray:
        features = self._pool.read_features(*np.divmod(indices, self._pool.shape[1]))
        return self._scaling(features, np.float32)
