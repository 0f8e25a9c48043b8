"""The region-query environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alenv.envs.settings import EnvSettings
from alenv.envs.spec import REGION_SPEC
from alenv.query.pool_env import PoolEnv
from alenv.region.config import RegionEnvConfig, resolve_region_settings
from alenv.tasks.loading import resolve_task_list
from alenv.tasks.region_task import RegionTask


class RegionQueryEnv(PoolEnv):
    """Select regions of a pool for labelling. A multi-class classifier is fitted on their patches.

    **Action**: `image * regions per image + region`, with regions in row-major order. A repeated
    action costs 1, changes nothing else and sets `info["repeated"]`.

    **Observation**: a dict of

    - `action_mask`, [actions]: 1 where the region has not been picked
    - `picks`, [rows]: the picked regions in order, padded with -1
    - `labels`, [rows, region patches]: a class index, -1 ignored, -2 not revealed
    - `costs`, [rows]: what each pick cost, and 0 for initial regions and unused rows

    The patch features are in `problem`, which is constant during an episode.

    **Info**: the learner's `miou`, `accuracy` and `balanced_accuracy` over the test pixels;
    `score`, the one that `metric` names; `class_iou`, the IoU of each test class by name; and
    `spent`, the budget used so far. Until two classes are revealed, every metric is 0.

    **Termination**: when the budget is spent, or every region is picked. A pick that would pass the
    budget also ends the episode, and is not labelled.

    Args:
        task: A name, a `RegionTask`, or a list of them from which each episode draws one. Their
            shapes must be equal unless the environment is wrapped in `Candidates`.
        region: "patch", "image", or the rows and columns of patches in a tile, such as "4x4". If a
            tile does not divide the grid, the tiles at the right and bottom edges are smaller.
        budget: The regions or clicks to spend. The default is 800 clicks, 800 patches, 200 tiles or
            20 images, and at most the pool's regions.
        batch: Labels are revealed after this many picks, and at the end of the episode. The default
            is `budget / 40` rounded up, at most 5 for tiles, and 1 for images.
        labelling_cost: "regions" if each region costs 1, or "clicks" for `count_clicks` of its
            pixel labels. One patch costs one click.
        label_noise: The probability that a patch's label is replaced by another class. The seed
            determines the errors, so they are the same for all agents.
        initial_region_count: The number of regions, drawn by the seed, that are labelled before the
            first step. They do not count against the budget.
        metric: "miou", "accuracy" or "balanced_accuracy".
        learner: A name or any scikit-learn classifier. None selects the task's default.
        reward: "gain" for the change in `score`, or "mean" for rewards that sum to the mean score
            over `settings.get_scored_steps()`.
        render_mode: None or "rgb_array".

    Raises:
        AlenvError: If an argument is invalid, or a budget in regions exceeds the size of a pool.
        Unfit: If a task or the learner is for another environment.
    """

    kind = REGION_SPEC.name

    def __init__(
        self,
        task: str | RegionTask | Sequence[str | RegionTask] = "sim-terrain",
        region: str = EnvSettings.region,
        budget: int | None = None,
        batch: int | None = None,
        labelling_cost: str = EnvSettings.labelling_cost,
        label_noise: float = EnvSettings.label_noise,
        initial_region_count: int = EnvSettings.initial_region_count,
        metric: str = REGION_SPEC.default_metric,
        learner: Any = None,
        reward: str = "gain",
        render_mode: str | None = None,
    ) -> None:
        tasks = resolve_task_list(task, self.kind, lambda _: None)
        settings = resolve_region_settings(
            tasks, budget, batch, region, labelling_cost, label_noise, initial_region_count
        )
        super().__init__(RegionEnvConfig(tasks, settings, learner, metric, reward), render_mode)

    @property
    def action_ids(self) -> np.ndarray:
        """The value that a record stores for each action: `frame * regions per image + region`."""
        return self.episode.action_ids

    def render(self) -> Any:
        """Return an RGB image of the episode, or None if `render_mode` is None."""
        if self.render_mode is None:
            return None
        from alenv.region.rendering import render_episode

        return render_episode(self.episode, self._heatmap)
