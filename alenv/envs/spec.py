"""The registry of environments, for code that handles every environment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alenv.envs.settings import SETTING_DEFAULTS, EnvSettings


@dataclass(frozen=True)
class EnvSpec:
    """The declaration of one environment.

    In addition to the Gymnasium interface, an environment has `kind`, `budget`, `problem`,
    `get_problem(access)`, `episode_count` (episodes per seed), `action_ids` (the value that a
    record stores for each action) and `reference()` (each metric with full information).

    Attributes:
        name: The `kind` that its tasks, agents and learners declare.
        env_id: The Gymnasium id.
        setting_names: The fields of `EnvSettings` that it accepts in addition to `budget`.
        metric_names: The keys of `METRICS` that `info` contains, the default metric first.
        default_budget: The budget of a run that sets none.
        step_title: The x axis label of a learning curve.
        reference_title: The name of the `reference()` score in reports.
        sampling_unit: The unit that confidence intervals treat as independent.
        interval_caveat: A sentence for reports on what confidence intervals cover.
        replay_tolerance: The maximum absolute difference between a replayed and a recorded score.
        rerun_seed_count: The number of new seeds that `alenv verify --rerun` runs.
    """

    name: str
    env_id: str
    setting_names: tuple[str, ...]
    metric_names: tuple[str, ...]
    default_budget: int
    step_title: str
    reference_title: str
    sampling_unit: str
    interval_caveat: str
    replay_tolerance: float
    rerun_seed_count: int

    @property
    def default_metric(self) -> str:
        """The metric that ranks agents unless a suite names another."""
        return self.metric_names[0]

    def get_step_title(self, settings: EnvSettings) -> str:
        """Return the x axis label of a learning curve, in the unit of the budget of `settings`."""
        if "region" not in self.setting_names:
            return self.step_title
        unit = {"patch": "patches", "image": "images"}.get(settings.region, "tiles")
        return "clicks" if settings.counts_clicks else f"{unit} labelled"

    def find_unsupported_settings(self, settings: Mapping[str, Any]) -> list[str]:
        """Find the settings that this environment does not accept and that have non-default values.

        Args:
            settings: Values by name. Names that are not fields of `EnvSettings` are skipped.

        Returns:
            The sorted names.
        """
        return sorted(
            name
            for name, default in SETTING_DEFAULTS.items()
            if name not in self.setting_names and settings.get(name, default) != default
        )


QUERY_SPEC = EnvSpec(
    name="query",
    env_id="alenv/ImageQuery-v0",
    setting_names=("batch", "examples"),
    metric_names=("auc", "ap"),
    default_budget=20,
    step_title="images labelled",
    reference_title="MAX INFO",
    sampling_unit="seeds",
    interval_caveat="A query task has one test set: its intervals cover the draw of pools and "
    "picks, not other drives.",
    replay_tolerance=1e-3,
    rerun_seed_count=10,
)
FIXATION_SPEC = EnvSpec(
    name="fixation",
    env_id="alenv/Fixation-v0",
    setting_names=("reach", "cost"),
    metric_names=("accuracy",),
    default_budget=4,
    step_title="cells seen",
    reference_title="whole scene",
    sampling_unit="scenes",
    interval_caveat="Fixation intervals resample scenes, or their groups, since all seeds reuse "
    "them.",
    replay_tolerance=2e-3,
    rerun_seed_count=1,
)
REGION_SPEC = EnvSpec(
    name="region",
    env_id="alenv/RegionQuery-v0",
    setting_names=("batch", "region", "labelling_cost", "label_noise", "initial_region_count"),
    metric_names=("miou", "accuracy", "balanced_accuracy"),
    default_budget=800,
    step_title="regions labelled",
    reference_title="whole pool",
    sampling_unit="seeds",
    interval_caveat="A region task has one test set: its intervals cover the draw of pools and "
    "picks, not other test images.",
    replay_tolerance=5e-3,  # rounding can change the predicted class of a patch of a rare class
    rerun_seed_count=3,
)
ENV_SPECS = {spec.name: spec for spec in (QUERY_SPEC, FIXATION_SPEC, REGION_SPEC)}
ENV_SPECS_BY_ID = {spec.env_id: spec for spec in ENV_SPECS.values()}
