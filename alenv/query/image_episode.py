"""An image-query episode: the labelling loop on whole images with obstacle labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from alenv.envs.settings import EnvSettings
from alenv.errors import Unfit
from alenv.query.episode import Episode, ModelScorer
from alenv.query.learners import QueryLearner
from alenv.query.problem import OracleData, QueryProblem
from alenv.query.state import QueryState
from alenv.tasks.query_task import QueryTask
from alenv.utils.arrays import draw_permutation


class ImageQueryEpisode(Episode):
    """An episode on one pool of a `QueryTask`.

    Args:
        task: The task to draw the pool from.
        learner: The classifier to fit, and its scaling rule.
        settings: The budget, the batch size and the number of examples.
        metric: The metric that `score` follows.
        rng: Draws the pool, and then the examples.

    Attributes:
        obstacle_found: Whether a revealed label is an obstacle.

    Raises:
        Unfit: If the pool has fewer than `settings.examples` obstacle frames.
    """

    def __init__(
        self,
        task: QueryTask,
        learner: QueryLearner,
        settings: EnvSettings,
        metric: str,
        rng: np.random.Generator,
    ) -> None:
        pool_fields = self._draw_pool(task, learner, settings, rng)
        problem = QueryProblem(**pool_fields, examples=settings.examples)
        scorer = ModelScorer(task.evaluator, problem.scaling, metric)
        super().__init__(QueryState(problem), scorer, settings)
        self.obstacle_found = False
        if settings.examples:
            self._reveal_examples(rng)

    def get_problem(self, access: str) -> QueryProblem:
        """Return the problem, with the additional data that the access level `access` permits.

        Raises:
            Unfit: If `access` is "prompt" and the task has no prompt.
        """
        if access not in ("prompt", "oracle"):
            return self.problem
        task = self.task
        if access == "prompt" and task.prompt is None:
            raise Unfit(
                f'access="prompt" requires a description, and the task {task.name} has no '
                "description; set one with task.find"
            )
        prompt = task.prompt and task.prompt.select_frames(self.frames, task.thumbnails)
        oracle_data = None
        if access == "oracle":
            oracle_data = OracleData(self.labels, self.scorer.score_model)
        return replace(self.problem, _prompt=prompt, _oracle_data=oracle_data)

    def read_labels(self, actions: np.ndarray) -> np.ndarray:
        """Return the true labels of the images `actions`, of shape [actions, patches]."""
        return self.task.pool_labels[self.frames[actions]]

    def reveal_pending_labels(self) -> None:
        """Reveal the labels of all pending picks, update `obstacle_found`, and refit."""
        frames = self.frames[self.state.pending_actions]
        self.obstacle_found |= bool(self.task.has_obstacle[frames].any())
        super().reveal_pending_labels()

    def _get_flags(self) -> dict[str, Any]:
        return {"obstacle_found": self.obstacle_found, **super()._get_flags()}

    def _reveal_examples(self, rng: np.random.Generator) -> None:
        example_count = self.settings.examples
        obstacle_actions = np.flatnonzero(self.task.has_obstacle[self.frames])
        if len(obstacle_actions) < example_count:
            raise Unfit(
                f"examples={example_count} exceeds the pool's "
                f"{len(obstacle_actions)} obstacle frames"
            )
        order = draw_permutation(len(obstacle_actions), rng)
        for action in obstacle_actions[order[:example_count]]:
            self.state.record_pick(action)
        self.reveal_pending_labels()
