"""Fisher, after BAIT (Ash and others, 2021): minimize the predictive variance over the pool.

An action's information matrix is the sum over its patches. The selected action minimizes
trace((precision + action information)^-1 @ pool information). The precision includes the picks
whose labels are pending.

The trace requires a factorization for each action, so it is evaluated only for the actions with the
largest first-order gain. BAIT's backward pass over a batch is omitted.
"""

import numpy as np
from scipy.linalg import cholesky, solve, solve_triangular

from alenv.agent import Observation, masked_argmax
from alenv.errors import validate_integer
from alenv.kernels.linear_model import LinearModel
from alenv.parts.initial_agent import InitialAgentFactory
from alenv.parts.laplace import (
    LaplaceApproximation,
    compute_fisher_information,
    compute_label_variances,
)
from alenv.query.observation import can_fit_learner, get_pending_actions
from alenv.query.problem import QueryProblem

_SAMPLE_SIZE = 4096  # patches from which the information of a larger pool is estimated
_PROBE_COUNT = 15  # random vectors of the trace estimator for the first-order gains
_RELATIVE_JITTER = 1e-5  # of the diagonal; keeps a float32 sum positive definite


class Fisher:
    """Selects the action whose labels would leave the least predictive variance over the pool.

    Args:
        problem: The query problem. Its learner must be a linear logistic one.
        rng: The source of sampling and tie-breaking.
        start: The agent that acts until both classes are labelled.
        candidates: The number of actions for which the variance is evaluated exactly.
    """

    kind = "query"
    parts = ("start",)

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        start: InitialAgentFactory = "scout",
        candidates: int = 12,
    ) -> None:
        self.problem, self.rng, self.posterior = problem, rng, LaplaceApproximation(problem)
        self.initial_agent = start(problem, rng)
        self.candidate_count = validate_integer("candidates", candidates)

    def act(self, observation: Observation) -> int:
        """Return the candidate with the least remaining variance."""
        if not can_fit_learner(observation):
            return self.initial_agent.act(observation)
        variances = self.compute_variances(observation)
        return masked_argmax(-variances, observation["action_mask"], self.rng)

    def compute_variances(self, observation: Observation) -> np.ndarray:
        """Compute the variance that would remain after labelling each candidate.

        Args:
            observation: An observation in which both classes are labelled.

        Returns:
            Variances of shape [actions], which are inf for actions that are not candidates.
        """
        problem = self.problem
        model, precision = self.posterior.fit(observation)
        predict = problem.make_predictor(model)
        weights = np.vstack(
            [compute_label_variances(predict(tile)[0]) for tile in problem.iter_tiles()]
        )
        action_weights = problem.group_by_action(weights)

        def compute_information(action: int) -> np.ndarray:
            inputs = problem.get_action_inputs(action, np.float32)
            return compute_fisher_information(inputs, action_weights[action])

        for action in get_pending_actions(observation):
            precision += compute_information(action)
        # With pool_information = root @ root.T, each trace is a sum of squares. The jitter is
        # required because pool_information can be singular.
        pool_information = self._estimate_pool_information(weights)
        jitter = _RELATIVE_JITTER * np.diag(pool_information.diagonal() + 1e-30)
        root = cholesky(pool_information + jitter, lower=True)
        gains = self._estimate_gains(precision, root, action_weights)
        legal_actions = np.flatnonzero(observation["action_mask"])
        variances = np.full(problem.action_count, np.inf)
        for action in legal_actions[np.argsort(-gains[legal_actions])[: self.candidate_count]]:
            factor = cholesky(precision + compute_information(action), lower=True)
            variances[action] = np.square(solve_triangular(factor, root, lower=True)).sum()
        return variances

    def _estimate_pool_information(self, weights: np.ndarray) -> np.ndarray:
        """Sum over all patches, or over a systematic sample in proportion to `weights`."""
        problem = self.problem
        if weights.size <= _SAMPLE_SIZE:
            return compute_fisher_information(problem.inputs(np.s_[:]), weights)
        cumulative_weights = np.cumsum(weights, dtype=float)
        sample_weight = cumulative_weights[-1] / _SAMPLE_SIZE
        positions = (np.arange(_SAMPLE_SIZE) + self.rng.random()) * sample_weight
        indices = np.searchsorted(cumulative_weights, positions)
        features = problem.read_features(*np.unravel_index(indices, weights.shape))
        inputs = problem.scaling(features, np.float32)
        return compute_fisher_information(inputs, np.full(_SAMPLE_SIZE, sample_weight))

    def _estimate_gains(
        self, precision: np.ndarray, root: np.ndarray, action_weights: np.ndarray
    ) -> np.ndarray:
        """Estimate trace(P^-1 @ pool @ P^-1 @ action) up to a factor, where P is `precision`."""
        problem = self.problem
        probes = root @ self.rng.standard_normal((len(root), _PROBE_COUNT))
        project = problem.make_predictor(LinearModel.from_coefficients(solve(precision, probes).T))
        squared_norms = [np.square(project(tile)).sum(axis=0) for tile in problem.iter_tiles()]
        return np.vecdot(problem.group_by_action(np.vstack(squared_norms)), action_weights)
