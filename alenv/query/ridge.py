"""The built-in multi-class learner: class-weighted ridge regression on one-hot labels."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.linalg import get_lapack_funcs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from alenv.errors import AlenvError, validate_integer
from alenv.kernels.linear_model import LinearModel
from alenv.tasks.scaling import ScalingRule


class RidgeSums:
    """The sufficient statistics of `Ridge`, to which patches can be added.

    A class's weight changes with its count, so each class has its own scatter matrix. Its rows are
    buffered until there are enough of them to justify the matrix's memory.

    Args:
        input_count: The number of inputs.
        class_count: The number of classes.

    Attributes:
        class_counts: The number of patches of each class, of shape [classes].
        class_sums: The sum of the inputs of each class, of shape [classes, inputs].
    """

    def __init__(self, input_count: int, class_count: int) -> None:
        self.class_counts = np.zeros(class_count, int)
        self.class_sums = np.zeros((class_count, input_count))
        self._scatters: dict[int, np.ndarray] = {}
        self._buffers: dict[int, np.ndarray] = {}

    def add_patches(self, inputs: np.ndarray, labels: np.ndarray) -> None:
        """Add `inputs`, of shape [patches, inputs], with the class indices `labels`, [patches]."""
        classes = np.unique(labels).tolist()
        for label in classes:
            rows = inputs[labels == label] if len(classes) > 1 else inputs
            self.class_counts[label] += len(rows)
            self.class_sums[label] += np.ones(len(rows), rows.dtype) @ rows
            if label in self._buffers:
                rows = np.concatenate([self._buffers.pop(label), rows])
            if 8 * len(rows) < rows.shape[1]:
                self._buffers[label] = rows.copy()
            elif label in self._scatters:
                self._scatters[label] += rows.T @ rows
            else:
                self._scatters[label] = (rows.T @ rows).astype(float)

    def compute_scatter(self, class_weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the outer products of all inputs, [inputs, inputs]."""
        buffers = [np.sqrt(class_weights[label]) * rows for label, rows in self._buffers.items()]
        rows = np.concatenate([self.class_sums[:0], *buffers])
        scatter = rows.T @ rows
        for label, class_scatter in self._scatters.items():
            scatter += class_weights[label] * class_scatter
        return scatter


