"""Exceptions for invalid input, which the command line prints without a traceback."""

import importlib
import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from traceback import TracebackException
from types import ModuleType
from typing import Any


class AlenvError(ValueError):
    """Invalid input. The message names the parameter, its value and what was expected."""


class Unfit(AlenvError):
    """The agent or learner is incompatible with the task. A sweep skips that combination."""


class NotPreparedError(AlenvError):
    """A required task, data set or model is not available on this machine."""


def format_error(error: BaseException) -> str:
    """Format an exception for the terminal.

    Args:
        error: Any exception.

    Returns:
        The message of an `AlenvError`. For any other exception, its traceback without the leading
        stack frames of alenv and importlib, unless there are no other frames.
    """
    if isinstance(error, AlenvError):
        return str(error)
    report = TracebackException.from_exception(error)
    internal_prefixes = (
        str(Path(__file__).parent) + os.sep,
        "<frozen",
        str(Path(importlib.__file__).parent),
    )
    while report.stack and report.stack[0].filename.startswith(internal_prefixes):
        del report.stack[0]
    if not report.stack and not isinstance(error, SyntaxError):
        report = TracebackException.from_exception(error)
    return "".join(report.format()).rstrip()


def validate_integer(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> int:
    """Return `value` as an `int` after checking its type and range.

    Args:
        name: The parameter's name, for the error message.
        value: The value to check. A `bool` is not accepted.
        minimum: The inclusive lower bound.
        maximum: The inclusive upper bound, if there is one.

    Raises:
        AlenvError: If `value` is not an integer within the bounds.
    """
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or value < minimum or (maximum is not None and value > maximum):
        bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum:,}"
        raise AlenvError(f"{name} must be an integer {bounds}, not {value!r}.")
    return int(value)


def validate_choice(name: str, value: Any, options: Iterable[Any]) -> Any:
    """Return `value` after checking that it is one of `options`.

    Args:
        name: The parameter's name, for the error message.
        value: The value to check. It need not be hashable.
        options: The accepted values.

    Raises:
        AlenvError: If `value` is not in `options`.
    """
    options = list(options)
    if value not in options:
        raise AlenvError(f"{name} must be one of {', '.join(map(str, options))}; not {value!r}.")
    return value


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency.

    Args:
        module: The module's import name.
        extra: The alenv extra that installs it.

    Raises:
        AlenvError: If the module is not installed. The message has the install command.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise AlenvError(
            f"{error.name} is not installed. In alenv's checkout, run: pip install -e '.[{extra}]'"
        ) from error
