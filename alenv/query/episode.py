"""The pool-based labelling loop, independent of the class count and of what an action labels."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from alenv.envs.settings import EnvSettings
from alenv.kernels.linear_model import LinearModel
from alenv.query.learners import QueryLearner, get_linear_model
from alenv.query.problem import QueryProblem
from alenv.query.reference import can_fit_reference, fit_reference_model
from alenv.query.state import QueryState
from alenv.tasks.evaluator import Evaluator, Metrics
from alenv.tasks.pool import Pool
from alenv.tasks.scaling import Scaling
from alenv.utils.arrays import ScratchBuffer, as_read_only


@dataclass(frozen=True, eq=False)
class ModelScorer:
    """Evaluates models that were fitted on the inputs of one pool.

    Attributes:
        evaluator: The task's test set and metrics.
        scaling: The pool's scaling.
        metric: The name of the metric that `score_model` returns.
    """

    evaluator: Evaluator
    scaling: Scaling
    metric: str

    def score_model(self, model: Any) -> float:
        """Return the value of `metric` in `evaluate_model(model)`."""
        return self.evaluate_model(model)[self.metric]

    def evaluate_model(self, model: Any) -> Metrics:
        """Compute every metric of a `LinearModel`, a fitted classifier, or None for no model."""
        if model is None:
            return self.evaluator.evaluate_untrained()
        if (linear_model := get_linear_model(model)) is None:
            return self.evaluator.evaluate_classifier(model, self._test_inputs)
        feature_model = self.scaling.to_uncentered_model(linear_model)
        return self.evaluator.evaluate_linear_models([feature_model], ScratchBuffer())[0]

    @cached_property
    def _test_inputs(self) -> np.ndarray:
        return self.evaluator.compute_inputs(self.scaling)


class Episode(ABC):
    """Records picks, reveals their labels in batches, and refits and scores the learner.

    A subclass builds the problem and reads labels. An episode can read every label, so it
    is never passed to an agent.

    Args:
        state: The initial state. Its problem reads the task's features in place, so agents receive
            `get_problem(access)`.
        scorer: Evaluates the fitted learner.
        settings: The budget and the batch size.

    Attributes:
        task: The task that the pool was drawn from.
        frames: The task's frame index of each image of the pool, of shape [images].
        state: The picks and the revealed labels.
        step_count: The number of steps taken, including repeated actions.
        is_repeated: Whether the last action had been picked before.
        model: The learner fitted on the revealed labels, or None before two classes are revealed.
    """

    task: Any
    frames: np.ndarray

    def __init__(self, state: QueryState, scorer: ModelScorer, settings: EnvSettings) -> None:
        self.state, self.scorer, self.settings = state, scorer, settings
        self.step_count, self.is_repeated = 0, False
        self.model: Any = None
        self._metrics: Metrics | None = None  # None until `model` is evaluated

    @abstractmethod
    def read_labels(self, actions: np.ndarray) -> np.ndarray:
        """Return the labels to reveal for `actions`, of shape [actions, patches]."""

    @abstractmethod
    def get_problem(self, access: str) -> QueryProblem:
        """Return the problem, with the additional data that the access level `access` permits."""

    @cached_property
    def labels(self) -> np.ndarray:
        """The labels that picks reveal, of shape [images, patches]."""
        return as_read_only(self.task.pool_labels[self.frames])

    @cached_property
    def problem(self) -> QueryProblem:
        """The problem with a copy of the pool. Source indices would leak label information."""
        return replace(self.state.problem, pool=self.state.problem.pool.copy_selection())

    @property
    def is_terminated(self) -> bool:
        """Whether the budget is spent."""
        return self.step_count == self.settings.budget

    @property
    def metrics(self) -> Metrics:
        """The test metrics of `model`, computed on first use."""
        if self._metrics is None:
            self._metrics = self.scorer.evaluate_model(self.model)
        return self._metrics

    @property
    def score(self) -> float:
        """The value of the metric that the reward follows."""
        return self.metrics[self.scorer.metric]

    def step(self, action: int) -> None:
        """Pick `action`, and reveal the pending labels if a batch is full or the episode ends."""
        self.step_count += 1
        self._record_pick(action)
        pending_count = len(self.state.pending_actions)
        if pending_count == self.settings.batch or (pending_count and self.is_terminated):
            self.reveal_pending_labels()

    def reveal_pending_labels(self) -> None:
        """Reveal the labels of all pending picks, and refit the learner."""
        self.state.reveal_labels(self.read_labels(self.state.pending_actions))
        self.model, self._metrics = self.state.fit_model(), None

    def build_info(self) -> dict[str, Any]:
        """Return the `info` dict of the last step or reset."""
        return {"score": self.score, **self.metrics, **self._get_flags()}

    def compute_reference(self) -> Metrics | None:
        """Return the metrics with the whole pool labelled, or None if the pool is too large."""
        problem = self.state.problem
        if not can_fit_reference(problem):
            return None
        order = np.argsort(self.frames)  # some learners depend on the order of the training set
        pool = Pool(self.task.pool_features, self.frames[order])
        model = fit_reference_model(problem, pool, self.labels[order])
        return self.scorer.evaluate_model(model)

    def _draw_pool(
        self, task: Any, learner: QueryLearner, settings: EnvSettings, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Set `task` and `frames`, and return the fields that all problems share."""
        self.task, self.frames = task, as_read_only(task.draw_pool(rng))
        scaling = task.get_scaling(self.frames, learner.scaling_rule)
        return {
            "pool": Pool(task.pool_features, self.frames if task.draw else None, task.shared_cache),
            "scaling": scaling,
            "image_means": as_read_only(scaling(task.moments.means[self.frames], np.float32)),
            "views": {name: tuple(columns) for name, columns in task.views.items()},
            "grid": task.grid,
            "budget": settings.budget,
            "make_learner": learner.make_learner,
            "label_schema": task.label_schema,
            "batch": settings.batch,
        }

    def _record_pick(self, action: int) -> None:
        self.is_repeated = not self.state.record_pick(action)

    def _get_flags(self) -> dict[str, Any]:
        return {"repeated": self.is_repeated}


def evaluate_episodes(episodes: Iterable[Episode], scratch: ScratchBuffer) -> None:
    """Cache the metrics of all refitted linear models, with shared passes over each test set.

    Args:
        episodes: Episodes of any tasks. Those with other models are evaluated on first use.
        scratch: Reusable memory for the models' outputs.
    """
    episodes_by_evaluator = defaultdict(list)
    for episode in episodes:
        if episode._metrics is None and isinstance(episode.model, LinearModel):
            episodes_by_evaluator[episode.scorer.evaluator].append(episode)
    for evaluator, group in episodes_by_evaluator.items():
        models = [episode.scorer.scaling.to_uncentered_model(episode.model) for episode in group]
        for episode, metrics in zip(group, evaluator.evaluate_linear_models(models, scratch)):
            episode._metrics = metrics
