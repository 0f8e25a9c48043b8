"""BALD (Houlsby and others, 2011): the mutual information between a label and the model's weights.

Weights are sampled from the Laplace approximation of the learner's posterior. The mutual
information is the mean KL divergence of the samples' predictions from their mean. Patch scores are
pooled into action scores.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from alenv.agent import Observation, masked_argmax
from alenv.errors import validate_integer
from alenv.kernels.linear_model import LinearModel
from alenv.parts.initial_agent import InitialAgentFactory, get_initial_explanation
from alenv.parts.laplace import LaplaceApproximation
from alenv.query.committee import Committee
from alenv.query.disagreement import compute_kl_to_mean, score_disagreement
from alenv.query.observation import can_fit_learner
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem


class Bald:
    """Selects the action whose labels are the most informative about the learner's weights.

    Args:
        problem: The query problem. Its learner must be a linear logistic one.
        rng: The source of posterior samples and tie-breaking.
        start: The agent that acts until both classes are labelled.
        samples: The number of posterior samples, from 2 to 1,000.
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.
    """

    kind = "query"
    parts = ("start",)

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        start: InitialAgentFactory = "scout",
        samples: int = 15,
        pooling: str = "topk",
        k: int = 8,
    ) -> None:
        self.problem, self.rng, self.posterior = problem, rng, LaplaceApproximation(problem)
        self.sample_count = validate_integer("samples", samples, 2, 1000)
        self.pooling = Pooling(pooling, k)
        self.initial_agent = start(problem, rng)
        self.committee: Committee | None = None

    def act(self, observation: Observation) -> int:
        """Return the legal action with the highest pooled mutual information."""
        if not can_fit_learner(observation):
            return self.initial_agent.act(observation)
        mean_model, precision = self.posterior.fit(observation)
        noise = self.rng.standard_normal((len(precision), self.sample_count))
        samples = mean_model.coefficients + solve_triangular(cholesky(precision), noise).T
        self.committee = Committee(self.problem, LinearModel.from_coefficients(samples))
        mask = observation["action_mask"]
        scores = score_disagreement(self.committee, compute_kl_to_mean, self.pooling, mask)
        return masked_argmax(scores, mask, self.rng)

    def explain(self, action: int) -> np.ndarray:
        """Return the mutual information, in nats, of each patch in the image of `action`."""
        if self.committee is None:
            return get_initial_explanation(self.initial_agent, self.problem, action)
        image = self.problem.get_action_images(action)
        return compute_kl_to_mean(self.committee.compute_logits(image))
