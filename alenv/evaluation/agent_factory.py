"""Resolves an agent's name or class to a factory with a label and an access level."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from alenv.agent import ACCESS_LEVELS
from alenv.config.component import (
    ComponentSpec,
    build_nested_targets,
    flatten_part_parameters,
    format_label,
    resolve_component,
)
from alenv.config.source_hashing import compute_version
from alenv.envs.spec import ENV_SPECS
from alenv.errors import AlenvError, Unfit, validate_choice

_MAX_PART_DEPTH = 8


@dataclass(frozen=True)
class AgentFactory:
    """Creates instances of one agent with fixed parameters.

    Attributes:
        label: The agent's name with its changed parameters.
        create_agent: A function from `(problem, rng)` to a new agent.
        access: The highest access level among the agent and its parts.
        kinds: The task kinds that the agent declares. Empty if it may support any.
        specs: The agent's specification, if it was resolved by name, then those of its parts.
    """

    label: str
    create_agent: Callable[..., Any]
    access: str
    kinds: tuple[str, ...]
    specs: tuple[ComponentSpec, ...]

    @property
    def version(self) -> str:
        """A hash of the source code and the parameters of the agent and its parts."""
        return compute_version(*self.specs)

    def can_run_on(self, kind: str) -> bool:
        """Return True if the agent declares the task kind `kind`, or declares none."""
        return not self.kinds or kind in self.kinds

    def check_task_kind(self, kind: str) -> None:
        """Raise `Unfit` unless the agent supports the task kind `kind`."""
        if not self.can_run_on(kind):
            raise Unfit(f"the agent is for {' and '.join(self.kinds)} tasks, not {kind} tasks")

    def create_checked_agent(self, problem: Any, rng: Any) -> Any:
        """Create an agent for `problem`, after `check_task_kind` with the problem's kind."""
        self.check_task_kind(problem.kind)
        return self.create_agent(problem, rng)


def resolve_agent(
    agent: Any,
    parameters: Mapping[str, Any] | None = None,
    context: Mapping[str, Any] | None = None,
    depth: int = 0,
) -> AgentFactory:
    """Resolve an agent and, recursively, its parts.

    Args:
        agent: A config name, `module.Class`, a class, or a function that takes `(problem, rng)`.
        parameters: Values that override the agent's defaults. A dotted key selects a parameter
            of a part.
        context: The other settings of the run, which a named agent's parameters may interpolate.
        depth: The nesting depth of `agent` as a part of other agents.

    Returns:
        The factory. No agent has been instantiated yet.

    Raises:
        AlenvError: If `agent` is not an agent, or does not accept `parameters`.
    """
    specs: tuple[ComponentSpec, ...] = ()
    if isinstance(agent, str):
        spec = resolve_component("agent", agent, parameters, context)
        label, target, arguments, specs = spec.label, spec.load_target(), spec.parameters, (spec,)
    elif callable(agent):
        bound = partial(agent, **(parameters or {}))  # this also flattens a nested partial
        target = partial(bound.func, *bound.args) if bound.args else bound.func
        label = format_label(getattr(bound.func, "__name__", "agent"), bound.keywords)
        arguments = dict(bound.keywords)
    else:
        raise AlenvError(f"agent must be a name, a class or a factory, not {agent!r:.60}.")
    # `access`, `kind` and `parts` are optional attributes of a user's class.
    definition = target.func if isinstance(target, partial) else target
    access, kind = getattr(definition, "access", "none"), getattr(definition, "kind", None)
    kinds = tuple(kind) if isinstance(kind, tuple | list) else () if kind is None else (kind,)
    validate_choice(f"The access of {label}", access, ACCESS_LEVELS)
    for kind in kinds:
        validate_choice(f"The kind of {label}", kind, ENV_SPECS)
    for part_name in getattr(definition, "parts", ()):
        if depth > _MAX_PART_DEPTH:
            raise AlenvError(
                f"{part_name} of {label} is recursive: parts are nested more than "
                f"{_MAX_PART_DEPTH} deep. Set {part_name} to another agent."
            )
        arguments = flatten_part_parameters(arguments, [part_name])
        part_keys = [key for key in arguments if key.startswith(f"{part_name}.")]
        part_parameters = {key.partition(".")[2]: arguments.pop(key) for key in part_keys}
        default = inspect.signature(target).parameters[part_name].default
        part = resolve_agent(arguments.get(part_name, default), part_parameters, context, depth + 1)
        if kinds and not any(map(part.can_run_on, kinds)):
            raise AlenvError(
                f"{part_name} of {label} must be a {' or '.join(kinds)} agent, but "
                f"{part.label} is a {' and '.join(part.kinds)} agent."
            )
        arguments[part_name] = part.create_checked_agent
        specs += part.specs
        access = max(access, part.access, key=ACCESS_LEVELS.index)
    _check_signature(label, target, arguments)
    return AgentFactory(label, partial(_create_agent, target, arguments), access, kinds, specs)


def _create_agent(
    target: Callable[..., Any], arguments: Mapping[str, Any], problem: Any, rng: Any
) -> Any:
    """Instantiate nested targets for each agent, so that no state is shared between seeds."""
    return target(problem, rng, **build_nested_targets(arguments))


def _check_signature(label: str, target: Callable[..., Any], arguments: Mapping[str, Any]) -> None:
    if inspect.isclass(target) and not callable(getattr(target, "act", None)):
        raise AlenvError(f"{label} is not an agent: it has no method act(self, observation).")
    try:
        inspect.signature(target).bind("problem", "rng", **arguments)
    except TypeError as error:
        raise AlenvError(f"{label} cannot be called with (problem, rng): {error}.") from error
