"""Migrates records of format 1, which have one metric and episodes of equal length."""

from dataclasses import replace
from typing import Any

import numpy as np

from alenv.records.run import Run
from alenv.tasks.loading import Task
from alenv.tasks.query_task import QueryTask

_BUILT_IN_LEARNERS = ("logistic", "knn", "gaussian")
_INVALID_ACTION_ID = -2  # no environment has this id, so replay rejects it


def migrate_record(content: dict[str, Any]) -> dict[str, Any]:
    """Convert the parsed JSON of a format 1 record to the layout of format 2."""
    learner = dict(content["learner"])
    if learner["name"] in _BUILT_IN_LEARNERS:
        learner["version"] = ""
    if learner["name"] == "logistic" and content["task"]["name"].endswith("-dinov2"):
        learner["name"] = "pca"
    return content | {
        "learner": learner,
        "libraries": content["libraries"] | {"alenv source": content["code"]},
        "from_format_1": True,
        "runs": [_migrate_run(run) for run in content["runs"]],
    }


def resolve_task_and_learner(
    task: Task, learner_name: str, learner_changes: dict[str, Any]
) -> tuple[Task, str, dict[str, Any]]:
    """Find the task and the learner that reproduce the scores of a format 1 record.

    In format 1, the task set the feature scaling of every learner and the penalty of `logistic`.

    Args:
        task: The record's task, as it loads now.
        learner_name: The name of the record's learner.
        learner_changes: The changed parameters of the record's learner.

    Returns:
        The equivalent task, learner name and learner changes in format 2.
    """
    if isinstance(task, QueryTask) and task.learner[0] == "wide":
        task = replace(task, learner=("pca", {}))
    if learner_name in ("logistic", "pca"):
        learner_name, learner_changes = task.learner[0], {**task.learner[1], **learner_changes}
    return task, learner_name, learner_changes


def convert_actions(env: Any, run: Run) -> list[list[int]]:
    """Convert format 1 actions, which index the pool in drive order, to action ids.

    Args:
        env: The record's environment. It is reset with the run's seed.
        run: A run of a format 1 record.

    Returns:
        The action ids of each episode, as format 2 stores them.
    """
    env.reset(seed=run.seed)
    id_by_index = dict(enumerate(np.sort(env.action_ids).tolist()))
    return [
        [id_by_index.get(index, _INVALID_ACTION_ID) for index in episode] for episode in run.actions
    ]


def _migrate_run(run: dict[str, Any]) -> dict[str, Any]:
    has_scenes = "scenes" in run
    metric = "accuracy" if has_scenes else "auc"
    return run | {
        "actions": run["actions"] if has_scenes else [run["actions"]],
        "scores": {metric: run["scores"]},
        "reference": {metric: run["reference"]} if "reference" in run else None,
    }
