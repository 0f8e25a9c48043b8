"""`LinearModel`, compared with scikit-learn's linear classifiers."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from alenv.kernels.linear_model import LinearModel


@pytest.mark.parametrize("class_count", [2, 4])
def test_decision_function_matches_sklearn(class_count):
    inputs = np.random.default_rng(0).normal(size=(40, 3))
    classifier = LogisticRegression().fit(inputs, np.arange(40) % class_count)
    model = LinearModel(classifier.coef_, classifier.intercept_)
    assert model.decision_function(inputs) == pytest.approx(classifier.decision_function(inputs))
    assert model.decision_function(np.float32(inputs)).dtype == np.float32


def test_coefficients_have_the_intercept_last():
    model = LinearModel.from_coefficients(np.array([1.0, 2.0, 3.0]))
    assert (model.weights.tolist(), model.intercepts.tolist()) == ([[1, 2]], [3])
    assert model.coefficients.tolist() == [[1, 2, 3]]
    assert LinearModel.from_weights(model.weights).coefficients.tolist() == [[1, 2, 0]]
