"""Support for any scikit-learn classifier as the query learner.

A learner can declare two optional attributes:

- `scaling_rule`: a `ScalingRule`. The default is the rule of the task's default learner.
- `linear = True`: it is an L2 logistic regression with the members `C`, `linear_model` and
  `fit_linear` of `Logistic`. It is then warm-started, and evaluated by one matrix product.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from alenv.config.learners import DEFAULT_LEARNER, create_learner_factory
from alenv.errors import AlenvError
from alenv.kernels.linear_model import LinearModel
from alenv.labels import POSITIVE
from alenv.query.ridge import compute_softmax
from alenv.tasks.evaluator import compute_ranking_scores
from alenv.tasks.scaling import ScalingRule

_MIN_PROBABILITY = 1e-7  # probabilities are clipped by this margin, so that logits are finite


class QueryLearner(NamedTuple):
    """A resolved learner.

    Attributes:
        make_learner: Returns an unfitted classifier.
        scaling_rule: The scaling of that classifier's inputs.
    """

    make_learner: Callable[[], Any]
    scaling_rule: ScalingRule


def resolve_query_learner(
    learner: Any, default: Any = "logistic", kind: str = "query"
) -> QueryLearner:
    """Resolve a learner and its scaling rule.

    Args:
        learner: Any value that `create_learner_factory` accepts. None or "default" selects
            `default`.
        default: The task's default learner, in the same form.
        kind: The kind of the task, "query" or "region".

    Raises:
        AlenvError: If the learner cannot be built.
        Unfit: If the learner is for another environment.
    """
    is_default = learner is None or (isinstance(learner, str) and learner == DEFAULT_LEARNER)
    make_learner = create_learner_factory(kind, default if is_default else learner)
    classifier = make_learner()
    if kind == "region" and not hasattr(classifier, "predict"):
        raise AlenvError(
            f"learner must be a classifier with a predict method; got {type(classifier).__name__}."
        )
    if not hasattr(classifier, "scaling_rule"):
        classifier = create_learner_factory(kind, default)()
    return QueryLearner(make_learner, getattr(classifier, "scaling_rule", ScalingRule()))


def is_linear(learner: Any) -> bool:
    """Return True if the classifier `learner` declares `linear = True`."""
    return getattr(learner, "linear", False) is True


def get_linear_model(model: Any) -> LinearModel | None:
    """Return a fitted model as a `LinearModel`, or None if it is not declared to be linear."""
    if isinstance(model, LinearModel):
        return model
    return model.linear_model if is_linear(model) else None


class WarmStartTrainer:
    """Refits a learner as its training set grows.

    A linear learner starts from its previous solution, which changes the run time but not the
    optimum. Any other learner is fitted from its initial state.

    Args:
        make_learner: Returns an unfitted classifier.

    Attributes:
        is_linear: Whether `fit` returns a `LinearModel`.
    """

    def __init__(self, make_learner: Callable[[], Any]) -> None:
        self._make_learner, self._learner = make_learner, make_learner()
        self.is_linear = is_linear(self._learner)
        self._previous_model: LinearModel | None = None

    def fit(self, inputs: np.ndarray, labels: np.ndarray) -> Any:
        """Fit a new model.

        Args:
            inputs: Shape [patches, inputs].
            labels: Class indices of shape [patches], with at least two classes.

        Returns:
            A `LinearModel` if `is_linear`, and otherwise a fitted classifier.
        """
        if not self.is_linear:
            return self._make_learner().fit(inputs, labels)
        self._previous_model = self._learner.fit_linear(inputs, labels, start=self._previous_model)
        return self._previous_model


def compute_logits(model: Any, inputs: np.ndarray) -> np.ndarray:
    """Compute finite log-odds of the positive class.

    Args:
        model: A `LinearModel` or a fitted binary classifier. One without `predict_proba`
            contributes its margins instead.
        inputs: Shape [patches, inputs].

    Returns:
        Shape [patches].
    """
    if is_linear(model) or not hasattr(model, "predict_proba"):
        return compute_ranking_scores(model, inputs)
    probabilities = model.predict_proba(inputs)[:, POSITIVE].astype(float)
    probabilities = np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return np.log(probabilities) - np.log1p(-probabilities)


def compute_class_probabilities(
    classifier: Any, inputs: np.ndarray, class_count: int
) -> np.ndarray:
    """Compute the probability of each class of a task.

    Args:
        classifier: A fitted classifier of class indices. Without `predict_proba`, the result is the
            softmax of its `decision_function`. If that is absent or scores pairs of classes, it is
            the one-hot prediction.
        inputs: Shape [patches, inputs].
        class_count: The number of classes. Those that `classifier` was not fitted on get 0.

    Returns:
        Shape [classes, patches], in float32.
    """
    probabilities = np.zeros((class_count, len(inputs)), np.float32)
    is_pairwise = getattr(classifier, "decision_function_shape", None) == "ovo"
    if hasattr(classifier, "predict_proba"):
        probabilities[classifier.classes_] = classifier.predict_proba(inputs).T
    elif hasattr(classifier, "decision_function") and not is_pairwise:
        logits = classifier.decision_function(inputs).T
        logits = np.stack([np.zeros_like(logits), logits]) if logits.ndim == 1 else logits
        probabilities[classifier.classes_] = compute_softmax(logits, axis=0)
    else:
        probabilities[classifier.predict(inputs), np.arange(len(inputs))] = 1
    return probabilities
