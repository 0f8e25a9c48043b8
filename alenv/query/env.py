"""The image-query environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alenv.envs.settings import EnvSettings
from alenv.envs.spec import QUERY_SPEC
from alenv.query.config import QueryEnvConfig
from alenv.query.pool_env import PoolEnv
from alenv.tasks.query_task import QueryTask


class ImageQueryEnv(PoolEnv):
    """Select `budget` images of a pool for labelling. A classifier is fitted on their patches.

    **Action**: an image index. A repeated action uses the step, changes nothing else and sets
    `info["repeated"]`.

    **Observation**: a dict of

    - `summary`, [images, inputs]: the mean of each image's scaled patch features
    - `action_mask`, [images]: 1 where the image has not been picked
    - `picks`, [examples + budget]: the picked images in order, padded with -1
    - `labels`, [examples + budget, patches]: 1 obstacle, 0 free, -1 ignored, -2 not revealed

    The patch features are in `problem`, which is constant during an episode.

    **Info**: `auc` and `ap`, the learner's AUC and average precision on the test set; `score`, the
    one that `metric` names; and `obstacle_found`, whether a revealed label is an obstacle. Until
    both classes are labelled, `auc` is 0.5 and `ap` is the test set's fraction of obstacle patches.

    **Termination**: after `budget` steps.

    Args:
        task: A name, a `QueryTask`, or a list of them from which each episode draws one. Their
            shapes must be equal unless the environment is wrapped in `Candidates`.
        budget: The number of steps in an episode.
        batch: Labels are revealed after this many picks, and at the end of the episode.
        learner: A name or any scikit-learn classifier. None selects the task's default.
        reward: "gain" for the change in `score`, or "mean" for rewards that sum to the mean score
            over the steps that reveal labels.
        render_mode: None or "rgb_array".
        examples: The number of obstacle images, drawn by the seed, that are labelled before the
            first step. They do not count against the budget.
        metric: "auc" or "ap".

    Raises:
        AlenvError: If an argument is invalid, or `budget + examples` exceeds the size of a pool.
        Unfit: If a task or the learner is for another environment.
    """

    kind = QUERY_SPEC.name

    def __init__(
        self,
        task: str | QueryTask | Sequence[str | QueryTask] = "sim-course",
        budget: int = QUERY_SPEC.default_budget,
        batch: int = EnvSettings.batch,
        learner: Any = None,
        reward: str = "gain",
        render_mode: str | None = None,
        examples: int = EnvSettings.examples,
        metric: str = QUERY_SPEC.default_metric,
    ) -> None:
        config = QueryEnvConfig(task, budget, batch, learner, reward, examples, metric)
        super().__init__(config, render_mode)

    @property
    def action_ids(self) -> np.ndarray:
        """The value that a record stores for each action, which is its frame index."""
        return self.episode.frames

    def render(self) -> Any:
        """Return an RGB image of the episode, or None if `render_mode` is None."""
        if self.render_mode is None:
            return None
        from alenv.query.rendering import render_episode

        return render_episode(self.episode, self._heatmap)
