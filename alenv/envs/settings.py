"""The environment settings that a run can change, declared once.

Hydra's schema, the settings in a record and the suite check derive from `EnvSettings`.
"""

from dataclasses import MISSING, dataclass, field, fields
from typing import Any

import numpy as np

_CLICK_GRID_POINTS = 40


def _make_field(description: str, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class EnvSettings:
    """The environment arguments that must be equal for two runs to be comparable.

    Field names are Hydra keys and JSON keys, and records store the fields in this order.
    `EnvSpec.setting_names` lists the optional fields that an environment accepts.

    Attributes:
        budget: The maximum number of steps in an episode, or of clicks if `counts_clicks`.
        batch: The number of picks after which their labels are revealed.
        reach: The maximum distance of a camera move, in cells, or None for no limit.
        examples: The number of obstacle images that are labelled before the first step.
        cost: The score subtracted for each step, or None if the agent cannot stop early.
        region: What an action labels: "patch", "image", or a tile of patches such as "4x4".
        labelling_cost: The unit of the budget: "regions" or "clicks".
        label_noise: The probability that a revealed label is replaced by another class.
        initial_region_count: The number of random regions that are labelled before the first step.
    """

    budget: int = _make_field("the images, regions or clicks to label, or the cells to observe")
    batch: int = _make_field("image and region query: labels are revealed after this many picks", 1)
    reach: int | None = _make_field("fixation: the maximum camera move, in cells", None)
    examples: int = _make_field("image query: obstacle frames labelled before the first step", 0)
    cost: float | None = _make_field("fixation: the cost of a cell; allows an early stop", None)
    region: str = _make_field("region query: patch, image, or a tile such as 4x4", "patch")
    labelling_cost: str = _make_field("region query: regions or clicks", "regions")
    label_noise: float = _make_field("region query: the probability of a wrong label", 0.0)
    initial_region_count: int = _make_field("region query: regions labelled before step 1", 0)

    @property
    def changes(self) -> dict[str, Any]:
        """The budget, and every other setting that differs from its default."""
        return {
            setting.name: value
            for setting in fields(self)
            if (value := getattr(self, setting.name)) != setting.default
        }

    @property
    def allows_early_stop(self) -> bool:
        """Whether an agent can end an episode before the budget is spent."""
        return self.cost is not None

    @property
    def counts_clicks(self) -> bool:
        """Whether the budget is in clicks, so that the number of steps depends on the actions."""
        return self.labelling_cost == "clicks"

    def get_scored_steps(self, last_step: int | None = None) -> np.ndarray:
        """Return the steps at which labels are revealed, which are those that a mean score covers.

        With a budget in clicks, they are 40 evenly spaced costs, which are equal for all agents.

        Args:
            last_step: The last step to include. None includes the whole budget. The first step
                that reveals labels is included even if it is later than `last_step`.

        Returns:
            Increasing 1-based step numbers, of shape [points].
        """
        if self.counts_clicks:
            points = np.arange(1, _CLICK_GRID_POINTS + 1)
            steps = np.unique(-(-self.budget * points // _CLICK_GRID_POINTS))
        else:
            steps = np.unique([*range(self.batch, self.budget, self.batch), self.budget])
        return steps if last_step is None else steps[steps <= max(last_step, steps[0])]

    def expand_curve(self, spent: Any, scores: Any) -> np.ndarray:
        """Return the score at each cost from 1 to the budget: that of the last step within it.

        Args:
            spent: `info["spent"]` after the reset and after each step, of shape [steps + 1].
            scores: A metric at the same times, of shape [steps + 1].

        Returns:
            Shape [budget].
        """
        costs = np.arange(1, self.budget + 1)
        return np.asarray(scores)[np.searchsorted(spent, costs, side="right") - 1]

    def compute_curve_x(self, episode_lengths: np.ndarray) -> np.ndarray:
        """Compute the x values of a learning curve, one for each of `get_scored_steps()`.

        Args:
            episode_lengths: The number of steps in each episode, of shape [episodes].

        Returns:
            The budget spent at each point, of shape [points]. This is the step number, or, if
            episodes can stop early, the mean of the episode lengths truncated at that step.
        """
        steps = self.get_scored_steps()
        if not self.allows_early_stop:
            return steps
        return np.minimum(episode_lengths[:, None], steps).mean(axis=0)


SETTING_NAMES = tuple(setting.name for setting in fields(EnvSettings))
SETTING_DEFAULTS: dict[str, Any] = {
    setting.name: setting.default
    for setting in fields(EnvSettings)
    if setting.default is not MISSING
}
SETTING_DESCRIPTIONS: dict[str, str] = {
    setting.name: setting.metadata["description"] for setting in fields(EnvSettings)
}
