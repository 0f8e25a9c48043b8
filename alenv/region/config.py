"""Validation of the region-query arguments, and their defaults."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces

from alenv.envs.settings import EnvSettings
from alenv.envs.spec import REGION_SPEC
from alenv.errors import AlenvError, validate_choice, validate_integer
from alenv.query.config import PoolEnvConfig
from alenv.query.observation import make_observation_space
from alenv.region.episode import RegionEpisode
from alenv.region.layout import RegionLayout
from alenv.tasks.region_task import RegionTask

# The default budget in regions, and the largest default batch, for each size of region.
_PATCH_DEFAULTS = REGION_SPEC.default_budget, None
_TILE_DEFAULTS = 200, 5
_IMAGE_DEFAULTS = 20, 1
_DEFAULT_REFIT_COUNT = 40


def resolve_region_settings(
    task: RegionTask | Sequence[RegionTask],
    budget: int | None = None,
    batch: int | None = None,
    region: str = EnvSettings.region,
    labelling_cost: str = EnvSettings.labelling_cost,
    label_noise: float = EnvSettings.label_noise,
    initial_region_count: int = EnvSettings.initial_region_count,
) -> EnvSettings:
    """Validate the settings of `RegionQueryEnv`, which documents them, and fill in the defaults.

    Raises:
        AlenvError: If a setting is invalid, or a pool has too few regions for them.
    """
    tasks = [task] if isinstance(task, RegionTask) else task
    layouts = [RegionLayout.from_name(region, task.grid) for task in tasks]
    region_count = min(task.pool_size * layout.region_count for task, layout in zip(tasks, layouts))
    validate_choice("labelling_cost", labelling_cost, ("regions", "clicks"))
    if not (isinstance(label_noise, Real) and 0 <= float(label_noise) <= 1):
        raise AlenvError(f"label_noise must be a probability from 0 to 1; got {label_noise!r}.")
    initial_count = validate_integer(
        "initial_region_count", initial_region_count, 0, region_count - 1
    )
    is_patch = layouts[0].patch_count == 1
    default_budget, max_batch = _IMAGE_DEFAULTS if layouts[0].region_count == 1 else _TILE_DEFAULTS
    if is_patch:
        default_budget, max_batch = _PATCH_DEFAULTS
    counts_regions = is_patch or labelling_cost == "regions"
    if budget is None:
        available_count = region_count - initial_count
        budget = (
            min(default_budget, available_count) if counts_regions else REGION_SPEC.default_budget
        )
    budget = validate_integer("budget", budget)
    if counts_regions and initial_count + budget > region_count:
        addition = f" plus initial_region_count={initial_count}" if initial_count else ""
        raise AlenvError(
            f"budget={budget}{addition} must not exceed the pool's {region_count} regions."
        )
    if batch is None:
        batch = min(-(-budget // _DEFAULT_REFIT_COUNT), max_batch or budget)
    return EnvSettings(
        budget=budget,
        batch=validate_integer("batch", batch),
        region=region,
        labelling_cost=labelling_cost,
        label_noise=float(label_noise),
        initial_region_count=initial_count,
    )


class RegionEnvConfig(PoolEnvConfig):
    """The validated arguments of `RegionQueryEnv`, which documents them."""

    episode_class = RegionEpisode

    def __init__(
        self, tasks: list[RegionTask], settings: EnvSettings, learner: Any, metric: str, reward: str
    ) -> None:
        super().__init__(REGION_SPEC, tasks, settings, learner, metric)
        self._is_gain = validate_choice("reward", reward, ("gain", "mean")) == "gain"
        self._scored_costs = settings.get_scored_steps()

    def compute_reward(self, episode: RegionEpisode, previous_score: float) -> float:
        """Return the reward of the last step of `episode`.

        For "mean", a gain is weighted by the fraction of the curve's points that it raises. The
        first reward also includes the initial score, so that the rewards sum to the curve's mean.
        """
        gain = episode.score - previous_score
        if self._is_gain:
            return gain
        initial_score = previous_score if episode.step_count == 1 else 0.0
        return initial_score + gain * float((self._scored_costs >= episode.spent).mean())

    def _make_spaces(self, task: RegionTask) -> tuple[spaces.Discrete, spaces.Dict]:
        settings, layout = self.settings, RegionLayout.from_name(self.settings.region, task.grid)
        self._learners[task].scaling_rule.count_inputs(task.pool_features.shape[2])  # may be Unfit
        action_count = task.pool_size * layout.region_count
        row_count = min(settings.initial_region_count + settings.budget, action_count)
        costs = spaces.Box(0, settings.budget, (row_count,), np.int64)
        return spaces.Discrete(action_count), make_observation_space(
            action_count, (row_count, layout.patch_count), task.label_schema, costs=costs
        )
