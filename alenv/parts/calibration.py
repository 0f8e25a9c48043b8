"""Temperature scaling of class probabilities (Guo and others, ICML 2017)."""

import numpy as np

_TEMPERATURES = np.logspace(-1, 1, 21).tolist()
_BIN_COUNT = 15


def apply_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Divide the logits of `probabilities`, of shape [classes, ...], by `temperature`."""
    powers = (probabilities / probabilities.max(axis=0)) ** (1 / temperature)
    return powers / powers.sum(axis=0)


def select_temperature(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the temperature from 0.1 to 10 with the least expected calibration error.

    Args:
        probabilities: Predictions on held-out samples, of shape [classes, samples].
        labels: Their class indices, of shape [samples].
    """
    is_correct = probabilities.argmax(axis=0) == labels

    def compute_calibration_error(temperature: float) -> float:
        confidences = apply_temperature(probabilities, temperature).max(axis=0)
        bins = np.minimum(confidences * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
        return abs(np.bincount(bins, confidences - is_correct)).sum()

    return min(_TEMPERATURES, key=compute_calibration_error)
