"""BADGE (Ash and others, 2020): k-means++ seeding on the loss gradients of predicted labels.

As in the authors' code, a batch begins with the largest gradient, so with `batch=1` no sampling
occurs. An action's gradient is the sum over its patches.
"""

from typing import Any

import numpy as np

from alenv.agent import Observation, random_legal
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import CandidateSample
from alenv.parts.initial_agent import InitialAgentFactory, create_initial_agent
from alenv.query.committee import Committee, Trainer
from alenv.query.logistic import compute_sigmoid
from alenv.query.observation import get_pending_actions
from alenv.query.problem import QueryProblem

_MAX_ACTION_COUNT = 2048  # a gradient has one value for each class and input


class Badge(BatchAgent):
    """Selects the action with the largest gradient, and samples the rest of a batch for diversity.

    Each later action of a batch is sampled in proportion to the squared distance from its gradient
    to the nearest gradient in the batch. In region query, the candidates are a sample of at most
    2,048 actions.

    Args:
        problem: The query problem.
        rng: The source of sampling and tie-breaking.
        start: The agent that acts until two classes are labelled.
    """

    kind = ("query", "region")
    parts = ("start",)

    def __init__(
        self, problem: QueryProblem, rng: np.random.Generator, start: InitialAgentFactory = "scout"
    ) -> None:
        super().__init__(problem, rng)
        self.initial_agent = create_initial_agent(start, problem, rng)
        self.trainer = Trainer(problem)

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the next `count` k-means++ centers among the legal candidates."""
        problem, mask = self.problem, observation["action_mask"]
        model, pending_actions = (
            self.trainer.fit_observed(observation),
            get_pending_actions(observation),
        )
        candidates = CandidateSample.from_pool(
            problem, self.rng, mask, max_action_count=_MAX_ACTION_COUNT
        )
        if len(pending_actions) and not candidates.is_whole_pool:
            candidates = CandidateSample.from_actions(
                problem, np.union1d(candidates.actions, pending_actions)
            )
        gradients, actions = self.compute_gradients(model, candidates), []
        squared_norms = np.vecdot(gradients, gradients)
        if not len(pending_actions):
            actions.append(candidates.select_best(squared_norms, mask, self.rng))
        weights = np.where(mask[candidates.actions], np.inf, 0)
        centers = np.searchsorted(candidates.actions, [*pending_actions, *actions])
        while len(actions) < count:
            for center in centers:
                distances = (
                    squared_norms + squared_norms[center] - 2 * (gradients @ gradients[center])
                )
                weights = np.minimum(weights, np.maximum(distances, 0))
                weights[center] = 0
            if not weights.any():
                return actions or [random_legal(mask, self.rng)]
            centers = np.array([self.rng.choice(len(weights), p=weights / weights.sum())])
            actions.append(int(candidates.actions[centers[0]]))
        return actions

    def compute_gradients(self, model: Committee, candidates: CandidateSample) -> np.ndarray:
        """Compute each candidate's cross-entropy gradient, with every patch's predicted label.

        Args:
            model: The fitted learner.
            candidates: The actions and their patches.

        Returns:
            Shape [candidates, outputs * (inputs + 1)], with each output's intercept last. There is
            one output in image query, and one for each class in region query.
        """
        problem, projection = self.problem, self.problem.scaling.matrix
        dtype = np.float64 if problem.is_binary else np.float32

        def compute_tile(tile: slice, images: Any, patches: Any) -> np.ndarray:
            errors = self._compute_errors(model, images, patches) * ~candidates.is_padding[tile]
            errors = errors.swapaxes(0, 1)
            features = problem.standardised(images, patches)
            if projection is None:
                sums = errors @ features
            elif errors.shape[1] < errors.shape[2]:  # there are fewer sums than patches to project
                sums = np.tensordot(errors @ features, projection.astype(dtype), 1)
            else:
                sums = errors @ np.tensordot(features, projection.astype(dtype), 1)
            return np.concatenate([sums, errors.sum(axis=2, keepdims=True)], axis=2, dtype=dtype)

        gradients = np.concatenate([compute_tile(*tile) for tile in candidates.iter_tiles()])
        return gradients.reshape(len(candidates), -1)

    def _compute_errors(self, model: Committee, images: Any, patches: Any) -> np.ndarray:
        """Return probabilities minus predicted labels, of shape [outputs, actions, patches]."""
        if self.problem.is_binary:
            logits = model.compute_logits(images, patches)
            error_probabilities = compute_sigmoid(-abs(logits))
            return np.where(logits > 0, -error_probabilities, error_probabilities)
        probabilities = model.compute_probabilities(images, patches)[0]
        classes = np.arange(len(probabilities))[:, None, None]
        return probabilities - (classes == probabilities.argmax(axis=0))
