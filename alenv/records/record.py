"""The JSON record of one agent's runs on one task. docs/sweeps.md specifies the format."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from alenv.agent import ACCESS_LEVELS
from alenv.config.component import format_label
from alenv.envs.metrics import METRICS, NET
from alenv.envs.settings import EnvSettings
from alenv.envs.spec import ENV_SPECS_BY_ID, REGION_SPEC, EnvSpec
from alenv.errors import AlenvError, validate_choice
from alenv.records import format1
from alenv.records.run import Run
from alenv.utils.arrays import as_read_only
from alenv.utils.files import hash_json, read_versioned_json, write_atomically

FORMAT_VERSION = 2
BASELINE_AGENT = "random"  # the default of comparisons; its runs store the reference scores


@dataclass(frozen=True)
class ComponentRef:
    """Identifies the task, learner or agent of a record. The field names are JSON keys.

    Attributes:
        name: The config name, or `module.Class`.
        changes: The parameters that differ from their defaults.
        version: A task's fingerprint, or a hash of the source code and the parameters. Empty for
            a built-in learner.
    """

    name: str
    changes: dict[str, Any]
    version: str

    @cached_property
    def label(self) -> str:
        """The name with its changed parameters. Non-printable characters are escaped."""
        text = format_label(self.name, self.changes)
        return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@dataclass(frozen=True)
class Record:
    """One agent's runs on one task, with everything that replay needs.

    The field names are the JSON keys. Do not rename them: an unknown key is ignored on reading.

    Attributes:
        environment: The Gymnasium id.
        task: The task.
        learner: The learner.
        settings: The environment's settings.
        agent: The agent.
        target: The dotted path of the agent's class. Replay never imports it.
        parameters: The agent's parameters that are set in a config or are literal defaults.
        access: The agent's access level, one of `ACCESS_LEVELS`.
        rarity: The fraction of the pool's frames that contain an obstacle. Only for image query.
        words: The prompt that the agent received.
        files: The hash of each source file and input of the agent.
        libraries: The versions of Python and of the main dependencies.
        written: The start time of the sweep that last wrote or validated the record, in ISO 8601.
        from_format_1: Whether the record was migrated. If so, its actions index the pool in drive
            order.
        runs: One run for each seed.
    """

    environment: str
    task: ComponentRef
    learner: ComponentRef
    settings: EnvSettings
    agent: ComponentRef
    target: str
    parameters: dict[str, Any]
    access: str
    rarity: float | None = None
    words: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    written: str = ""
    from_format_1: bool = False
    runs: tuple[Run, ...] = ()

    @property
    def env_spec(self) -> EnvSpec:
        """The specification of the record's environment."""
        return ENV_SPECS_BY_ID[self.environment]

    @property
    def seeds(self) -> list[int]:
        """The seed of each run."""
        return [run.seed for run in self.runs]

    @cached_property
    def metric_names(self) -> list[str]:
        """The metrics available in every run. The first is the default ranking metric."""
        stored_names = [
            name
            for name in self.env_spec.metric_names
            if all(name in run.scores for run in self.runs)
        ]
        return [NET, *stored_names] if self.settings.allows_early_stop else stored_names

    @property
    def conditions(self) -> str:
        """The learner and the settings, which must be equal for two records to be compared.

        The record's file name includes a hash of this string, so its format must not change.
        """
        settings = [f"{key} {value}" for key, value in self.settings.changes.items()]
        return ", ".join([self.learner.label, *settings])

    @cached_property
    def sampling_units(self) -> np.ndarray:
        """The group, scene or seed of each episode of all runs. Shape [episodes].

        Episodes with the same value are statistically dependent.
        """
        return np.concatenate([run.groups or run.scenes or [run.seed] for run in self.runs])

    @property
    def sampling_unit_name(self) -> str:
        """What `sampling_units` identifies, as a plural noun."""
        return "groups of scenes" if self.runs[0].groups else self.env_spec.sampling_unit

    @property
    def episode_lengths(self) -> np.ndarray:
        """The number of actions in each episode of all runs, excluding stops. Shape [episodes]."""
        return np.concatenate([run.episode_lengths for run in self.runs])

    def get_scored_steps(self, last_step: int | None = None) -> np.ndarray:
        """Return the 1-based steps that a mean score covers: those at which labels arrive.

        Args:
            last_step: The upper limit. The default is the whole budget.
        """
        return self.settings.get_scored_steps(last_step)

    def get_episode_curves(self, metric: str | None = None) -> np.ndarray:
        """Return the score of each episode of all runs at each step.

        Args:
            metric: One of `metric_names`. The default is the first.

        Returns:
            A cached, read-only array of shape [episodes, budget]. An episode that stopped early
            is padded with its last score.

        Raises:
            AlenvError: If the record does not have `metric`.
        """
        if metric not in self._curve_cache:
            curves = np.concatenate(self._compute_curves_by_run(metric))
            self._curve_cache[metric] = as_read_only(curves)
        return self._curve_cache[metric]

    def compute_seed_curves(self, metric: str | None = None) -> np.ndarray:
        """Average `get_episode_curves(metric)` over each seed's episodes. Shape [seeds, budget]."""
        episode_counts = np.array([len(run.actions) for run in self.runs])
        offsets = episode_counts.cumsum() - episode_counts
        return np.add.reduceat(self.get_episode_curves(metric), offsets) / episode_counts[:, None]

    def compute_episode_scores(
        self, metric: str | None = None, last_step: int | None = None
    ) -> np.ndarray:
        """Compute the ranking score of each episode of all runs.

        Args:
            metric: One of `metric_names`. The default is the first.
            last_step: The last step to average, as in `get_scored_steps`.

        Returns:
            The mean over the scored steps, or the final score if episodes may stop early. Shape
            [episodes].
        """
        curves = self.get_episode_curves(metric)
        if self.settings.allows_early_stop:
            return curves[:, -1]
        return curves[:, self.get_scored_steps(last_step) - 1].mean(axis=1)

    def select_seeds(self, seeds: Iterable[int]) -> "Record":
        """Return the record with only the runs whose seed is in `seeds`."""
        selected_seeds = set(seeds)
        runs = tuple(run for run in self.runs if run.seed in selected_seeds)
        return self if len(runs) == len(self.runs) else replace(self, runs=runs)

    def write_json(self, path: Path) -> None:
        """Write the record atomically, with one line for each run so that diffs are readable."""
        header = {"format": FORMAT_VERSION, **asdict(replace(self, runs=()))}
        del header["runs"]
        runs = ",\n".join(json.dumps(run.to_json(), separators=(",", ":")) for run in self.runs)
        write_atomically(path, f'{json.dumps(header)[:-1]}, "runs": [\n{runs}\n]}}\n')

    @cached_property
    def _curve_cache(self) -> dict[str | None, np.ndarray]:
        return {}

    def _compute_curves_by_run(self, metric: str | None) -> list[np.ndarray]:
        budget, cost = self.settings.budget, self.settings.cost
        description = f"The metric for {self.agent.label} on {self.task.label}"
        metric = validate_choice(description, metric or self.metric_names[0], self.metric_names)
        stored_metric = METRICS[metric].stored_metric
        curves = [run.compute_episode_curves(stored_metric, budget) for run in self.runs]
        if metric != NET or cost is None:
            return curves
        steps = np.arange(1, budget + 1)
        return [
            run_curves - cost * np.minimum(steps, run.episode_lengths[:, None])
            for run, run_curves in zip(self.runs, curves)
        ]


