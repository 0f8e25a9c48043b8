"""Pixel metrics, compared with scikit-learn's on every pixel."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from alenv.errors import AlenvError
from alenv.kernels.linear_model import LinearModel
from alenv.tasks.pixel_evaluator import PixelEvaluator
from alenv.utils.arrays import ScratchBuffer


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize(
    ("dtype", "feature_count", "offset"),
    [(np.float16, 130, 0), (np.float32, 5, 3), (float, 5, 1e9)],
)
def test_metrics_equal_those_of_the_pixels(dtype, feature_count, offset):
    rng = np.random.default_rng(0)
    pixels = rng.choice([-1, 0, 1, 3], (50, 90, 4), p=[0.2, 0.5, 0.25, 0.05])  # class 2 is absent
    counts = (pixels[..., None] == np.arange(4)).sum(axis=2).astype(np.uint16)
    features = (rng.normal(size=(50, 90, feature_count)) + offset).astype(dtype)
    weights = rng.normal(size=(4, feature_count))
    model = LinearModel(weights, rng.normal(size=4) - offset * weights.sum(axis=1))
    evaluator = PixelEvaluator(features, counts.argmax(axis=2), counts, "abcd")

    (actual,) = evaluator.evaluate_linear_models([model], ScratchBuffer())

    predictions = model.decision_function(features.astype(float)).argmax(axis=2)
    pair = pixels[pixels >= 0], np.repeat(predictions[..., None], 4, axis=2)[pixels >= 0]
    ious = metrics.jaccard_score(*pair, labels=[0, 1, 3], average=None)
    assert actual["class_iou"] == pytest.approx(dict(zip("abd", ious)))
    assert actual["miou"] == pytest.approx(ious.mean())
    assert actual["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    assert actual["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))


def test_regressor_is_rejected():
    inputs, labels = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])
    evaluator = PixelEvaluator(inputs[None], labels[None], None, "ab")
    with pytest.raises(AlenvError):
        evaluator.evaluate_classifier(LinearRegression().fit(inputs, labels), inputs)
