"""A region-query episode: the labelling loop with a cost for each region, and label noise."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from alenv.envs.settings import EnvSettings
from alenv.errors import AlenvError, Unfit
from alenv.query.episode import Episode, ModelScorer
from alenv.query.learners import QueryLearner
from alenv.query.observation import pack_observation
from alenv.query.problem import OracleData, QueryProblem
from alenv.query.state import QueryState
from alenv.region.layout import RegionLayout
from alenv.region.problem import RegionProblem
from alenv.tasks.clicks import count_clicks
from alenv.tasks.region_task import RegionTask
from alenv.utils.arrays import as_read_only, draw_permutation

_PATCH_PIXELS = 16  # the side of a patch in the click model, for a task without pixel labels


class RegionState(QueryState):
    """A `QueryState` whose observation has the cost of each pick instead of `summary`.

    Attributes:
        costs: The cost of each pick in the unit of the budget, or 0, of shape [rows].
    """

    def __init__(self, problem: RegionProblem) -> None:
        super().__init__(problem)
        self.costs = np.zeros(len(self.picks), np.int64)

    def build_observation(self) -> dict[str, np.ndarray]:
        """Return the agent's observation, which shares no memory with the state."""
        return pack_observation(self.mask, self.picks, self.labels, costs=self.costs)


class RegionEpisode(Episode):
    """An episode on one pool of a `RegionTask`.

    Args:
        task: The task to draw the pool from.
        learner: The classifier to fit, and its scaling rule.
        settings: The result of `resolve_region_settings`.
        metric: The metric that `score` follows.
        rng: Draws the pool, the label noise and the initial regions. None of the three depends on
            the settings of another.

    Attributes:
        layout: The regions of an image.
        spent: The budget that is spent, which never exceeds `settings.budget`.
    """

    state: RegionState
    task: RegionTask

    def __init__(
        self,
        task: RegionTask,
        learner: QueryLearner,
        settings: EnvSettings,
        metric: str,
        rng: np.random.Generator,
    ) -> None:
        self.layout = RegionLayout.from_name(settings.region, task.grid)
        problem = RegionProblem(
            **self._draw_pool(task, learner, settings, rng),
            examples=settings.initial_region_count,
            layout=self.layout,
            labelling_cost=settings.labelling_cost,
        )
        scorer = ModelScorer(task.evaluator, problem.scaling, metric)
        super().__init__(RegionState(problem), scorer, settings)
        self.spent, self._has_passed_budget = 0, False
        noise_rng, initial_rng = map(np.random.default_rng, (rng.random(2) * 2**53).astype(int))
        if settings.label_noise:
            class_count = task.label_schema.class_count
            self.labels = add_label_noise(self.labels, class_count, settings.label_noise, noise_rng)
        if problem.examples:
            for action in draw_permutation(problem.action_count, initial_rng)[: problem.examples]:
                self.state.record_pick(action)
            self.reveal_pending_labels()

    @property
    def is_terminated(self) -> bool:
        """Whether the budget is spent or passed, or every region is picked."""
        is_exhausted = self.state.pick_count == len(self.state.mask)
        return self.spent == self.settings.budget or self._has_passed_budget or is_exhausted

    @cached_property
    def action_ids(self) -> np.ndarray:
        """The index of each action's region among all regions of the task, of shape [actions]."""
        region_count = self.layout.region_count
        return as_read_only((self.frames[:, None] * region_count + np.arange(region_count)).ravel())

    def get_problem(self, access: str) -> QueryProblem:
        """Return the problem. With oracle access, it has the pool's labels without noise.

        Raises:
            Unfit: If `access` is "prompt".
        """
        if access == "prompt":
            raise Unfit('access="prompt" requires a description, which a region task does not have')
        if access != "oracle":
            return self.problem
        labels = as_read_only(self.task.pool_labels[self.frames])
        return replace(self.problem, _oracle_data=OracleData(labels, self.scorer.score_model))

    def read_labels(self, actions: np.ndarray) -> np.ndarray:
        """Return the labels of the regions `actions` with noise, of shape [actions, patches]."""
        return self.state.problem.read_action_labels(self.labels, actions)

    def reveal_pending_labels(self) -> None:
        """Reveal the labels of all pending picks, and refit and evaluate the learner.

        Raises:
            AlenvError: If the learner raises a `ValueError`, as many do on very few patches.
        """
        try:
            super().reveal_pending_labels()
            self._metrics = self.scorer.evaluate_model(self.model)
        except AlenvError:
            raise
        except ValueError as error:
            raise AlenvError(
                f"The learner {type(self.state.problem.make_learner()).__name__} failed on "
                f"{np.count_nonzero(self.state.labels >= 0)} labelled patches: {error}\n"
                f"If it needs more, increase batch={self.settings.batch} or "
                f"initial_region_count={self.settings.initial_region_count}."
            ) from error

    def compute_cost(self, action: int) -> int:
        """Return the cost of labelling `action`, in the unit of the budget."""
        if not self.settings.counts_clicks or self.layout.patch_count == 1:
            return 1
        task, (image, region) = self.task, divmod(action, self.layout.region_count)
        frame, box = self.frames[image], self.layout.boxes[region]
        if (box[2:] - box[:2]).prod() == 1:
            return 1
        if task.pool_pixel_labels is None:
            patch_labels = task.pool_labels[frame].reshape(task.grid)
            pixel_labels = patch_labels.repeat(_PATCH_PIXELS, 0).repeat(_PATCH_PIXELS, 1)
        else:
            pixel_labels = task.pool_pixel_labels[frame]
        pixel_box = box * (len(pixel_labels) // task.grid[0])
        return count_clicks(pixel_labels, tuple(pixel_box.tolist()))

    def _record_pick(self, action: int) -> None:
        """Pay for `action` and record it, unless it passes the budget. A repeated one costs 1."""
        self.is_repeated = not self.state.mask[action]
        cost = 1 if self.is_repeated else self.compute_cost(action)
        self._has_passed_budget = self.spent + cost > self.settings.budget
        if self._has_passed_budget:
            return
        self.spent += cost
        if self.state.record_pick(action):
            self.state.costs[self.state.pick_count - 1] = cost

    def _get_flags(self) -> dict[str, Any]:
        # `class_iou` is copied, so that no two `info` dicts share an object.
        class_iou = dict(self.metrics["class_iou"])
        return {"class_iou": class_iou, "spent": self.spent, **super()._get_flags()}


def add_label_noise(
    labels: np.ndarray, class_count: int, probability: float, rng: np.random.Generator
) -> np.ndarray:
    """Replace each label that is not ignored, with `probability`, by a uniformly drawn other class.

    Args:
        labels: Class indices or the ignore index, of any shape.
        class_count: The number of classes.
        probability: From 0 to 1. With the same `rng`, a higher value keeps a lower one's errors.
        rng: The source of the errors.

    Returns:
        A new array with the shape and the dtype of `labels`.
    """
    is_replaced = (rng.random(labels.shape) < probability) & (labels >= 0)
    shifts = 1 + (rng.random(labels.shape) * (class_count - 1)).astype(int)
    return np.where(is_replaced, (labels + shifts) % class_count, labels).astype(labels.dtype)
