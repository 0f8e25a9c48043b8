"""Per-cell ridge regressions from features to class scores, with leave-one-out predictions."""

import hashlib

import numpy as np
from scipy.linalg import lapack

from alenv.errors import AlenvError, Unfit

MAX_KERNEL_SCENES = 10_000  # the time of kernel ridge regression is cubic in the scene count
_MAX_CACHE_BYTES = 2**28
_kernel_fit_cache: dict[tuple[bytes, float], tuple[np.ndarray, np.ndarray]] = {}


class CellStandardizer:
    """Standardize each feature of each cell. A floor on the scale protects near-constant features.

    Args:
        prior: The scenes that define the mean and scale, of shape [scenes, cells, features].
        divisor: An additional divisor of the z-scores.
    """

    def __init__(self, prior: np.ndarray, divisor: float = 1) -> None:
        self._mean = prior.mean(axis=0)
        self._scale = (prior.std(axis=0) + 1e-3 * prior.std() + 1e-20) * divisor

    def transform(self, features: np.ndarray, cell: int | slice = slice(None)) -> np.ndarray:
        """Standardize `features` of shape [..., cells, features], or [..., features] of `cell`."""
        return (features - self._mean[cell]) / self._scale[cell]

    def transform_by_cell(self, scenes: np.ndarray) -> np.ndarray:
        """Standardize [scenes, cells, features] into a contiguous [cells, scenes, features]."""
        return np.ascontiguousarray(self.transform(scenes).swapaxes(0, 1))


class KernelRidge:
    """One kernel ridge regression per cell, with an RBF kernel.

    Args:
        prior: Training scenes of shape [scenes, cells, features].
        targets: Centered one-hot labels of shape [scenes, classes], float32.
        penalty: The L2 penalty.

    Attributes:
        held_out_scores: Leave-one-out predictions of shape [cells, scenes, classes].

    Raises:
        Unfit: If `prior` has more than `MAX_KERNEL_SCENES` scenes.
    """

    def __init__(self, prior: np.ndarray, targets: np.ndarray, penalty: float) -> None:
        if len(prior) > MAX_KERNEL_SCENES:
            raise Unfit(
                f"learner=gaussian supports at most {MAX_KERNEL_SCENES:,} prior scenes, "
                f"not {len(prior):,}; use learner=linear"
            )
        self._standardizer = CellStandardizer(prior, prior.shape[2] ** 0.5)
        self._inputs = self._standardizer.transform_by_cell(prior)
        self._squared_norms = np.vecdot(self._inputs, self._inputs)
        # The environment and its agents fit the same folds, so the fits are cached.
        key = hashlib.sha256(self._inputs.tobytes() + targets.tobytes()).digest(), penalty
        if key not in _kernel_fit_cache:
            if sum(2 * duals.nbytes for duals, _ in _kernel_fit_cache.values()) > _MAX_CACHE_BYTES:
                _kernel_fit_cache.clear()
            _kernel_fit_cache[key] = self._fit_cells(targets, penalty)
        self._dual_weights, self.held_out_scores = _kernel_fit_cache[key]

    def score_cell(self, cell: int, features: np.ndarray) -> np.ndarray:
        """Map the [scenes, features] `features` of `cell` to scores of shape [scenes, classes]."""
        inputs = self._standardizer.transform(features, cell)
        return self._compute_kernel(cell, inputs) @ self._dual_weights[cell]

    def _fit_cells(self, targets: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the dual weights and leave-one-out scores, each [cells, scenes, classes]."""
        dual_weights, held_out_scores = np.empty((2, len(self._inputs), *targets.shape), np.float32)
        for cell, inputs in enumerate(self._inputs):
            inverse_factor = _compute_inverse_cholesky(self._compute_kernel(cell, inputs), penalty)
            dual_weights[cell] = inverse_factor.T @ (inverse_factor @ targets)
            inverse_diagonal = np.vecdot(inverse_factor.T, inverse_factor.T)
            held_out_scores[cell] = targets - dual_weights[cell] / inverse_diagonal[:, None]
        return dual_weights, held_out_scores

    def _compute_kernel(self, cell: int, inputs: np.ndarray) -> np.ndarray:
        exponent = inputs @ self._inputs[cell].T
        exponent -= self._squared_norms[cell] / 2
        exponent -= np.vecdot(inputs, inputs)[:, None] / 2
        return np.exp(np.clip(exponent, -20, 0, out=exponent), out=exponent)


class LinearRidge:
    """One linear ridge regression per cell. The time is linear in the scene count.

    Args:
        prior: Training scenes of shape [scenes, cells, features].
        targets: Centered one-hot labels of shape [scenes, classes], float32.
        penalty: The L2 penalty.

    Attributes:
        held_out_scores: Leave-one-out predictions of shape [cells, scenes, classes].
    """

    def __init__(self, prior: np.ndarray, targets: np.ndarray, penalty: float) -> None:
        self._standardizer = CellStandardizer(prior, prior.shape[2] ** 0.5)
        weights, held_out_scores = [], []
        for inputs in self._standardizer.transform_by_cell(prior):
            inverse_factor = _compute_inverse_cholesky(inputs.T @ inputs, penalty)
            whitened = inputs @ inverse_factor.T
            projected = whitened.T @ targets
            leverage = np.vecdot(whitened, whitened) + 1 / len(inputs)  # 1/n for the intercept
            residuals = targets - whitened @ projected
            weights.append(inverse_factor.T @ projected)
            held_out_scores.append(targets - residuals / np.maximum(1 - leverage, 1e-3)[:, None])
        self._weights, self.held_out_scores = np.array(weights), np.array(held_out_scores)

    def score_cell(self, cell: int, features: np.ndarray) -> np.ndarray:
        """Map the [scenes, features] `features` of `cell` to scores of shape [scenes, classes]."""
        return self._standardizer.transform(features, cell) @ self._weights[cell]


def _compute_inverse_cholesky(gram: np.ndarray, penalty: float) -> np.ndarray:
    """Return R such that `R.T @ R` is the inverse of `gram + penalty * I`.

    `gram` must be symmetric and float32. It is overwritten.
    """
    gram[np.diag_indices(len(gram))] += penalty
    factor, error_code = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
    if error_code:
        raise AlenvError(
            f"ridge={penalty} is too small: the regularized Gram matrix of the prior is not "
            "positive definite. Increase ridge."
        )
    return lapack.strtri(factor, lower=True, overwrite_c=True)[0]
