"""The Laplace approximation to the posterior of a binary logistic learner."""

import numpy as np

from alenv.agent import Observation
from alenv.errors import Unfit
from alenv.kernels.linear_model import LinearModel
from alenv.query.learners import WarmStartTrainer, is_linear
from alenv.query.logistic import compute_sigmoid
from alenv.query.problem import QueryProblem

_INTERCEPT_PRECISION = 1e-3  # the intercept has no penalty, but its posterior must be proper
_RELATIVE_JITTER = 1e-6  # of the diagonal; keeps a weakly penalized precision positive definite


class LaplaceApproximation:
    """A Gaussian posterior over the learner's coefficients, with its L2 penalty as the prior.

    Args:
        problem: The problem whose learner is approximated.

    Raises:
        Unfit: If the learner is not a linear logistic one.
    """

    def __init__(self, problem: QueryProblem) -> None:
        learner = problem.make_learner()
        if not is_linear(learner):
            raise Unfit(f"learner={type(learner).__name__}; expected a built-in logistic learner")
        self._problem, self._trainer = problem, WarmStartTrainer(problem.make_learner)
        weight_precisions = np.full(problem.scaling.input_count, 1 / learner.C)
        self._prior_precisions = np.append(weight_precisions, _INTERCEPT_PRECISION)

    def fit(self, observation: Observation) -> tuple[LinearModel, np.ndarray]:
        """Fit the posterior to the revealed labels.

        Args:
            observation: An observation in which both classes are labelled.

        Returns:
            The model at the posterior's mean, and the precision matrix of its coefficients, of
            shape [inputs + 1, inputs + 1] with the intercept last.
        """
        inputs, labels = self._problem.labelled(observation, np.float32)
        model = self._trainer.fit(inputs, labels)
        variances = compute_label_variances(model.decision_function(inputs))
        information = compute_fisher_information(inputs, variances)
        jitter = _RELATIVE_JITTER * information.diagonal()
        return model, information + np.diag(self._prior_precisions + jitter)


def compute_label_variances(logits: np.ndarray) -> np.ndarray:
    """Return p(1 - p) for each of `logits`, which is its weight in the Fisher information."""
    error_probabilities = compute_sigmoid(-np.minimum(abs(logits), 30))
    return error_probabilities * (1 - error_probabilities)


def compute_fisher_information(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute the Fisher information of a logistic model's coefficients.

    Args:
        inputs: The learner's inputs, of shape [..., inputs].
        weights: Each patch's label variance, of shape [...].

    Returns:
        A float64 matrix of shape [inputs + 1, inputs + 1], with the intercept last.
    """
    flat_inputs = inputs.reshape(-1, inputs.shape[-1])
    design = np.ones((len(flat_inputs), flat_inputs.shape[1] + 1), flat_inputs.dtype)
    design[:, :-1] = flat_inputs
    design *= np.sqrt(weights, dtype=design.dtype).reshape(-1, 1)
    return (design.T @ design).astype(float)
