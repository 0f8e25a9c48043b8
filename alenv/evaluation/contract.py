"""Checks an agent against the agent contract, on small synthetic tasks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from alenv.agent import Observation
from alenv.errors import AlenvError, Unfit, format_error
from alenv.evaluation.agent_factory import AgentFactory, resolve_agent
from alenv.evaluation.contract_tasks import (
    REGION_CLASS_COUNT,
    SCENE_CLASS_COUNT,
    SCENE_COUNT,
    make_fixation_task,
    make_query_task,
    make_region_task,
    make_search_task,
    make_subsampled_task,
)
from alenv.evaluation.rollout import make_env, run_rollout
from alenv.labels import NEGATIVE, POSITIVE, is_positive
from alenv.tasks.fixation_task import FixationTask
from alenv.tasks.loading import Task

_Check = Callable[[AgentFactory], object]  # raises if the agent violates the contract
_REGION_SETTINGS: dict[str, Any] = {"budget": 24, "batch": 4}


@dataclass(frozen=True)
class CheckResult:
    """The result of one check.

    Attributes:
        name: The task kind and the name of the check, as "KIND: NAME".
        status: "skipped" if the agent does not support the check's task.
        detail: The reason for a skip, or the error of a failure.
    """

    name: str
    status: Literal["ok", "skipped", "FAILED"]
    detail: str = ""


def check_agent(agent: Any) -> list[CheckResult]:
    """Run the contract checks for each task kind that an agent supports.

    An agent that declares no `kind` must pass the first check of at least one kind, and all checks
    of each such kind.

    Args:
        agent: An `AgentFactory`, or anything that `resolve_agent` accepts.

    Returns:
        One result for each check that was run, and one for each unsupported kind.
    """
    factory = agent if isinstance(agent, AgentFactory) else resolve_agent(agent)
    kinds = factory.kinds or tuple(_CHECKS)
    first_results = {kind: _run_check(kind, *_CHECKS[kind][0], factory) for kind in kinds}
    if all(result.status != "ok" for result in first_results.values()):
        return [replace(result, status="FAILED") for result in first_results.values()]
    results = []
    for kind, first_result in first_results.items():
        if first_result.status == "FAILED" and factory.kinds:
            results.append(first_result)
        elif first_result.status == "ok":
            results.append(first_result)
            results += [_run_check(kind, name, check, factory) for name, check in _CHECKS[kind][1:]]
        else:
            detail = f"unsupported task kind ({first_result.detail.splitlines()[-1]})"
            results.append(CheckResult(kind, "skipped", detail))
    return results


def has_query_label_leakage(factory: AgentFactory) -> bool:
    """Return True if the agent's picks change when only unrevealed labels are changed."""
    task = make_query_task()
    picks = _compute_actions(task, factory)[0]
    test_labels = NEGATIVE + POSITIVE - task.test_labels  # swaps the two classes
    for revealed_count in (0, 6, 11):
        labels, hidden_images = task.pool_labels.copy(), picks[revealed_count:]
        has_positive = is_positive(labels[hidden_images]).any(axis=1, keepdims=True)
        labels[hidden_images] = np.where(has_positive, NEGATIVE, task.pool_labels[-1])
        relabelled_task = replace(task, pool_labels=labels, test_labels=test_labels)
        if (_compute_actions(relabelled_task, factory)[0] != picks)[: revealed_count + 1].any():
            return True
    return False


def has_region_label_leakage(factory: AgentFactory) -> bool:
    """Return True if the agent's picks change when only unrevealed labels are changed."""
    task = make_region_task()
    env = make_env(task, **_REGION_SETTINGS)
    result = run_rollout(env, factory, seed=0)
    test_labels = REGION_CLASS_COUNT - 1 - task.test_labels
    for revealed_count in (0, 8, 16):
        labels = np.where(task.pool_labels > 0, 0, REGION_CLASS_COUNT - 1)
        revealed_patches = result.action_ids[0][:revealed_count]
        labels.flat[revealed_patches] = task.pool_labels.flat[revealed_patches]
        relabelled_task = replace(
            task,
            pool_labels=labels.astype(task.pool_labels.dtype),
            test_labels=test_labels,
        )
        picks = _compute_actions(relabelled_task, factory, **_REGION_SETTINGS)
        if (picks != result.actions)[0, : revealed_count + _REGION_SETTINGS["batch"]].any():
            return True
    return False


