"""The compiled inner loops of the logistic solver.

`logits`, `counts` and `residuals` have the shape [models, patches], where a residual is
`count * (predicted probability - label)`. `signs`, of shape [patches], is 1 for a negative patch
and -1 for a positive one. Coefficients, gradients and directions have the shape
[models, inputs + 1].
"""

import numpy as np

from alenv.kernels.jit import compile_kernel
from alenv.kernels.vector_math import compute_smaller_probability

_SLOPE_TOLERANCE = 0.01  # a line search ends at this fraction of its initial slope
_MAX_LINE_SEARCH_ITERATIONS = 40


@compile_kernel(fastmath=True, error_model="numpy")
def sample_hessian_rows(
    squared_norms: np.ndarray, counts: np.ndarray, logits: np.ndarray, sample_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Select weighted patches that approximate the Hessian of one model.

    This is systematic sampling in proportion to each patch's contribution to the trace, so every
    patch with a large contribution is selected.

    Args:
        squared_norms: The squared norm of each row of the design matrix, of shape [patches].
        counts: The model's weight for each patch, of shape [patches].
        logits: The model's logits, of shape [patches].
        sample_size: The maximum number of patches to select.

    Returns:
        The patch indices, and each one's curvature divided by its inclusion probability.
    """
    dtype, curvatures, trace = logits.dtype.type, np.empty(len(logits)), 0.0
    for patch in range(len(logits)):
        probability = compute_smaller_probability(logits[patch], dtype)
        curvatures[patch] = counts[patch] * probability * (dtype(1) - probability)
        trace += curvatures[patch] * squared_norms[patch]
    patches, weights = np.empty(sample_size, np.int64), np.empty(sample_size)
    selected_count, cumulative = 0, 0.5
    for patch in range(len(logits)):
        inclusion = min(1.0, sample_size * curvatures[patch] * squared_norms[patch] / trace)
        inclusion = inclusion if sample_size < len(logits) else 1.0
        cumulative += inclusion
        if cumulative >= 1 and selected_count < sample_size:
            patches[selected_count], weights[selected_count] = patch, curvatures[patch] / inclusion
            selected_count, cumulative = selected_count + 1, cumulative - 1
    return patches[:selected_count], weights[:selected_count]


@compile_kernel
def scale_rows(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Append a column of ones to `inputs`, and multiply each row by the root of its weight."""
    rows = np.empty((len(inputs), inputs.shape[1] + 1), inputs.dtype)
    for patch in range(len(inputs)):
        root = inputs.dtype.type(np.sqrt(weights[patch]))
        for column in range(inputs.shape[1]):
            rows[patch, column] = inputs[patch, column] * root
        rows[patch, -1] = root
    return rows


@compile_kernel(error_model="numpy")
def update_directions(
    directions: np.ndarray,
    newton_steps: np.ndarray,
    gradients: np.ndarray,
    previous_gradients: np.ndarray,
    decrements: np.ndarray,
) -> float:
    """Update each model's search direction in place by the Polak-Ribiere rule.

    Args:
        directions: The previous directions, which are overwritten.
        newton_steps: The gradients multiplied by the inverse preconditioner.
        gradients: The current gradients.
        previous_gradients: The gradients of the previous iteration.
        decrements: The previous squared Newton decrements, of shape [models], which are
            overwritten. Each is about twice the distance from the minimum loss.

    Returns:
        The minimum of the new `decrements`.
    """
    min_decrement = np.inf
    for model in range(len(directions)):
        numerator = decrement = slope = 0.0
        for column in range(directions.shape[1]):
            gradient_change = gradients[model, column] - previous_gradients[model, column]
            numerator += newton_steps[model, column] * gradient_change
            decrement += newton_steps[model, column] * gradients[model, column]
            slope += directions[model, column] * gradients[model, column]
        momentum = max(0.0, numerator / decrements[model])
        if not momentum * slope < decrement / 2:  # restart without a sufficient descent direction
            momentum = 0.0
        for column in range(directions.shape[1]):
            directions[model, column] = (
                momentum * directions[model, column] - newton_steps[model, column]
            )
        decrements[model], min_decrement = decrement, min(min_decrement, decrement)
    return min_decrement


@compile_kernel
def compute_residuals(logits: np.ndarray, signs: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the residuals at `logits`, of shape [models, patches]."""
    residuals = np.empty_like(logits)
    for model in range(len(logits)):
        _compute_line_derivatives(
            0.0, logits[model], logits[model], signs, counts[model], residuals[model]
        )
    return residuals


@compile_kernel(error_model="numpy")
def run_line_search(
    coefficients: np.ndarray,
    directions: np.ndarray,
    gradients: np.ndarray,
    penalty: np.ndarray,
    logits: np.ndarray,
    logit_directions: np.ndarray,
    signs: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Minimize each model's loss along its direction, by Newton's method within a bracket.

    Args:
        coefficients: The current coefficients, which are moved to the minimum in place.
        directions: The search directions.
        gradients: The gradients at `coefficients`.
        penalty: The L2 penalty of each coefficient, of shape [inputs + 1].
        logits: The logits at `coefficients`, which are updated in place.
        logit_directions: The change in `logits` for a unit step along `directions`.
        signs: 1 for a negative patch and -1 for a positive one.
        counts: Each model's weight for each patch.

    Returns:
        The residuals at the minimum.
    """
    residuals = np.empty_like(logits)
    for model in range(len(coefficients)):
        initial_slope = penalty_slope = penalty_curvature = 0.0
        for column, change in enumerate(directions[model]):
            initial_slope += gradients[model, column] * change
            penalty_slope += penalty[column] * coefficients[model, column] * change
            penalty_curvature += penalty[column] * change * change
        lower, upper, step = 0.0, np.inf, 1.0
        for iteration in range(_MAX_LINE_SEARCH_ITERATIONS + 1):
            slope, curvature = _compute_line_derivatives(
                step, logits[model], logit_directions[model], signs, counts[model], residuals[model]
            )
            slope += penalty_slope + step * penalty_curvature
            has_converged = abs(slope) <= _SLOPE_TOLERANCE * abs(initial_slope)
            if has_converged or iteration == _MAX_LINE_SEARCH_ITERATIONS:
                break
            lower, upper = (step, upper) if slope < 0 else (lower, step)
            step = min(step - slope / (curvature + penalty_curvature), 4 * step)
            if not lower < step < upper:
                step = (lower + min(upper, 4 * lower if lower else upper)) / 2
        for column, change in enumerate(directions[model]):
            coefficients[model, column] += step * change
        for patch in range(logits.shape[1]):
            logits[model, patch] += logits.dtype.type(step) * logit_directions[model, patch]
    return residuals


@compile_kernel(fastmath=True, error_model="numpy")
def _compute_line_derivatives(
    step: float,
    logits: np.ndarray,
    direction: np.ndarray,
    signs: np.ndarray,
    counts: np.ndarray,
    residuals: np.ndarray,
) -> tuple[float, float]:
    """Return one model's slope and curvature at `logits + step * direction`; fill `residuals`."""
    dtype = logits.dtype.type
    slope = curvature = dtype(0)
    for patch in range(len(logits)):
        logit = logits[patch] + dtype(step) * direction[patch]
        probability = compute_smaller_probability(logit, dtype)
        error_probability = dtype(1) - probability if logit * signs[patch] > 0 else probability
        residual = counts[patch] * signs[patch] * error_probability
        residuals[patch] = residual
        slope += residual * direction[patch]
        weight = counts[patch] * probability * (dtype(1) - probability)
        curvature += weight * direction[patch] * direction[patch]
    return float(slope), float(curvature)
