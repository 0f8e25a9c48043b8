"""Specifications of configurable components: a name, a target and its parameters.

Hydra is slow to import, so `hydra_adapter` is imported only by the calls that need it.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from alenv.config.registry import read_raw_config
from alenv.config.targets import get_literal_defaults, import_target
from alenv.errors import AlenvError


@dataclass(frozen=True)
class ComponentSpec:
    """An agent, task, learner or feature extractor before it is instantiated.

    A *part* is a parameter of an agent whose value is another agent. The parameters of a part
    have dotted keys: `start.k` is the parameter `k` of the part `start`.

    Attributes:
        name: The config name, or `module.Class`.
        target: The dotted path of the class or function.
        defaults: The parameter values from the target's source code and its config.
        changes: The user's parameter values that differ from `defaults`.
    """

    name: str
    target: str
    defaults: Mapping[str, Any] = field(default_factory=dict)
    changes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, Any]:
        """`defaults`, updated with `changes`."""
        return {**self.defaults, **self.changes}

    @property
    def label(self) -> str:
        """The name with its changed parameters, such as `qbbag(members=5)`."""
        return format_label(self.name, self.changes)

    @property
    def part_names(self) -> Sequence[str]:
        """The parameters whose value is another agent."""
        return getattr(self.load_target(), "parts", ())

    def load_target(self) -> Callable[..., Any]:
        """Import and return the class or function."""
        return import_target(self.target)

    def build_instance(self) -> Any:
        """Call the target with the parameters. The key `_args_` holds positional arguments."""
        arguments = build_nested_targets(self.parameters)
        return self.load_target()(*arguments.pop("_args_", ()), **arguments)

    def has_parameter(self, key: str) -> bool:
        """Return True if the target, or the part that a dotted `key` selects, accepts `key`."""
        name, _, subkey = key.partition(".")
        if subkey and name in self.part_names and isinstance(self.parameters.get(name), str):
            return load_default_spec("agent", self.parameters[name]).has_parameter(subkey)
        signature = inspect.signature(self.load_target()).parameters
        parameter_kinds = {parameter.kind for parameter in signature.values()}
        if name == "_args_":
            return inspect.Parameter.VAR_POSITIONAL in parameter_kinds
        return name in signature or inspect.Parameter.VAR_KEYWORD in parameter_kinds

    def apply_changes(self, changes: Mapping[str, Any]) -> "ComponentSpec":
        """Return a validated copy with further parameter changes.

        Args:
            changes: New values. A dotted key selects a part's parameter or a nested value.

        Raises:
            AlenvError: If a parameter is unknown or has the wrong type.
        """
        parameters = self.parameters
        for key, value in flatten_part_parameters(changes, self.part_names).items():
            name, _, subkey = key.partition(".")
            if subkey and name not in self.part_names:
                from alenv.config.hydra_adapter import replace_nested_value

                key, value = name, replace_nested_value(parameters.get(name), subkey, value)
            parameters[key] = value
        non_default = {
            key: value
            for key, value in sorted(parameters.items())
            if self.defaults.get(key, ...) != value
        }
        spec = replace(self, changes=non_default)
        spec._validate_parameters()
        return spec

    def _validate_parameters(self) -> None:
        literal_defaults = get_literal_defaults(self.load_target())
        for key, value in self.parameters.items():
            if not self.has_parameter(key):
                known_names = ", ".join(literal_defaults) or "none"
                raise AlenvError(
                    f"{self.name} has no parameter {key!r}. Its parameters are: {known_names}."
                )
            # A built-in default determines the type. A user's class may accept other types.
            default = literal_defaults.get(key) if self.target.startswith("alenv.") else None
            if isinstance(default, bool) and not isinstance(value, bool):
                raise AlenvError(f"{key} of {self.name} must be true or false, not {value!r}.")
            if isinstance(default, float) and not (
                isinstance(value, Real) and math.isfinite(value)
            ):
                raise AlenvError(f"{key} of {self.name} must be a finite number, not {value!r}.")


def format_label(name: str, changes: Mapping[str, Any]) -> str:
    """Format `name` with its changed parameters in sorted order, as in `qbbag(members=5)`."""
    arguments = ", ".join(f"{key}={value}" for key, value in sorted(changes.items()))
    return f"{name}({arguments})" if changes else name


def resolve_component(
    group: str,
    name: str,
    changes: Mapping[str, Any] | None = None,
    context: Mapping[str, Any] | None = None,
) -> ComponentSpec:
    """Look up a name, import its target, and apply parameter changes.

    Args:
        group: A config group, such as "agent".
        name: A config name, or `module.Class`.
        changes: Parameter values that override the defaults.
        context: The other settings of the run, for interpolations such as `${budget}`. Without
            it, `changes` are not interpolated, so that text from a record is never evaluated.

    Returns:
        The validated specification, with interpolations resolved.

    Raises:
        AlenvError: If the name, a parameter or an interpolation is invalid.
    """
    spec, changes = load_default_spec(group, name), dict(changes or {})
    parameters = {**spec.defaults, **changes}
    interpolated_keys = [
        key
        for key, value in parameters.items()
        if (context or key not in changes) and "${" in str(value)
    ]
    if interpolated_keys:
        from alenv.config.hydra_adapter import resolve_interpolations

        root = {**(context or {}), group: parameters}
        changes |= resolve_interpolations(root, group, interpolated_keys)
    return spec.apply_changes(changes)


def load_default_spec(group: str, name: str) -> ComponentSpec:
    """Load a name with its defaults, neither validated nor interpolated.

    Args:
        group: A config group, such as "agent".
        name: A config name, or `module.Class`.

    Raises:
        AlenvError: If the name is unknown, or its config has no importable `_target_`.
    """
    config = load_config(group, name)
    target = config.pop("_target_", None)
    if not isinstance(target, str):
        raise AlenvError(f"The {group} config {name}.yaml must contain `_target_: module.Class`.")
    target_callable = import_target(target)
    config_defaults = flatten_part_parameters(config, getattr(target_callable, "parts", ()))
    return ComponentSpec(name, target, get_literal_defaults(target_callable) | config_defaults)


def load_config(group: str, name: str) -> dict[str, Any]:
    """Return the config `name` of `group`, composed with the configs in its `defaults` list."""
    config = read_raw_config(group, name)
    if "defaults" not in config:
        return config
    from alenv.config.hydra_adapter import compose_group_config

    return compose_group_config(group, name)


def parse_agent_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    """Parse command-line overrides of an agent's parameters.

    Args:
        overrides: Arguments of the form `agent.KEY=VALUE`, in Hydra's grammar.

    Returns:
        The value of each `KEY`.

    Raises:
        AlenvError: If an argument has another form or sweeps over several values.
    """
    from alenv.config.hydra_adapter import parse_override

    parameters = {}
    for text in overrides:
        override = parse_override(text)
        group, _, key = override.key.partition(".")
        if group != "agent" or not key or override.is_sweep or override.is_deletion:
            raise AlenvError(f"Invalid override {text!r}; expected agent.KEY=V with one value.")
        parameters[key] = override.value
    return parameters


def build_nested_targets(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `parameters` in which every nested `_target_` is instantiated."""
    arguments = dict(parameters)
    for key, value in parameters.items():
        if any(iter_nested_targets(value)):
            from alenv.config.hydra_adapter import build_object

            arguments[key] = build_object(value)
    return arguments


def iter_nested_targets(value: Any) -> Iterator[Any]:
    """Yield the value of every `_target_` key in `value`, at any depth."""
    if isinstance(value, dict) and "_target_" in value:
        yield value["_target_"]
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_nested_targets(item)


def flatten_part_parameters(
    parameters: Mapping[str, Any], part_names: Sequence[str]
) -> dict[str, Any]:
    """Convert the nested config of each part to dotted keys.

    Args:
        parameters: An agent's parameters.
        part_names: The keys of `parameters` whose value is another agent.

    Returns:
        A copy in which `start: {_target_: a.B, k: 3}` has become `start: a.B` and `start.k: 3`.
    """
    flattened: dict[str, Any] = {}
    for key, value in parameters.items():
        if key in part_names and isinstance(value, dict):
            for subkey, subvalue in value.items():
                flattened[key if subkey == "_target_" else f"{key}.{subkey}"] = subvalue
        else:
            flattened[key] = value
    return flattened
