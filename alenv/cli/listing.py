"""The `alenv list` command. It imports no agent and no numerical code, so that it starts fast."""

from argparse import Namespace
from textwrap import fill
from typing import Any

from alenv.cli.arguments import add_command
from alenv.config.registry import list_config_sources

_GROUP_HEADINGS = {
    "agent": "Agents",
    "learner": "Learners",
    "features": "Features",
    "suite": "Suites",
}
_LINE_WIDTH = 96


def add_commands(commands: Any) -> None:
    """Add `list` to the argparse subparsers `commands`."""
    add_command(commands, "list", print_names, "show the tasks, agents, learners and suites")


def print_names(_: Namespace) -> None:
    """Print each task with its status, then the config names of the other groups."""
    from alenv.tasks.registry import PublicTaskRef, list_prepared_tasks, list_public_tasks

    statuses = dict.fromkeys(list_config_sources("task"), "ready (generated on first use)")
    for task_name, dataset_name in list_public_tasks().items():
        statuses[task_name] = f"not ready: {PublicTaskRef(dataset_name, task_name).command}"
    statuses |= dict.fromkeys(list_prepared_tasks(), "ready")
    print("Tasks")
    name_width = max(map(len, statuses))
    for task_name, status in sorted(statuses.items()):
        print(f"  {task_name:<{name_width}}  {status}")
    for group, heading in _GROUP_HEADINGS.items():
        names = "  ".join(sorted(list_config_sources(group)))
        print(f"\n{heading}")
        print(
            fill(
                names,
                _LINE_WIDTH,
                initial_indent="  ",
                subsequent_indent="  ",
                break_on_hyphens=False,
            )
        )
