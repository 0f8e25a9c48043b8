"""A fitted linear model with any number of outputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The affine map `inputs @ weights.T + intercepts`.

    A binary classifier has one output, the log-odds of the positive class. A committee of binary
    classifiers has one output for each member, and a multi-class classifier one for each class.

    Attributes:
        weights: Shape [outputs, inputs].
        intercepts: Shape [outputs].
    """

    weights: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def from_coefficients(cls, coefficients: np.ndarray) -> Self:
        """Create a model that views `coefficients` without copying them.

        Args:
            coefficients: Shape [outputs, inputs + 1] or [inputs + 1], with the intercept last.
        """
        rows = coefficients.reshape(-1, coefficients.shape[-1])
        return cls(rows[:, :-1], rows[:, -1])

    @classmethod
    def from_weights(cls, weights: np.ndarray) -> Self:
        """Create a model with `weights`, of shape [outputs, inputs], and zero intercepts."""
        return cls(weights, np.zeros(len(weights)))

    @property
    def output_count(self) -> int:
        """The number of outputs."""
        return len(self.intercepts)

    @property
    def coefficients(self) -> np.ndarray:
        """A new array of shape [outputs, inputs + 1]: the weights, and then the intercept."""
        return np.concatenate([self.weights, self.intercepts[:, None]], axis=1)

    def decision_function(self, inputs: np.ndarray) -> np.ndarray:
        """Apply the model, in the precision of `inputs` but at least float32.

        Args:
            inputs: Shape [..., inputs].

        Returns:
            Shape [...] for one output and [..., outputs] otherwise, as in scikit-learn.
        """
        dtype = np.result_type(inputs, np.float32)
        weights, intercepts = self.weights.astype(dtype), self.intercepts.astype(dtype)
        if self.output_count == 1:
            return inputs @ weights[0] + intercepts[0]
        return inputs @ weights.T + intercepts