def has_fixation_label_leakage(factory: AgentFactory) -> bool:
    """Return True if the first fold's paths change when only hidden labels are changed."""
    task = make_fixation_task()
    folds = task.draw_folds(np.random.default_rng(0))[:1]

    class SingleFoldTask(FixationTask):
        def draw_folds(self, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
            return folds

    _, test_indices = folds[0]
    hidden = test_indices if factory.access in ("prior", "oracle") else np.s_[:]
    changed_labels = task.labels.copy()
    shifts = 1 + np.arange(SCENE_COUNT)[hidden] % 2
    changed_labels[hidden] = (changed_labels[hidden] + shifts) % SCENE_CLASS_COUNT
    original_paths, changed_paths = (
        _compute_actions(SingleFoldTask(task.features, labels, task.grid), factory)
        for labels in (task.labels, changed_labels)
    )
    return not np.array_equal(original_paths, changed_paths)


class _MutationDetector:
    """Wraps an agent, and raises if it modifies the observation or the problem's features."""

    def __init__(
        self, create_agent: Callable[..., Any], kind: str, problem: Any, rng: np.random.Generator
    ) -> None:
        self._features = problem.prior if kind == "fixation" else problem.features
        self._original_features = self._features.copy()
        self._agent = create_agent(problem, rng)

    def act(self, observation: Observation) -> Any:
        original_observation = {key: value.copy() for key, value in observation.items()}
        action = self._agent.act(observation)
        for key, value in original_observation.items():
            if key not in observation or not np.array_equal(observation[key], value):
                raise AlenvError(f"The agent modified observation[{key!r}]. Modify a copy instead.")
        if not np.array_equal(self._features, self._original_features):
            raise AlenvError("The agent modified the problem's features. Modify a copy instead.")
        return action


def _run_check(kind: str, name: str, check: _Check, factory: AgentFactory) -> CheckResult:
    try:
        check(factory)
    except Unfit as error:
        return CheckResult(f"{kind}: {name}", "skipped", str(error))
    except Exception as error:
        return CheckResult(f"{kind}: {name}", "FAILED", format_error(error))
    return CheckResult(f"{kind}: {name}", "ok")


def _compute_actions(task: Task, factory: AgentFactory, **settings: Any) -> np.ndarray:
    return run_rollout(make_env(task, **settings), factory, seed=0).actions


def _make_rollout_check(make_task: Callable[[], Task], **settings: Any) -> _Check:
    """Return a check that the agent completes one seed with legal actions."""
    return lambda factory: _compute_actions(make_task(), factory, **settings)


def _make_query_check(**task_options: Any) -> _Check:
    return _make_rollout_check(partial(make_query_task, **task_options))


def _make_region_check(task_options: dict[str, Any] | None = None, **settings: Any) -> _Check:
    make_task = partial(make_region_task, **(task_options or {}))
    return _make_rollout_check(make_task, **_REGION_SETTINGS | settings)


def _check_determinism(
    make_task: Callable[[], Task], factory: AgentFactory, **settings: Any
) -> None:
    first_actions = _compute_actions(make_task(), factory, **settings)
    second_actions = _compute_actions(make_task(), factory, **settings)
    if not np.array_equal(first_actions, second_actions):
        raise AlenvError(
            "Two runs of seed 0 gave different actions. Draw random numbers only from `rng`, and "
            "keep no state in the class."
        )


def _check_inputs_unmodified(
    make_task: Callable[[], Task], factory: AgentFactory, **settings: Any
) -> None:
    task = make_task()
    create_agent = partial(_MutationDetector, factory.create_agent, task.kind)
    _compute_actions(task, replace(factory, create_agent=create_agent), **settings)


def _check_pool_isolation(factory: AgentFactory) -> None:
    """Every frame outside the pool is positive, so its features must not affect the picks."""
    task = make_subsampled_task()
    env = make_env(task)
    picks = run_rollout(env, factory, seed=0).actions
    features = -task.pool_features[::-1]
    features[env.frames] = task.pool_features[env.frames]
    if not np.array_equal(picks, _compute_actions(replace(task, pool_features=features), factory)):
        raise AlenvError(
            "The actions changed with the features of frames outside the pool. The agent reads "
            "those frames, or is not deterministic."
        )


def _check_no_label_leakage(
    has_leakage: Callable[[AgentFactory], bool], factory: AgentFactory
) -> None:
    if factory.access == "oracle":
        raise Unfit("the agent has oracle access")
    if has_leakage(factory):
        raise AlenvError(
            "The actions changed with the hidden labels. The agent reads those labels, or is not "
            "deterministic."
        )


# The first check of each kind decides whether the agent supports that kind.
_CHECKS: dict[str, list[tuple[str, _Check]]] = {
    "query": [
        ("legal actions until the pool is empty", _make_query_check()),
        ("deterministic", partial(_check_determinism, make_query_task)),
        ("inputs unmodified", partial(_check_inputs_unmodified, make_query_task)),
        ("no positive patch", _make_query_check(positive_count=0)),
        ("one positive patch", _make_query_check(positive_count=1)),
        ("batch=5 with a partial last batch", _make_rollout_check(make_query_task, batch=5)),
        ("three patches per image", _make_query_check(patch_count=3, positive_count=10)),
        ("images with every patch ignored", _make_query_check(ignored_image_count=9)),
        ("separable classes", _make_query_check(noise=1e-3)),
        ("identical images", _make_query_check(noise=0)),
        ("examples=1", _make_rollout_check(make_query_task, budget=8, examples=1)),
        ("independent of frames outside the pool", _check_pool_isolation),
        ("no label leakage", partial(_check_no_label_leakage, has_query_label_leakage)),
    ],
    "region": [
        ("legal patches", _make_region_check()),
        ("legal images until the pool is empty", _make_region_check(region="image", budget=None)),
        ("tiles that do not divide the grid", _make_region_check(region="2x3")),
        ("budget in clicks", _make_region_check(region="2x2", labelling_cost="clicks", budget=150)),
        ("deterministic", partial(_check_determinism, make_region_task, **_REGION_SETTINGS)),
        (
            "inputs unmodified",
            partial(_check_inputs_unmodified, make_region_task, **_REGION_SETTINGS),
        ),
        ("batch=5 with a partial last batch", _make_region_check(batch=5)),
        ("one patch per image", _make_region_check({"grid": (1, 1)}, budget=None, batch=3)),
        ("classes missing from the pool", _make_region_check({"pool_class_count": 2})),
        ("images with every patch ignored", _make_region_check({"ignored_image_count": 9})),
        ("identical patches", _make_region_check({"noise": 0})),
        ("noisy and initial labels", _make_region_check(label_noise=0.3, initial_region_count=5)),
        ("no label leakage", partial(_check_no_label_leakage, has_region_label_leakage)),
    ],
    "fixation": [
        (
            "legal actions until every cell is seen",
            _make_rollout_check(make_fixation_task, budget=9),
        ),
        ("deterministic", partial(_check_determinism, make_fixation_task)),
        ("inputs unmodified", partial(_check_inputs_unmodified, make_fixation_task)),
        ("reach=1", _make_rollout_check(make_fixation_task, budget=9, reach=1)),
        ("1x5 grid", _make_rollout_check(partial(make_fixation_task, grid=(1, 5)))),
        ("blank cells", _make_rollout_check(partial(make_fixation_task, noise=0))),
        ("search task", _make_rollout_check(make_search_task)),
        ("no label leakage", partial(_check_no_label_leakage, has_fixation_label_leakage)),
    ],
}
