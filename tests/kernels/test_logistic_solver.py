"""The logistic solver, checked by the gradient at its solution."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from alenv.kernels.design_matrix import SingleDesign
from alenv.kernels.logistic_solver import fit_logistic


@given(
    st.integers(0, 999),
    st.sampled_from([1, 3, 300]),
    st.sampled_from([0, 2, 30]),
    st.sampled_from([0.01, 1, 100]),
)
def test_gradient_vanishes_on_separable_and_collinear_inputs(seed, positive_count, signal, C):
    rng = np.random.default_rng(seed)
    labels = (np.arange(3000) < positive_count).astype(int)
    inputs = rng.standard_t(3, (3000, 4)) + signal * labels[:, None]
    inputs = np.column_stack([inputs, inputs[:, 0], np.zeros(3000)]).astype(np.float32)
    model = fit_logistic(SingleDesign(inputs), labels, np.ones((1, 3000)), C, None)
    (weights,), (intercept,) = model.weights, model.intercepts
    residuals = expit(inputs @ weights + intercept) - labels
    gradient = np.append(residuals @ inputs + weights / C, residuals.sum())
    assert abs(gradient).max() < 1e-2