class Ridge(ClassifierMixin, BaseEstimator):
    """Scikit-learn's `Ridge` on one-hot labels, with sample weights that favor rare classes.

    The prediction is the class with the highest output. The environment applies the scaling,
    because it is fitted on the unlabelled pool. `fit` uses its inputs unchanged.

    Args:
        alpha: The strength of the L2 penalty. The intercepts are not penalized.
        balance: A patch's weight is its class's count to the power `-balance`, scaled so that the
            mean weight is 1. With 0 all patches weigh the same, and with 1 all classes.
        temperature: Probabilities are the softmax of the outputs divided by this. It does not
            affect the predicted class.
        components: Use this many principal components of the pool.
        whiten: Use the partly whitened principal components, as `Logistic` does. Without `whiten`
            and `components`, inputs are z-scores.
    """

    kind = "region"

    def __init__(
        self,
        alpha: float = 100.0,
        balance: float = 0.5,
        temperature: float = 0.12,
        components: int | None = None,
        whiten: bool = True,
    ) -> None:
        self.alpha = alpha
        self.balance = balance
        self.temperature = temperature
        self.components = components
        self.whiten = whiten

    @property
    def scaling_rule(self) -> ScalingRule:
        """The scaling that the environment must apply to the features."""
        self._check_parameters()
        return ScalingRule(self.components, bool(self.whiten))

    def get_class_weights(self, class_counts: np.ndarray) -> np.ndarray:
        """Return the weight of a patch of each class, [classes]. It is 0 if the count is 0."""
        weights = np.zeros(len(class_counts))
        is_present = class_counts > 0
        weights[is_present] = class_counts[is_present] ** -float(self.balance)
        return weights * (class_counts.sum() / (weights @ class_counts or 1))

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the classifier.

        Args:
            X: Inputs of shape [patches, inputs].
            y: Labels of shape [patches].

        Raises:
            AlenvError: If a parameter is invalid.
        """
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        model = self.fit_rows(X, labels, len(self.classes_))
        self.coef_, self.intercept_ = model.weights, model.intercepts
        return self

    def fit_rows(
        self,
        inputs: np.ndarray,
        labels: np.ndarray,
        class_count: int,
        counts: np.ndarray | None = None,
    ) -> LinearModel:
        """Fit a model, without validation and without changing `self`.

        Args:
            inputs: Shape [patches, inputs].
            labels: Class indices, of shape [patches].
            class_count: The number of outputs.
            counts: The multiplicity of each patch, of shape [patches]. The default is 1.

        Returns:
            A model with one output for each class. That of a class without patches is all zero.
        """
        if counts is not None:
            is_sampled = counts > 0
            inputs, labels, counts = inputs[is_sampled], labels[is_sampled], counts[is_sampled]
        class_counts = np.bincount(labels, counts, class_count)
        weights = self.get_class_weights(class_counts)[labels] * (1 if counts is None else counts)
        patch_count = class_counts.sum()
        mean_input = (weights / patch_count).astype(inputs.dtype) @ inputs
        mean_target = np.bincount(labels, weights, class_count) / patch_count
        roots = np.sqrt(weights)[:, None].astype(inputs.dtype)
        rows = inputs - mean_input
        rows *= roots
        is_label = labels[:, None] == np.arange(class_count)
        targets = (is_label - mean_target.astype(inputs.dtype)) * roots
        if len(rows) < rows.shape[1]:  # the dual problem is smaller
            solution = rows.T @ _solve_penalized(rows @ rows.T, targets, self.alpha)
        else:
            solution = _solve_penalized(rows.T @ rows, rows.T @ targets, self.alpha)
        return LinearModel(solution.T.astype(float), mean_target - mean_input @ solution)

    def fit_sums(self, sums: RidgeSums, projection: np.ndarray | None = None) -> LinearModel:
        """Compute the model of `fit_rows` from sufficient statistics.

        Args:
            sums: The statistics of one or more patches.
            projection: The map from the rows of `sums` to inputs, [columns, inputs], if any.
        """
        class_weights = self.get_class_weights(sums.class_counts)
        patch_count = sums.class_counts.sum()
        scatter = sums.compute_scatter(class_weights)
        class_sums = class_weights[:, None] * sums.class_sums
        if projection is not None:
            scatter, class_sums = projection.T @ scatter @ projection, class_sums @ projection
        input_sum = class_sums.sum(axis=0)
        mean_input = input_sum / patch_count
        mean_target = class_weights * sums.class_counts / patch_count
        scatter -= np.outer(input_sum, mean_input)
        products = class_sums.T - np.outer(input_sum, mean_target)
        solution = _solve_penalized(scatter, products, self.alpha)
        return LinearModel(solution.T, mean_target - mean_input @ solution)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the outputs, [patches, classes], or the difference of two classes, [patches]."""
        outputs = self._compute_outputs(X)
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of `classes_`, of shape [patches, classes]."""
        return compute_softmax(self._compute_outputs(X) / self.temperature, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the one of `classes_` with the highest output, of shape [patches]."""
        class_indices = self._compute_outputs(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _compute_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return X @ self.coef_.T + self.intercept_

    def _check_parameters(self) -> None:
        for name, value in (("alpha", self.alpha), ("temperature", self.temperature)):
            if not (isinstance(value, Real) and 0 < float(value) < np.inf):
                raise AlenvError(f"{name} must be a positive finite number, got {value!r}.")
        if not (isinstance(self.balance, Real) and 0 <= float(self.balance) <= 1):
            raise AlenvError(f"balance must be a number from 0 to 1, got {self.balance!r}.")
        if self.components is not None:
            validate_integer("components", self.components)


def is_ridge(learner: Any) -> bool:
    """Return True if `learner` is a `Ridge`, and not a subclass that may fit differently."""
    return type(learner) is Ridge


def compute_softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    """Convert `logits` to probabilities along `axis`. A logit of -inf has the probability 0."""
    probabilities = logits - logits.max(axis=axis, keepdims=True)
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=axis, keepdims=True)
    return probabilities


def _solve_penalized(gram: np.ndarray, right_side: np.ndarray, penalty: float) -> np.ndarray:
    """Solve `(gram + penalty * identity) @ x = right_side`. It modifies the symmetric `gram`."""
    gram[np.diag_indices_from(gram)] += penalty
    _, solution, status = get_lapack_funcs("posv", [gram])(gram.T, right_side, lower=True)
    if status:  # the penalty is below the rounding error of `gram`
        return np.linalg.lstsq(gram, right_side)[0]
    return solution
