"""Simulated tasks for training. No suite uses their world seeds."""

from alenv.envs.spec import ENV_SPECS
from alenv.errors import validate_choice, validate_integer
from alenv.tasks.loading import Task, load_task

FIRST_TRAINING_WORLD = 1000
_QUERY_TASK_NAMES = ("sim-course", "sim-meadow", "sim-drive")
_TASK_NAMES = {"fixation": "sim-scenes", "region": "sim-terrain"}


def training_worlds(kind: str, count: int = 12, first: int = FIRST_TRAINING_WORLD) -> list[Task]:
    """Load tasks of equal shape for an environment's `task`, generating and caching them if needed.

    Args:
        kind: "query", "region" or "fixation". Query tasks cycle through the course, meadow and
            drive worlds.
        count: The number of tasks.
        first: The world seed of the first task, at least 1,000. The seeds are consecutive.

    Raises:
        AlenvError: If an argument is out of range.
    """
    first = validate_integer("first", first, FIRST_TRAINING_WORLD)
    worlds = range(first, first + validate_integer("count", count))
    if validate_choice("kind", kind, ENV_SPECS) in _TASK_NAMES:
        return [load_task(_TASK_NAMES[kind], world=world) for world in worlds]
    views = ["colour", "texture", "laser"]
    return [
        load_task(
            _QUERY_TASK_NAMES[world % 3], world=world, frames=300, test_frames=400, views=views
        )
        for world in worlds
    ]
