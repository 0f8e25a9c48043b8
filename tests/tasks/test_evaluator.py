"""The binary evaluator, compared with scikit-learn's metrics."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from alenv import AlenvError
from alenv.kernels.linear_model import LinearModel
from alenv.tasks.evaluator import BinaryEvaluator
from alenv.tasks.scaling import Scaling
from alenv.utils.arrays import ScratchBuffer


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("model_count", [1, 3])
def test_linear_and_generic_evaluation_match_sklearn(dtype, model_count):
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(6, 50, 4)).astype(dtype), rng.integers(-1, 2, (6, 50))
    models = [LinearModel.from_coefficients(row) for row in rng.normal(size=(model_count, 5))]
    evaluator = BinaryEvaluator(features, labels)
    inputs = evaluator.compute_inputs(Scaling(np.zeros(4), np.ones(4)))
    results = evaluator.evaluate_linear_models(models, ScratchBuffer())
    for model, actual in zip(models, results, strict=True):
        arguments = labels[labels >= 0], np.double(features[labels >= 0]) @ model.weights[0]
        expected = {"auc": roc_auc_score(*arguments), "ap": average_precision_score(*arguments)}
        assert actual == pytest.approx(expected)
        assert evaluator.evaluate_classifier(model, inputs) == pytest.approx(expected)


def test_nan_score_error_contains_the_classifier_type():
    evaluator = BinaryEvaluator(np.zeros((1, 2, 1)), np.array([[0, 1]]))
    classifier = SimpleNamespace(decision_function=lambda inputs: [0.0, np.nan])
    with pytest.raises(AlenvError, match=r"SimpleNamespace.*NaN"):
        evaluator.evaluate_classifier(classifier, np.zeros((2, 1)))
