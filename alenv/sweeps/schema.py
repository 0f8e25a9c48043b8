"""The Hydra schema and config source of `alenv run`."""

from dataclasses import dataclass, field, fields, make_dataclass
from typing import Any

from alenv.config.component import ComponentSpec, load_default_spec
from alenv.config.hydra_adapter import HydraApplication, RegistryConfigSource
from alenv.config.learners import DEFAULT_LEARNER
from alenv.config.registry import list_config_sources
from alenv.envs.settings import SETTING_DEFAULTS, EnvSettings
from alenv.tasks.registry import list_prepared_tasks, resolve_task_spec

# The composed value of each setting that the user does not set. None defers to the task or suite.
UNSET_SETTINGS: dict[str, Any] = SETTING_DEFAULTS | {"budget": None, "batch": None}


def _make_env_schema() -> Any:
    """Derive a mutable dataclass from `EnvSettings`, with the defaults of `UNSET_SETTINGS`."""
    declarations = []
    for setting in fields(EnvSettings):
        annotation: Any = setting.type
        if (default := UNSET_SETTINGS[setting.name]) is None:
            annotation = annotation | None
        declarations.append((setting.name, annotation, field(default=default)))
    return make_dataclass("EnvSchema", declarations)


_EnvSchema: Any = _make_env_schema()


@dataclass
class RunSchema(_EnvSchema):
    """The keys, types and defaults of `alenv run`: the fields of `EnvSettings`, and those below.

    Attributes:
        task: The config of the group `task`. conf/config.yaml selects each group's default.
        agent: The config of the group `agent`.
        learner: The config of the group `learner`.
        suite: The config of the group `suite`, or None.
        part: With a suite, the only part to run: "development" or "test". None runs every task.
        out: The results directory.
        seeds: The number of seeds. None selects the suite's number, or 10.
        first_seed: The first seed. Suites start at 0, so agents are developed on 1000 and above.
        inputs: Files, directories or globs that the agent reads.
        fresh: Whether to run every seed again, even if it is stored.
    """

    task: Any = None
    agent: Any = None
    learner: Any = None
    suite: Any = None
    part: str | None = None
    out: str = "results"
    seeds: int | None = None
    first_seed: int = 0
    inputs: list[str] = field(default_factory=list)
    fresh: bool = False


class RunConfigSource(RegistryConfigSource):
    """Adds the names that have no config file: prepared tasks, and the learner `default`."""

    @staticmethod
    def scheme() -> str:
        """Return the URL scheme under which Hydra registers this class."""
        return "alenv-run"

    def list_names(self, group: str) -> list[str]:
        """Return the config names of `group`, sorted."""
        extra_names = {"task": list_prepared_tasks(), "learner": [DEFAULT_LEARNER]}
        return sorted([*super().list_names(group), *extra_names.get(group, [])])

    def read_config(self, group: str, name: str) -> dict[str, Any]:
        """Return the uncomposed config `name` of `group`."""
        if (group, name) == ("learner", DEFAULT_LEARNER):
            return {}
        if _is_prepared_task(group, name):
            return dict(resolve_task_spec(name).defaults)
        return super().read_config(group, name)


def create_application(config_name: str, config_directory: str | None = None) -> HydraApplication:
    """Create the Hydra application of `alenv run`.

    Args:
        config_name: The name of the primary config.
        config_directory: A directory to search before ./conf and alenv's own configs.
    """
    return HydraApplication(RunSchema, RunConfigSource, config_name, config_directory)


def load_run_spec(group: str, name: str) -> ComponentSpec:
    """Return `load_default_spec(group, name)`, also accepting the name of a prepared task."""
    if _is_prepared_task(group, name):
        return resolve_task_spec(name)
    return load_default_spec(group, name)


def _is_prepared_task(group: str, name: str) -> bool:
    return group == "task" and name not in list_config_sources(group)
