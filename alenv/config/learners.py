"""Converts a name, a config or a scikit-learn classifier to a learner factory."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

from alenv.config.component import ComponentSpec, resolve_component
from alenv.errors import AlenvError, Unfit

DEFAULT_LEARNER = "default"  # selects the learner that the task specifies
ComponentSelection = tuple[str, Mapping[str, Any]]  # a config name and its parameter changes


def resolve_learner(
    task_learner: ComponentSelection,
    name: str = DEFAULT_LEARNER,
    changes: Mapping[str, Any] | None = None,
    context: Mapping[str, Any] | None = None,
) -> ComponentSpec:
    """Look up a learner by name.

    Args:
        task_learner: The learner that the task specifies.
        name: A config name, `module.Class`, or `DEFAULT_LEARNER` for `task_learner`.
        changes: Parameter values that override the defaults, and those of `task_learner`.
        context: The other settings of the run, for interpolations.

    Returns:
        The validated specification.
    """
    if name == DEFAULT_LEARNER:
        name, changes = task_learner[0], {**task_learner[1], **(changes or {})}
    return resolve_component("learner", name, changes, context)


def create_learner_factory(kind: str, learner: Any) -> Callable[[], Any]:
    """Create a factory of unfitted learners.

    Every `random_state` parameter that is None is set to 0, so that fitting is deterministic.

    Args:
        kind: The task kind, such as "query" or "fixation".
        learner: A name, a `ComponentSelection`, a `ComponentSpec`, a config with a `_target_`, or
            a classifier instance.

    Returns:
        A function that returns a new copy of the learner on each call.

    Raises:
        Unfit: If the learner declares another `kind`.
        AlenvError: If `learner` does not describe an instance with a `fit` method.
    """
    prototype = _build_learner(learner)
    if not hasattr(prototype, "fit") or isinstance(prototype, type):
        raise AlenvError(f"learner must be a name or a classifier instance, not {prototype!r}.")
    if getattr(prototype, "kind", kind) != kind:
        raise Unfit(
            f"the learner {type(prototype).__name__} is for {prototype.kind} tasks, "
            f"not {kind} tasks"
        )
    if hasattr(prototype, "get_params"):
        unseeded_keys = [
            key
            for key, value in prototype.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        prototype.set_params(**dict.fromkeys(unseeded_keys, 0))
    return partial(deepcopy, prototype)


def _build_learner(learner: Any) -> Any:
    if isinstance(learner, str):
        learner = (learner, {})
    if isinstance(learner, tuple):
        learner = resolve_component("learner", *learner)
    if isinstance(learner, Mapping):
        from alenv.config.hydra_adapter import build_object

        return build_object(learner)
    try:
        return learner.build_instance() if isinstance(learner, ComponentSpec) else deepcopy(learner)
    except TypeError as error:
        raise AlenvError(f"Cannot instantiate the learner: {error}") from error
