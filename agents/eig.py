"""Expected information gain about the class.

The posterior comes from the agent's own naive Bayes model, not from the environment's classifier.
"""

import numpy as np

from alenv.agent import Observation
from alenv.errors import validate_integer
from alenv.fixation.problem import FixationProblem, best_cell, path
from alenv.parts.naive_bayes import NaiveBayesModel


class ExpectedInformationGain:
    """Reveal the cell with the highest mutual information with the class.

    Args:
        problem: The fold's problem.
        rng: Initializes k-means and breaks ties.
        words: The number of k-means clusters into which each cell's features are quantized.
    """

    kind = "fixation"
    access = "prior"

    def __init__(self, problem: FixationProblem, rng: np.random.Generator, words: int = 32) -> None:
        self.rng = rng
        self.model = NaiveBayesModel(problem, rng, validate_integer("words", words, 2))

    def act(self, observation: Observation) -> int:
        """Return the index of the next cell."""
        posterior = self.model.compute_posterior(path(observation), observation["features"])
        self.gains = self.model.compute_mutual_information(posterior)
        return best_cell(self.gains, observation, self.rng)

    def explain(self, cell: int) -> np.ndarray:
        """Return the mutual information at the last step in nats, of shape [cells]."""
        return self.gains
