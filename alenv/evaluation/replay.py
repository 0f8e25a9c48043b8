"""Recomputes a record's scores from its actions.

A record is untrusted input, so replay imports no class that it names, except scikit-learn's.
"""

from dataclasses import asdict, replace
from functools import cache
from typing import Any

import numpy as np

from alenv.config.component import iter_nested_targets
from alenv.config.registry import list_config_sources
from alenv.errors import AlenvError, NotPreparedError
from alenv.evaluation.job import get_rarity
from alenv.evaluation.rollout import compute_reference, make_env, replay_actions
from alenv.records import format1
from alenv.records.record import Record
from alenv.records.run import Run
from alenv.tasks.loading import load_task


def replay_record(record: Record) -> Record:
    """Replay every run of a record, and compare the scores with the stored ones.

    Args:
        record: A record of any format.

    Returns:
        The record in the current format, with the scores computed on this machine.

    Raises:
        NotPreparedError: If the record's data or learner is not available on this machine.
        AlenvError: If the record does not agree with its replay.
    """
    _check_targets_are_trusted(record)
    task = load_task(record.task.name, **record.task.changes)
    if task.fingerprint != record.task.version:
        raise NotPreparedError(
            f"{task.name} has the fingerprint {task.fingerprint} here, not {record.task.version}."
        )
    if (task.kind, get_rarity(task)) != (record.env_spec.name, record.rarity):
        raise AlenvError(
            f"The record has kind={record.env_spec.name} and rarity={record.rarity}, but "
            f"{task.name} has kind={task.kind} and rarity={get_rarity(task)}."
        )
    learner_name, changes = record.learner.name, record.learner.changes
    if record.from_format_1:
        task, learner_name, changes = format1.resolve_task_and_learner(task, learner_name, changes)
    env = make_env(task, learner=(learner_name, changes), **asdict(record.settings))
    return replace(
        record,
        learner=replace(record.learner, name=learner_name, changes=changes),
        from_format_1=False,
        runs=tuple(_replay_run(env, run, record) for run in record.runs),
    )


def _replay_run(env: Any, stored: Run, record: Record) -> Run:
    seed = stored.seed
    action_ids = format1.convert_actions(env, stored) if record.from_format_1 else stored.actions
    try:
        result = replay_actions(env, action_ids, seed)
    except AlenvError as error:
        raise AlenvError(f"Seed {seed}: {error}") from None
    replayed = result.to_run(compute_reference(env) if stored.reference else None)
    if (replayed.scenes, replayed.groups) != (stored.scenes, stored.groups):
        raise AlenvError(f"Seed {seed}: the replayed scenes and groups differ from the record's.")
    if replayed.first_obstacle != stored.first_obstacle and not record.from_format_1:
        raise AlenvError(
            f"Seed {seed}: first_obstacle is {replayed.first_obstacle} on replay, "
            f"but {stored.first_obstacle} in the record."
        )
    # BLAS and image decoders give slightly different results on different machines.
    _check_scores(replayed, stored, env.budget, record.env_spec.replay_tolerance)
    return replace(replayed, seconds=stored.seconds, random_picks=stored.random_picks)


def _check_scores(replayed: Run, stored: Run, budget: int, tolerance: float) -> None:
    for metric in stored.scores:
        replayed_curves = replayed.compute_episode_curves(metric, budget)
        stored_curves = stored.compute_episode_curves(metric, budget)
        errors = abs(replayed_curves - stored_curves).mean(axis=0)
        if errors[index := int(np.argmax(errors))] > tolerance:
            raise AlenvError(
                f"Seed {stored.seed}, step {index + 1}: {metric} is "
                f"{replayed_curves[:, index].mean():.4f} on replay, "
                f"but {stored_curves[:, index].mean():.4f} in the record."
            )
    # mIoU is the mean over the classes, so one class may differ by that many times the tolerance.
    class_tolerance = tolerance * len(replayed.class_iou or ())
    for title, replayed_scores, stored_scores, limit in (
        ("the reference", replayed.reference, stored.reference, tolerance),
        ("the IoU of", replayed.class_iou, stored.class_iou, class_tolerance),
    ):
        for name, stored_score in (stored_scores or {}).items():
            replayed_score = (replayed_scores or {}).get(name, np.nan)
            if not abs(replayed_score - stored_score) <= limit:
                raise AlenvError(
                    f"Seed {stored.seed}: {title} {name} is {replayed_score} on replay, "
                    f"but {stored_score} in the record."
                )


def _check_targets_are_trusted(record: Record) -> None:
    """Require a learner that is configured locally or consists of scikit-learn estimators."""
    learner = record.learner
    changes = [record.task.changes, learner.changes]
    if dotted_keys := [key for component in changes for key in component if "." in key]:
        raise AlenvError(
            f"The record's task or learner has the parameter {dotted_keys[0]!r}; "
            "expected a key without a dot."
        )
    targets = [*iter_nested_targets(changes)]
    if learner.name not in list_config_sources("learner"):
        targets.append(learner.name)
    if not all(str(target) in _list_scikit_learn_targets() for target in targets):
        raise NotPreparedError(
            f"The learner {learner.label} is not in conf/learner here, or the record names a "
            "_target_ outside scikit-learn."
        )


@cache
def _list_scikit_learn_targets() -> set[str]:
    from sklearn.utils import all_estimators

    estimators = {
        ".".join([*cls.__module__.split(".")[:2], name]) for name, cls in all_estimators()
    }
    return estimators | {"sklearn.pipeline.make_pipeline"}
