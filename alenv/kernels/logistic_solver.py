"""A solver for one or many binary L2 logistic regressions with an unpenalized intercept.

The method is preconditioned nonlinear conjugate gradients. An iteration costs two thin products
with the design matrix, whereas Newton's method would cost a Hessian for each model. The models
share one approximate Hessian as their preconditioner, and those that converge slowly get more
accurate ones of their own.
"""

from itertools import compress

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from alenv.errors import AlenvError
from alenv.kernels.design_matrix import DesignMatrix
from alenv.kernels.linear_model import LinearModel
from alenv.kernels.solver_loops import (
    compute_residuals,
    run_line_search,
    sample_hessian_rows,
    scale_rows,
    update_directions,
)
from alenv.labels import is_positive

_MAX_ITERATIONS = 1000
_HESSIAN_INTERVAL = 8  # iterations
_COLD_START_HESSIAN_ITERATIONS = (1, 3)  # the curvature changes quickly after a cold start
_SAMPLE_PATCHES_PER_INPUT = 3  # for the first Hessian; the sample doubles at each interval
_MIN_SAMPLE_SIZE = 1000


def fit_logistic(
    design: DesignMatrix,
    labels: np.ndarray,
    counts: np.ndarray,
    C: float,
    start: LinearModel | None,
) -> LinearModel:
    """Fit one logistic regression for each row of `counts`.

    Args:
        design: The inputs.
        labels: Labels of `BINARY_SCHEMA`, of shape [patches].
        counts: Each model's weight for each patch, of shape [models, patches].
        C: The inverse strength of the L2 penalty.
        start: A model with one output, from which all models start. With None, they start from
            zero weights and the log-odds of the base rate.

    Returns:
        A model with one output for each row of `counts`.

    Raises:
        AlenvError: If a model does not converge.
    """
    (patch_count, input_count), dtype = design.shape, design.logit_dtype
    counts, positive_mask = counts.astype(dtype, copy=False), is_positive(labels)
    signs = np.where(positive_mask, dtype(-1), dtype(1))
    penalty = np.full(input_count + 1, 1 / C)
    penalty[-1] = 0
    coefficients = np.zeros((len(counts), input_count + 1))
    if start is None:
        positive_count = counts[:, positive_mask].sum()
        coefficients[:, -1] = np.log((positive_count + 0.5) / (counts.sum() - positive_count + 0.5))
    else:
        coefficients[:, :-1], coefficients[:, -1] = start.weights, start.intercepts
    logits = design.compute_products(coefficients[:1]).repeat(len(counts), axis=0)
    residuals = compute_residuals(logits, signs, counts)
    sample_size = max(_MIN_SAMPLE_SIZE, _SAMPLE_PATCHES_PER_INPUT * input_count)
    mean_counts = counts[0] if len(counts) == 1 else counts.mean(axis=0)
    factors = [_compute_hessian_factor(design, mean_counts, logits[0], penalty, sample_size)]
    solution, active_models = coefficients.copy(), np.arange(len(counts))
    directions, previous_gradients = np.zeros_like(coefficients), np.zeros_like(coefficients)
    decrements = np.ones(len(counts))
    for iteration in range(_MAX_ITERATIONS):
        gradients = coefficients * penalty
        design.add_weighted_rows(residuals, gradients)
        is_interval_end = iteration > 0 and iteration % _HESSIAN_INTERVAL == 0
        if is_interval_end or (start is None and iteration in _COLD_START_HESSIAN_ITERATIONS):
            sample_size = min(sample_size * (1 + is_interval_end), patch_count)
            factors = [
                _compute_hessian_factor(design, model_counts, model_logits, penalty, sample_size)
                for model_counts, model_logits in zip(counts, logits)
            ]
            directions[:] = 0
        newton_steps = _solve_newton_steps(factors, gradients)
        min_decrement = update_directions(
            directions, newton_steps, gradients, previous_gradients, decrements
        )
        if min_decrement <= design.tolerance:
            solution[active_models], is_active = coefficients, decrements > design.tolerance
            if not is_active.any():
                return LinearModel.from_coefficients(solution)
            factors = factors if len(factors) == 1 else list(compress(factors, is_active))
            active_models, counts = active_models[is_active], counts[is_active]
            coefficients, logits = coefficients[is_active], logits[is_active]
            directions, gradients = directions[is_active], gradients[is_active]
            decrements = decrements[is_active]
        logit_directions, previous_gradients = design.compute_products(directions), gradients
        residuals = run_line_search(
            coefficients, directions, gradients, penalty, logits, logit_directions, signs, counts
        )
    raise AlenvError(
        f"The logistic regression with C={C} did not converge in {_MAX_ITERATIONS} iterations. "
        "Use a smaller C."
    )


def _compute_hessian_factor(
    design: DesignMatrix,
    counts: np.ndarray,
    logits: np.ndarray,
    penalty: np.ndarray,
    sample_size: int,
) -> np.ndarray:
    """Return the Cholesky factor of one model's Hessian, estimated from `sample_size` patches."""
    patches, weights = sample_hessian_rows(design.squared_norms, counts, logits, sample_size)
    rows = scale_rows(design.get_rows(patches), weights)
    hessian = (rows.T @ rows).astype(np.float64)
    diagonal = np.einsum("ii->i", hessian)
    # Rounding must not make the Hessian indefinite, even with identical columns and a large C.
    diagonal += penalty + 1e-9 + 8 * np.finfo(rows.dtype).eps * diagonal
    factor, error_code = dpotrf(hessian)
    return dpotrf(hessian + np.diag(1e-3 * diagonal))[0] if error_code else factor


def _solve_newton_steps(factors: list[np.ndarray], gradients: np.ndarray) -> np.ndarray:
    """Multiply each gradient by the inverse of its own Hessian, or of the one shared Hessian."""
    if len(factors) == 1:
        return dpotrs(factors[0], gradients.T)[0].T
    return np.array([dpotrs(factor, gradient)[0] for factor, gradient in zip(factors, gradients)])
