"""Loading and saving tasks by name."""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_args

import numpy as np

from alenv.errors import AlenvError, Unfit
from alenv.tasks import registry, store
from alenv.tasks.fixation_task import FixationTask
from alenv.tasks.manifest import parse_manifest
from alenv.tasks.query_task import QueryTask
from alenv.tasks.region_task import RegionTask
from alenv.utils.files import get_data_directory, hash_json

Task = QueryTask | RegionTask | FixationTask
_TASK_TYPES: dict[str, type[Task]] = {task_type.kind: task_type for task_type in get_args(Task)}


def load_task(name: str, /, **parameters: Any) -> Task:
    """Load a task. A simulated task is generated on first use and then cached on disk.

    Args:
        name: A task that `alenv list` shows.
        **parameters: Overrides of the task's parameters, such as `views`, `find` or `grid`.

    Returns:
        The task, with memory-mapped arrays. Repeated calls may return the same object.

    Raises:
        AlenvError: If the task is not prepared, or a parameter is invalid.
    """
    spec = registry.resolve_task_spec(name, parameters)
    stored: store.StoredTask = spec.build_instance()
    return _open_task(spec.label, json.dumps(stored.manifest.to_json()), str(get_data_directory()))


def save_task(task: Task, name: str, replace: bool = False) -> None:
    """Store a task under a name, so that `alenv run` can use it.

    Args:
        task: The task, typically from `from_arrays`.
        name: The name to store it under. It must not be the name of a built-in task or dataset.
        replace: Whether a stored task with this name and different data may be overwritten.

    Raises:
        AlenvError: If `name` is invalid or reserved, or has different data and `replace` is false.
    """
    registry.validate_user_task_name(name)
    manifest, arrays = task.to_stored()
    arrays = {stem: np.ascontiguousarray(array) for stem, array in arrays.items()}
    hashes = [[array.shape, hashlib.sha256(array.data).hexdigest()] for array in arrays.values()]
    fingerprint = hash_json([manifest.fingerprint_settings, hashes])
    store.check_overwrite(name, fingerprint, replace)
    with store.open_task_writer(name, replace) as writer:
        for stem, array in arrays.items():
            writer.save_array(stem, array)
        if isinstance(task, QueryTask) and (prompt := task.prompt):
            store.save_matches(writer.directory, prompt.words, prompt.frames, prompt.patches)
        writer.manifests[name] = dataclasses.replace(manifest, fingerprint=fingerprint)


def resolve_task(task: str | Task) -> Task:
    """Load `task` if it is a name, and otherwise return it. Raise `AlenvError` for other types."""
    if not isinstance(task, str | Task):
        raise AlenvError(
            f"task must be a name, a QueryTask, a RegionTask or a FixationTask; got {task!r:.60}."
        )
    return load_task(task) if isinstance(task, str) else task


def resolve_task_list(tasks: Any, kind: str, get_shape: Callable[[Any], Any]) -> list[Any]:
    """Convert an environment's `task` argument to a list of compatible tasks.

    Args:
        tasks: A task or a name, or a list or tuple of them.
        kind: The kind of task that the environment requires.
        get_shape: Returns a hashable value that must be equal for all the tasks.

    Returns:
        The loaded tasks, in order.

    Raises:
        Unfit: If a task is of another kind.
        AlenvError: If the list is empty or the shapes differ.
    """
    items = tasks if isinstance(tasks, list | tuple) else [tasks]
    resolved = [resolve_task(item) for item in items]
    for task in resolved:
        if task.kind != kind:
            raise Unfit(f"{task.name} is a {task.kind} task; this environment needs a {kind} task.")
    shapes = list(dict.fromkeys(map(get_shape, resolved)))
    if len(shapes) != 1:
        raise AlenvError(f"task must list one or more tasks of the same shape; got {shapes}.")
    return resolved


@lru_cache(maxsize=2)  # an open DINOv2 task holds hundreds of megabytes
def _open_task(name: str, manifest_json: str, data_directory: str) -> Task:
    """Open a task once for all the jobs of a process, which then share its cached statistics.

    `data_directory` is only part of the cache key.
    """
    manifest = parse_manifest(json.loads(manifest_json))
    return _TASK_TYPES[manifest.kind].from_stored(name, store.StoredTask(manifest))
