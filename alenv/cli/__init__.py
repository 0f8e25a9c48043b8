"""The `alenv` command. Each subcommand imports its implementation only when it runs."""

import logging
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper

from alenv.cli import check, leaderboard, listing, prepare, report, run, suggest
from alenv.errors import format_error
from alenv.utils.text import escape_text


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand.

    Args:
        argv: The arguments after the program name. Defaults to `sys.argv[1:]`.

    Returns:
        The exit status: 0 on success, 130 after an interrupt, and 1 after any other error.
    """
    if isinstance(sys.stdout, TextIOWrapper):  # escape characters that the terminal cannot encode
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    argv = list(sys.argv[1:] if argv is None else argv)
    if argv[:1] == ["-sc"]:  # Hydra's shell completion omits the subcommand
        argv.insert(0, "run")
    arguments, overrides = parser.parse_known_args(argv)
    if overrides and arguments.command not in ("run", "suggest"):
        parser.error(f"unrecognized arguments: {' '.join(overrides)}")
    arguments.others = overrides
    try:
        with _log_warnings_to_stderr():
            return arguments.handler(arguments) or 0
    except KeyboardInterrupt:
        print("alenv: interrupted. Completed work is saved.", file=sys.stderr)
        return 130
    except Exception as error:
        message = error if isinstance(error, OSError) else format_error(error)
        print(_escape_lines(f"alenv: {message}"), file=sys.stderr)
        return 1


def build_parser() -> ArgumentParser:
    """Build the parser of every subcommand."""
    parser = ArgumentParser(
        "alenv", description="What should I look at next? Run, compare and publish agents."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in (listing, run, report, prepare, check, leaderboard, suggest):
        module.add_commands(commands)
    return parser


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _escape_lines(super().format(record))


def _escape_lines(text: str) -> str:
    """Escape the control characters, except line breaks, that users' names bring into `text`."""
    return "\n".join(map(escape_text, text.split("\n")))


@contextmanager
def _log_warnings_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("alenv"), logging.StreamHandler(sys.stderr)
    handler.setLevel(logging.WARNING)
    handler.setFormatter(_EscapingFormatter())
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
