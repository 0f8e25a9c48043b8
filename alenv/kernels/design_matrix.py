"""Design matrices for the logistic solver."""

from typing import Any, Protocol

import numpy as np

from alenv.kernels.features import as_kernel_array
from alenv.kernels.jit import compile_kernel
from alenv.kernels.thin_product import compute_thin_product


class DesignMatrix(Protocol):
    """The inputs of a fit, with a row for each patch and an implicit last column of ones.

    Attributes:
        shape: The numbers of patches and of inputs, without the column of ones.
        squared_norms: The approximate squared norm of each row, of shape [patches].
        logit_dtype: The dtype of the logits.
        tolerance: The distance from the minimum loss at which the solver stops, in nats.
    """

    shape: tuple[int, int]
    squared_norms: np.ndarray
    logit_dtype: Any
    tolerance: float

    def compute_products(self, coefficients: np.ndarray) -> np.ndarray:
        """Return `coefficients @ matrix.T`, from [models, inputs + 1] to [models, patches]."""

    def add_weighted_rows(self, weights: np.ndarray, totals: np.ndarray) -> None:
        """Add `weights @ matrix` to `totals`, for [models, patches] and [models, inputs + 1]."""

    def get_rows(self, indices: np.ndarray) -> np.ndarray:
        """Return the inputs of the patches `indices`, of shape [indices, inputs]."""


class SingleDesign:
    """The `DesignMatrix` of one model. It accumulates in float64 for any dtype of `inputs`.

    Args:
        inputs: Shape [patches, inputs].
    """

    logit_dtype: Any = np.float64
    tolerance = 1e-8

    def __init__(self, inputs: np.ndarray) -> None:
        self.shape, self._inputs = inputs.shape, as_kernel_array(inputs)
        self.squared_norms = np.einsum("ij,ij->i", inputs, inputs) + 1

    def compute_products(self, coefficients: np.ndarray) -> np.ndarray:
        """Return `coefficients @ matrix.T`, from [1, inputs + 1] to [1, patches]."""
        return _compute_products(self._inputs, coefficients)

    def add_weighted_rows(self, weights: np.ndarray, totals: np.ndarray) -> None:
        """Add `weights @ matrix` to `totals`, for the shapes [1, patches] and [1, inputs + 1]."""
        _add_weighted_rows(self._inputs, weights, totals)

    def get_rows(self, indices: np.ndarray) -> np.ndarray:
        """Return the inputs of the patches `indices`, of shape [indices, inputs]."""
        return self._inputs.take(indices, axis=0)


class CommitteeDesign(SingleDesign):
    """The `DesignMatrix` of many models, in float32.

    The tolerance leaves each model about 0.01 standard errors from its optimum.

    Args:
        inputs: Shape [patches, inputs].
    """

    logit_dtype = np.float32
    tolerance = 1e-4

    def __init__(self, inputs: np.ndarray) -> None:
        super().__init__(inputs.astype(np.float32, copy=False))

    def compute_products(self, coefficients: np.ndarray) -> np.ndarray:
        """Return `coefficients @ matrix.T`, from [models, inputs + 1] to [models, patches]."""
        products = compute_thin_product(coefficients[:, :-1], self._inputs)
        products += coefficients[:, -1:].astype(np.float32)
        return products

    def add_weighted_rows(self, weights: np.ndarray, totals: np.ndarray) -> None:
        """Add `weights @ matrix` to `totals`, for [models, patches] and [models, inputs + 1]."""
        totals[:, :-1] += weights @ self._inputs
        totals[:, -1] += weights.sum(axis=1)


@compile_kernel(fastmath=True)
def _compute_products(inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    products, last, vector = np.empty((1, len(inputs))), len(inputs) - 1, coefficients[0]
    for row0 in range(0, len(inputs), 4):  # four rows share each load of a coefficient
        row1, row2, row3 = min(row0 + 1, last), min(row0 + 2, last), min(row0 + 3, last)
        sum0 = sum1 = sum2 = sum3 = vector[-1]
        for column in range(inputs.shape[1]):
            sum0 += inputs[row0, column] * vector[column]
            sum1 += inputs[row1, column] * vector[column]
            sum2 += inputs[row2, column] * vector[column]
            sum3 += inputs[row3, column] * vector[column]
        products[0, row0], products[0, row1] = sum0, sum1
        products[0, row2], products[0, row3] = sum2, sum3
    return products


@compile_kernel(fastmath=True)
def _add_weighted_rows(inputs: np.ndarray, model_weights: np.ndarray, totals: np.ndarray) -> None:
    unrolled_count, weights, total = len(inputs) - len(inputs) % 4, model_weights[0], totals[0]
    for row in range(0, unrolled_count, 4):  # four rows share each load and store of the total
        w0, w1, w2, w3 = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
        for column in range(inputs.shape[1]):
            first_pair = w0 * inputs[row, column] + w1 * inputs[row + 1, column]
            second_pair = w2 * inputs[row + 2, column] + w3 * inputs[row + 3, column]
            total[column] += first_pair + second_pair
    for patch in range(unrolled_count, len(inputs)):
        for column in range(inputs.shape[1]):
            total[column] += weights[patch] * inputs[patch, column]
    weight_sum = 0.0
    for patch in range(len(weights)):
        weight_sum += weights[patch]
    total[-1] += weight_sum
