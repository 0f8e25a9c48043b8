"""Resolves task names: prepared tasks, tasks of public datasets, and those in conf/task."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import yaml

from alenv.config.component import ComponentSpec, resolve_component
from alenv.config.registry import (
    format_unknown_name_error,
    list_built_in_configs,
    list_config_sources,
)
from alenv.errors import AlenvError, NotPreparedError, validate_choice, validate_integer
from alenv.tasks import store
from alenv.tasks.manifest import QueryManifest, RegionManifest, TaskManifest
from alenv.utils.files import hash_json

GENERATED_PREFIX = "generated-"  # of the names under which the tasks in conf/task are cached
REGION_SUFFIX = "-regions"  # follows a dataset's name in the name of its region task
DEFAULT_SCENE_GRID = (4, 4)
DEFAULT_SEARCH_GRID = (6, 8)
MAX_GRID_SIDE = 32


class PublicTaskRef(NamedTuple):
    """A task of a public dataset, with the options that prepare it.

    Attributes:
        dataset: The name of the dataset in conf/dataset.
        task: The name of the task in that dataset's configuration.
        search: "search" for the search task derived from `task`, otherwise None.
        grid: The grid as text, such as "8x8", or None for the default.
        features: The name of the extractor, or None for the default.
    """

    dataset: str
    task: str
    search: str | None = None
    grid: str | None = None
    features: str | None = None

    @property
    def name(self) -> str:
        """The name under which the task is stored."""
        return "-".join(filter(None, [self.task, self.search, self.grid, self.features]))

    @property
    def is_region_task(self) -> bool:
        """Whether `task` is the dataset's region task."""
        return self.task == self.dataset + REGION_SUFFIX

    @property
    def command(self) -> str:
        """The shell command that prepares the task."""
        source = f"search --public {self.task}" if self.search else self.dataset
        source += " --regions" if self.is_region_task else ""
        options = {"grid": self.grid, "features": self.features}
        flags = "".join(f" --{flag} {value}" for flag, value in options.items() if value)
        return f"alenv prepare {source}{flags}"

    def replace_grid(self, grid: tuple[int, int]) -> "PublicTaskRef":
        """Return the reference to the same task with a `grid` of (rows, columns)."""
        default_grid = DEFAULT_SEARCH_GRID if self.search else DEFAULT_SCENE_GRID
        return self._replace(grid=None if grid == default_grid else f"{grid[0]}x{grid[1]}")


def resolve_task_spec(name: str, changes: Mapping[str, Any] | None = None) -> ComponentSpec:
    """Look up a task by name.

    Unlike an agent, a task is never given as `module.Class`, because replaying a record builds the
    task that the record names.

    Args:
        name: A task in conf/task, or a prepared task.
        changes: Overrides of the task's parameters.

    Returns:
        A spec whose `build_instance` returns a `StoredTask`.

    Raises:
        NotPreparedError: If no such task is available on this machine.
    """
    if name in list_config_sources("task"):
        return resolve_component("task", name, changes)
    _require_stored_task(name)
    defaults = {"name": name, "views": None, "find": None, "grid": None}
    spec = ComponentSpec(name, f"{__name__}.{read_prepared_task.__name__}", defaults)
    return spec.apply_changes(changes or {})


def list_prepared_tasks() -> list[str]:
    """Return the sorted names of the stored tasks, except the cached tasks of conf/task."""
    return [name for name in store.list_task_names() if not name.startswith(GENERATED_PREFIX)]


def read_dataset_config(name: str) -> dict[str, Any]:
    """Read the built-in configuration of a public dataset.

    A user's own conf/dataset, which is common in Hydra projects, is ignored.
    """
    text = list_built_in_configs("dataset")[name].read_bytes()
    return yaml.load(text, yaml.CSafeLoader)  # the C loader, because `alenv list` reads every file


def list_public_tasks() -> dict[str, str]:
    """Return a mapping from each public task's name to its dataset's name."""
    datasets_by_task: dict[str, str] = {}
    for dataset in list_built_in_configs("dataset"):
        config = read_dataset_config(dataset)
        region_tasks = [dataset + REGION_SUFFIX] if "classes" in config else []
        datasets_by_task |= dict.fromkeys([*config.get("tasks", ()), *region_tasks], dataset)
    return datasets_by_task


