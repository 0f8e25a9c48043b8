"""Subcommand registration, and the argument types that subcommands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path
from typing import Any


def add_command(
    commands: Any,
    name: str,
    handler: Callable[[Namespace], int | None],
    summary: str,
    epilog: str = "",
) -> ArgumentParser:
    """Add a subcommand.

    Args:
        commands: The result of `ArgumentParser.add_subparsers`.
        name: The subcommand's name.
        handler: Runs the subcommand, and returns its exit status or None for success.
        summary: One line of help, in lower case and without a full stop.
        epilog: Text shown verbatim after the options.

    Returns:
        The subcommand's parser.
    """
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=epilog,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(handler=handler)
    return parser


def parse_path(text: str) -> Path:
    """Parse a path, expanding a leading `~`."""
    return Path(text).expanduser()


def parse_count(text: str) -> int:
    """Parse a positive integer."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected an integer of at least 1, not {text!r}")
    return int(text)


def parse_range(text: str) -> range:
    """Parse an inclusive range such as `0-49`."""
    if not (match := re.fullmatch(r"(\d+)-(\d+)", text)):
        raise ArgumentTypeError(f"expected a range such as 0-49, not {text!r}")
    return range(int(match[1]), int(match[2]) + 1)


def parse_grid(text: str) -> tuple[int, int]:
    """Parse rows and columns such as `4x4`."""
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise ArgumentTypeError(f"expected ROWSxCOLUMNS such as 4x4, not {text!r}")
    return int(match[1]), int(match[2])


def parse_channel(text: str) -> tuple[str, str]:
    """Parse a channel's name and location, such as `thermal=DIRECTORY`."""
    if not (match := re.fullmatch(r"(\w+)=(.+)", text)):
        raise ArgumentTypeError(f"expected NAME=DIRECTORY, not {text!r}")
    return match[1], match[2]