def read_record(path: Path) -> Record:
    """Read and validate a record.

    Args:
        path: A record file of format 1 or 2.

    Returns:
        The record, migrated to format 2.

    Raises:
        AlenvError: If the file is malformed or inconsistent, or a run's checksum does not match.
    """
    content = read_versioned_json(path, (1, FORMAT_VERSION))
    try:
        for run in content["runs"]:
            if run.pop("checksum") != hash_json(run):
                raise ValueError(f"the checksum of seed {run['seed']} does not match its content")
        if content["format"] == 1:
            content = format1.migrate_record(content)
        record = msgspec.convert(content, Record)
        _check_record(record)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        reason = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise AlenvError(f"{path} is not a valid record: {reason}.") from error
    return record


def _check_record(record: Record) -> None:
    if record.environment not in ENV_SPECS_BY_ID:
        raise ValueError(f"environment={record.environment!r} is not in {list(ENV_SPECS_BY_ID)}")
    if record.access not in ACCESS_LEVELS:
        raise ValueError(f"access={record.access!r} is not in {list(ACCESS_LEVELS)}")
    if not record.runs or len(set(record.seeds)) < len(record.runs):
        raise ValueError("`runs` must be non-empty and have unique seeds")
    settings, env_spec = record.settings, record.env_spec
    if settings.batch < 1:
        raise ValueError(f"batch must be at least 1, not {settings.batch}")
    if unsupported := env_spec.find_unsupported_settings(settings.changes):
        raise ValueError(f"{unsupported[0]} is not a setting of {record.environment}")
    for run in record.runs:
        if not {env_spec.default_metric} <= run.scores.keys() <= set(env_spec.metric_names):
            raise ValueError(
                f"seed {run.seed} has the metrics {list(run.scores)}; "
                f"expected {list(env_spec.metric_names)}"
            )
        if (run.scenes is None) != (env_spec.sampling_unit == "seeds"):
            raise ValueError(f"`scenes` of seed {run.seed} is invalid for {record.environment}")
        if (run.spent is None) == (env_spec is REGION_SPEC):
            raise ValueError(f"`spent` of seed {run.seed} is invalid for {record.environment}")
        run.check_consistency(settings.budget, settings.allows_early_stop or settings.counts_clicks)
