"""Imports the `_target_` of a config and reads its default parameters."""

import ast
import inspect
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import lru_cache
from pathlib import Path
from textwrap import dedent
from typing import Any

from alenv.config.file_tracking import import_tracked_module
from alenv.errors import AlenvError


def add_working_directory_to_path() -> None:
    """Add the working directory to `sys.path`, which `python` does but a console script omits."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))


def import_target(target: str) -> Callable[..., Any]:
    """Import a class or function by its dotted path.

    An exception raised by the module's own code propagates, so that the user sees its traceback.

    Args:
        target: A path of the form `module.Class`. The module may be in the working directory.

    Returns:
        The class or function.

    Raises:
        AlenvError: If `target` is malformed, or its module or attribute does not exist.
    """
    module_name, _, attribute = target.rpartition(".")
    if not module_name or attribute == "py" or not all(map(str.isidentifier, target.split("."))):
        raise AlenvError(
            f"Invalid target {target!r}; expected module.Class, as in my_agent.MyAgent."
        )
    add_working_directory_to_path()
    try:
        module = import_tracked_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise AlenvError(
            f"Cannot import {target}: the module {module_name} is neither installed nor in the "
            "working directory."
        ) from error
    if not callable(getattr(module, attribute, None)):
        raise AlenvError(f"{module.__file__} has no class or function named {attribute}.")
    return getattr(module, attribute)


@lru_cache(maxsize=256)
def get_literal_defaults(target: Callable[..., Any]) -> dict[str, Any]:
    """Return the default arguments that are JSON-serializable literals in the source code.

    The defaults are stored in records, which are published. A computed default is omitted because
    it may be a secret, such as `os.environ["KEY"]`.

    Args:
        target: A function, class or dataclass.

    Returns:
        The default of each such parameter; empty if the source code is unavailable.
    """
    parameters, defaults = inspect.signature(target).parameters, {}
    for name, expression in _iter_default_expressions(target):
        with suppress(KeyError, TypeError, ValueError):
            literal = ast.literal_eval(expression)
            json.dumps(literal, allow_nan=False)
            if parameters[name].default == literal:
                defaults[name] = parameters[name].default
    return defaults


def _iter_default_expressions(target: Any) -> Iterator[tuple[str, ast.expr]]:
    has_explicit_init = inspect.isclass(target) and not is_dataclass(target)
    try:
        source = inspect.getsource(target.__init__ if has_explicit_init else target)
        definition = ast.parse(dedent(source)).body[0]
    except (OSError, SyntaxError, TypeError):  # compiled code, or defined interactively
        return
    if isinstance(definition, ast.FunctionDef):
        signature = definition.args
        names = [argument.arg for argument in (*signature.args, *signature.kwonlyargs)]
        expressions = [*signature.defaults, *signature.kw_defaults]
        for name, expression in zip(names[-len(expressions) :], expressions):
            if expression:
                yield name, expression
    elif isinstance(definition, ast.ClassDef):
        for statement in definition.body:
            if isinstance(statement, ast.AnnAssign) and statement.value:
                yield ast.unparse(statement.target), statement.value
