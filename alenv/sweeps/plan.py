"""Validates a sweep before it starts, so that an error is raised once instead of in every job."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alenv.config.component import ComponentSpec
from alenv.config.hydra_adapter import (
    HydraApplication,
    is_multirun_config,
    parse_override,
    set_hydra_config,
    to_container,
)
from alenv.config.learners import DEFAULT_LEARNER
from alenv.config.registry import list_built_in_configs
from alenv.config.source_hashing import hash_source_files
from alenv.errors import AlenvError, import_extra, validate_choice
from alenv.records.suites import Suite
from alenv.sweeps.schema import UNSET_SETTINGS, load_run_spec

# The keys that a suite determines, each with its composed value when the user does not set it.
_SUITE_CONTROLLED_KEYS: dict[str, Any] = {"learner": {}, **UNSET_SETTINGS}
# For each override prefix, the module of its Hydra plugin and the extra that installs it.
_OPTIONAL_PLUGINS = {
    "hydra/launcher=submitit": ("hydra_plugins.hydra_submitit_launcher", "cluster"),
    "hydra/sweeper=optuna": ("hydra_plugins.hydra_optuna_sweeper", "optuna"),
}
_ValuesByKey = Mapping[str, list[Any]]


@dataclass(frozen=True)
class SweepPlan:
    """A validated sweep.

    Attributes:
        overrides: The overrides that the plan implies, followed by the user's.
        multirun: Whether to use Hydra's sweeper and launcher.
        job_count: The expected number of jobs.
        output_directory: The results directory.
        source_hashes: The hash of each Python file of the agents, at the time of import.
    """

    overrides: list[str]
    multirun: bool
    job_count: int
    output_directory: Path
    source_hashes: dict[str, str]


def create_sweep_plan(
    application: HydraApplication, overrides: Sequence[str], multirun: bool
) -> SweepPlan:
    """Validate the overrides of `alenv run`, and add those that suites and plugins require.

    Args:
        application: A result of `create_application`.
        overrides: The user's overrides, in Hydra's grammar.
        multirun: Whether `--multirun` was passed. The config may also set `hydra.mode`.

    Raises:
        AlenvError: If a name, a parameter or a combination of settings is invalid.
    """
    for override in overrides:
        _check_override(override)
    config: Any = application.compose_sweep_config(overrides)
    if "first_seed" not in config:
        raise AlenvError(
            f"The `defaults` list of conf/{application.config_name}.yaml must start with `config`."
        )
    if "experiment" in config:  # if conf/experiment is absent, Hydra adds a key of that name
        raise AlenvError(f"conf/experiment/{config.experiment}.yaml does not exist.")
    set_hydra_config(config)
    multirun = multirun or is_multirun_config(config)

    sweeper_parameters = to_container(config.hydra.sweeper.get("params")) if multirun else None
    sweeper_overrides = [f"{key}={value}" for key, value in (sweeper_parameters or {}).items()]
    overridden = application.expand_overrides([*sweeper_overrides, *overrides])
    group_choices = config.hydra.runtime.choices
    values_by_key = {group: [name] for group, name in group_choices.items() if name} | overridden
    implied_overrides = []
    if suites := [Suite.from_name(name) for name in values_by_key.get("suite", [])]:
        _check_suite_overrides(overridden, config)
        values_by_key["task"] = _select_suite_tasks(suites, overridden, config.part)
        if "task" not in overridden:
            implied_overrides.append(f"task={','.join(values_by_key['task'])}")
    elif config.part or "part" in overridden:
        raise AlenvError("part= selects tasks of a suite. Add suite=, or omit it.")
    swept_keys = [key for key, values in values_by_key.items() if len(values) > 1]
    if swept_keys and not multirun:
        cause = (
            "The tasks of a suite" if implied_overrides else f"Several values of {swept_keys[0]}"
        )
        raise AlenvError(f"{cause} require --multirun. Add -m: alenv run -m ...")

    specs_by_group = _load_specs(values_by_key)
    if len(values_by_key.get("experiment", [])) < 2:  # each experiment may select its own agents
        for group, specs in specs_by_group.items():
            _check_parameters(group, specs, overridden, config)
    if "joblib" in config.hydra.launcher._target_:
        implied_overrides.append("hydra.launcher.batch_size=1")  # job durations vary too much
    if "optuna" in config.hydra.sweeper._target_:
        implied_overrides.append("hydra.sweeper.direction=maximize")
    grid_size = math.prod(map(len, values_by_key.values()))
    file_hashes = hash_source_files(*specs_by_group["agent"])
    return SweepPlan(
        overrides=[*implied_overrides, *overrides],
        multirun=multirun,
        job_count=config.hydra.sweeper.get("n_trials") or grid_size,
        output_directory=Path(config.out).expanduser(),
        source_hashes={name: value for name, value in file_hashes.items() if name.endswith(".py")},
    )


def _check_override(override: str) -> None:
    """Check the syntax of `override`, and that any plugin it selects is installed."""
    parse_override(override)
    for prefix, (module, extra) in _OPTIONAL_PLUGINS.items():
        if override.startswith(prefix):
            import_extra(module, extra)


def _check_suite_overrides(overridden: _ValuesByKey, config: Any) -> None:
    conflicts = [
        key for key, unset in _SUITE_CONTROLLED_KEYS.items() if to_container(config[key]) != unset
    ]
    conflicts += [
        key
        for key in overridden
        if key.partition(".")[0] in _SUITE_CONTROLLED_KEYS or "task." in key
    ]
    if conflicts:
        raise AlenvError(
            f"{conflicts[0]} cannot be set together with suite=, which determines it. "
            "Omit it, or use task= instead of suite=."
        )


def _select_suite_tasks(
    suites: Sequence[Suite], overridden: _ValuesByKey, part: str | None
) -> list[str]:
    parts = {name: task.part for suite in suites for name, task in suite.tasks.items()}
    if len(overridden.get("part", ())) > 1:
        raise AlenvError(f"part takes one value, not {overridden['part']}. Omit it to run both.")
    suite_tasks = [name for name in parts if part in (None, parts[name])]
    if not suite_tasks:
        available = ", ".join(sorted(set(parts.values()) - {""})) or "none"
        raise AlenvError(f"part={part} matches no task of the suite, whose parts are: {available}.")
    requested_tasks = overridden.get("task", suite_tasks)
    return [validate_choice("With suite=, task", name, suite_tasks) for name in requested_tasks]


def _load_specs(values_by_key: _ValuesByKey) -> dict[str, list[ComponentSpec]]:
    """Load every task, agent and learner of the sweep. `default` may be any built-in learner."""
    learner_names = set(values_by_key["learner"])
    if DEFAULT_LEARNER in learner_names:
        learner_names = learner_names - {DEFAULT_LEARNER} | set(list_built_in_configs("learner"))
    names_by_group = {
        "task": values_by_key["task"],
        "agent": values_by_key["agent"],
        "learner": sorted(learner_names),
    }
    return {
        group: [load_run_spec(group, str(name)) for name in names]
        for group, names in names_by_group.items()
    }


def _check_parameters(
    group: str, specs: Sequence[ComponentSpec], overridden: _ValuesByKey, config: Any
) -> None:
    """Check that at least one of `specs` accepts each parameter that is set for `group`."""
    node, name = to_container(config[group]), config.hydra.runtime.choices[group]
    base_spec = None if name == DEFAULT_LEARNER else load_run_spec(group, name)
    base_target, default_keys = (
        (base_spec.target, {*base_spec.defaults}) if base_spec else (None, set())
    )
    overridden_keys = {key.partition(".")[2] for key in overridden if key.startswith(f"{group}.")}
    if "_target_" in overridden_keys or node.get("_target_", base_target) != base_target:
        return  # the class is specified inline, and its job validates the parameters
    user_keys = overridden_keys | (node.keys() - default_keys)
    for key in user_keys - {"_target_"}:
        # The parameters of a part that the user replaced are unknown until the job resolves it.
        is_of_replaced_part = "." in key and key.partition(".")[0] in user_keys
        if not is_of_replaced_part and not any(spec.has_parameter(key) for spec in specs):
            specs[0].apply_changes({key: None})  # raises, with the list of valid parameters