def parse_public_task_name(name: str) -> PublicTaskRef | None:
    """Parse `<task>[-search][-<grid>][-<features>]`. Return None if `name` is not a public task."""
    for task, dataset in list_public_tasks().items():
        match = re.fullmatch(rf"{re.escape(task)}(?:-(search))?(?:-(\d+x\d+))?(?:-(\w+))?", name)
        if match and (not match[3] or match[3] in list_config_sources("features")):
            reference = PublicTaskRef(dataset, task, *match.groups())
            if not (reference.is_region_task and (reference.search or reference.grid)):
                return reference
    return None


def validate_grid(grid: Any) -> tuple[int, int]:
    """Convert a pair, or text such as "8x8", to (rows, columns).

    Raises:
        AlenvError: If `grid` is not two integers from 1 to `MAX_GRID_SIDE`.
    """
    if isinstance(grid, str) and re.fullmatch(r"[0-9]+x[0-9]+", grid):
        grid = [int(side) for side in grid.split("x")]
    if isinstance(grid, str) or not isinstance(grid, Sequence) or len(grid) != 2:
        raise AlenvError(f"grid must be rows and columns, such as 4x4 or [4, 4]; got {grid!r}.")
    rows, columns = (validate_integer("Each side of grid", side, 1, MAX_GRID_SIDE) for side in grid)
    return rows, columns


def validate_user_task_name(name: str) -> None:
    """Raise `AlenvError` if `name` is invalid, or reserved for a built-in task or dataset."""
    store.validate_task_name(name)
    if (
        name in {*list_config_sources("task"), *list_built_in_configs("dataset")}
        or name.startswith((GENERATED_PREFIX, "sim-"))
        or parse_public_task_name(name)
    ):
        raise AlenvError(
            f"The task name {name!r} is reserved for a built-in task or dataset. Use another name."
        )


def read_prepared_task(
    name: str,
    views: Sequence[str] | None = None,
    find: str | Sequence[str] | None = None,
    grid: Any = None,
) -> store.StoredTask:
    """Read a stored task and apply its load-time parameters. The stored manifest is not modified.

    Args:
        name: The name of the task.
        views: The sensor views of a query or region task to keep. None keeps all features.
        find: A description that replaces the query task's own.
        grid: Selects the task that was prepared from the same public dataset with this grid.

    Returns:
        The task, with no array opened.

    Raises:
        AlenvError: If a parameter does not apply to this task.
        NotPreparedError: If the task has not been prepared with `grid`.
    """
    stored = store.read_task(name) if grid is None else _read_with_grid(name, validate_grid(grid))
    manifest = stored.manifest
    if find is not None:
        from alenv.tasks.descriptions import apply_description  # slow to import, and rarely used

        manifest = apply_description(stored, find)
    return store.StoredTask(manifest if views is None else _select_views(manifest, views))


def _select_views(manifest: TaskManifest, views: Sequence[str]) -> TaskManifest:
    """Restrict `manifest` to `views`, and derive a new fingerprint from their names."""
    if not isinstance(manifest, QueryManifest | RegionManifest):
        raise AlenvError(
            f"views={views!r} requires a query task or a region task; got a {manifest.kind} task."
        )
    requested = [views] if isinstance(views, str) else list(views)
    if not requested:
        raise AlenvError(f"views must name at least one view of {list(manifest.views)}; got [].")
    for view in requested:
        validate_choice("Each of views", view, manifest.views)
    selected = {view: columns for view, columns in manifest.views.items() if view in requested}
    fingerprint = hash_json([manifest.fingerprint, list(selected)])
    return replace(manifest, views=selected, only_views=True, fingerprint=fingerprint)


def _read_with_grid(name: str, grid: tuple[int, int]) -> store.StoredTask:
    """Read task `name`, or the task prepared from the same public dataset with `grid`."""
    stored = store.read_task(name)
    if stored.manifest.grid == grid:
        return stored
    public_task = parse_public_task_name(name)
    if public_task is None:
        rows, columns = stored.manifest.grid
        raise AlenvError(
            f"Task {name} was prepared with the grid {rows}x{columns}. Prepare its images again "
            f"under another name with --grid {grid[0]}x{grid[1]}."
        )
    variant_name = public_task.replace_grid(grid).name
    _require_stored_task(variant_name)
    return store.read_task(variant_name)


def _require_stored_task(name: str) -> None:
    """Raise `NotPreparedError`, with the command to run or similar names, unless `name` exists."""
    if store.has_task(name):
        return
    if public_task := parse_public_task_name(name):
        raise NotPreparedError(f"The task {name} is not prepared. Run: {public_task.command}")
    known_names = [*list_config_sources("task"), *list_public_tasks(), *list_prepared_tasks()]
    raise NotPreparedError(format_unknown_name_error("task", name, known_names))
