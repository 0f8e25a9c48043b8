"""The built-in binary learner: L2 logistic regression with an unpenalized intercept."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from alenv.errors import AlenvError, validate_integer
from alenv.kernels.design_matrix import CommitteeDesign, SingleDesign
from alenv.kernels.linear_model import LinearModel
from alenv.kernels.logistic_solver import fit_logistic
from alenv.tasks.scaling import ScalingRule


class Logistic(ClassifierMixin, BaseEstimator):
    """A binary classifier with the optimum of scikit-learn's `LogisticRegression(C=C)`.

    Without `components` and `whiten`, inputs are z-scores. The environment applies the scaling,
    because it is fitted on the unlabelled pool. `fit` uses its inputs unchanged.

    Args:
        C: The inverse strength of the L2 penalty.
        components: Use this many principal components of the pool, on one common scale.
        whiten: Use the principal components (all, unless `components` is set), each divided by the
            square root of its variance plus the mean variance. This amplifies the low-variance
            components along which rare classes are separated, but bounds the gain on the
            smallest, which are noise.
    """

    kind = "query"
    linear = True

    def __init__(self, C: float = 1.0, components: int | None = None, whiten: bool = False) -> None:
        self.C = C
        self.components = components
        self.whiten = whiten

    @property
    def scaling_rule(self) -> ScalingRule:
        """The scaling that the environment must apply to the features."""
        self._check_parameters()
        return ScalingRule(self.components, bool(self.whiten))

    @property
    def linear_model(self) -> LinearModel:
        """The fitted model, whose one output is the log-odds of `classes_[1]`."""
        return LinearModel(self.coef_, self.intercept_)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the classifier.

        Args:
            X: Inputs of shape [patches, inputs].
            y: Labels of shape [patches].

        Raises:
            AlenvError: If a parameter is invalid, or `y` does not have exactly two classes.
        """
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            # scikit-learn's estimator checks match the first sentence.
            raise AlenvError(
                f"Only binary classification is supported. y has {len(self.classes_)} class(es)."
            )
        model = self.fit_linear(X, labels)
        self.coef_, self.intercept_ = model.weights, model.intercepts
        return self

    def fit_linear(
        self,
        inputs: np.ndarray,
        labels: np.ndarray,
        counts: np.ndarray | None = None,
        start: LinearModel | None = None,
    ) -> LinearModel:
        """Fit one classifier or a committee, without validation and without changing `self`.

        Args:
            inputs: Shape [patches, inputs].
            labels: Labels of `BINARY_SCHEMA`, of shape [patches].
            counts: Each member's weight for each patch, of shape [members, patches]. None fits one
                classifier with unit weights.
            start: A model with one output, from which the solver starts.

        Returns:
            A model with one output for each member.
        """
        if counts is None:
            unit_counts = np.ones((1, len(labels)))
            return fit_logistic(SingleDesign(inputs), labels, unit_counts, self.C, start)
        return fit_logistic(CommitteeDesign(inputs), labels, counts, self.C, start)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of `classes_[1]`, of shape [patches]."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return X @ self.coef_[0] + self.intercept_[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of `classes_`, of shape [patches, 2]."""
        logits = self.decision_function(X)
        return np.stack([compute_sigmoid(-logits), compute_sigmoid(logits)], axis=-1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the more probable of `classes_`, of shape [patches]."""
        class_indices = (self.decision_function(X) > 0).astype(int)
        return self.classes_[class_indices]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_parameters(self) -> None:
        if not (isinstance(self.C, Real) and 0 < float(self.C) < np.inf):
            raise AlenvError(f"C must be a positive finite number, got {self.C!r}.")
        if self.components is not None:
            validate_integer("components", self.components)


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    """Convert log-odds to probabilities. Log-odds are clipped to [-60, 60] to prevent overflow."""
    return 1 / (1 + np.exp(-np.clip(logits, -60, 60)))
