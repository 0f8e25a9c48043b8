"""A greedy oracle: the random candidate whose labels increase the test score most.

It reads the hidden labels and the test set, so it measures the potential of selection, not what an
agent without them can achieve.
"""

import numpy as np

from alenv.agent import Observation
from alenv.errors import validate_integer
from alenv.kernels.linear_model import LinearModel
from alenv.labels import has_multiple_classes
from alenv.query.learners import WarmStartTrainer
from alenv.query.observation import get_picks
from alenv.query.problem import QueryProblem

_TrainingSet = tuple[np.ndarray, np.ndarray]  # inputs [patches, inputs] and labels [patches]


class Greedy:
    """Fits the learner once for each candidate, and scores it with the environment's metric.

    Args:
        problem: The query problem, with oracle access.
        rng: The source of the candidates.
        candidates: The number of legal actions that are sampled and evaluated at each step.
    """

    kind = "query"
    access = "oracle"

    def __init__(
        self, problem: QueryProblem, rng: np.random.Generator, candidates: int = 32
    ) -> None:
        self.problem, self.rng = problem, rng
        self.candidate_count = validate_integer("candidates", candidates)
        self.trainer = WarmStartTrainer(problem.make_learner)
        self.action_labels = problem.group_by_action(problem.hidden.labels)
        constant_model = LinearModel.from_weights(np.zeros((1, problem.scaling.input_count)))
        self.chance_score = problem.hidden.score(constant_model)

    def act(self, observation: Observation) -> int:
        """Return the candidate with the highest test score."""
        legal_actions = self.rng.permutation(np.flatnonzero(observation["action_mask"]))
        training_set = self._build_training_set(get_picks(observation))
        candidates = legal_actions[: self.candidate_count]
        return int(max(candidates, key=lambda action: self._score_candidate(training_set, action)))

    def _build_training_set(self, actions: np.ndarray) -> _TrainingSet:
        labels = self.action_labels[actions]
        has_class = labels != self.problem.label_schema.ignore_index
        return self.problem.get_action_inputs(actions, np.float32)[has_class], labels[has_class]

    def _score_candidate(self, training_set: _TrainingSet, action: int) -> float:
        addition = self._build_training_set(np.array([action]))
        inputs, labels = map(np.concatenate, zip(training_set, addition))
        if not has_multiple_classes(labels):
            return self.chance_score
        return self.problem.hidden.score(self.trainer.fit(inputs, labels))
