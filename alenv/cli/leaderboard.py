"""The `alenv submit`, `alenv verify` and `alenv board` commands."""

from argparse import Namespace
from collections import Counter
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from alenv.cli.arguments import add_command, parse_count, parse_path
from alenv.config.registry import read_yaml
from alenv.errors import AlenvError, validate_choice
from alenv.utils.files import read_text, write_atomically

if TYPE_CHECKING:
    from alenv.leaderboard.verify import VerificationResult


def add_commands(commands: Any) -> None:
    """Register `submit`, `verify` and `board` with the subparsers object `commands`."""
    parser = add_command(commands, "submit", run_submit, "copy a finished suite to a leaderboard")
    parser.add_argument(
        "results",
        nargs="?",
        type=parse_path,
        default="results",
        help="directory of records (default: results)",
    )
    parser.add_argument(
        "--to", type=parse_path, default="leaderboard", help="leaderboard (default: leaderboard)"
    )
    parser.add_argument("--agent", help="the agent's label, if the directory contains several")
    parser.add_argument("--suite", help="default: every suite that the agent has completed")
    parser.add_argument("--name", help="the submitter's name")
    parser.add_argument("--code", help="the URL of the agent's source code")
    parser.add_argument("--description", help="what the agent does")
    parser.add_argument("--trained-on", help="the training data of any learned weights")
    parser.add_argument(
        "--details", type=parse_path, help="YAML file with name, code, description and trained_on"
    )
    parser.add_argument("--replace", action="store_true", help="overwrite this agent's entry")

    epilog = "exit status: 0 all checks passed, 1 a check failed, 2 a check could not be run"
    parser = add_command(commands, "verify", run_verify, "replay records", epilog)
    parser.add_argument(
        "directory",
        nargs="?",
        type=parse_path,
        default="leaderboard",
        help="directory of records (default: leaderboard)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--sample", type=parse_count, metavar="N", help="replay only N random seeds of each record"
    )
    mode.add_argument(
        "--rerun",
        action="store_true",
        help="for maintainers: import and run each entry's agent; review its code first",
    )

    parser = add_command(commands, "board", run_board, "write the leaderboard's table and site")
    parser.add_argument(
        "directory",
        nargs="?",
        type=parse_path,
        default="leaderboard",
        help="leaderboard (default: leaderboard)",
    )
    parser.add_argument(
        "--out", type=parse_path, default="site", help="output directory (default: site)"
    )
    parser.add_argument("--repository", metavar="URL", help="base URL of the site's source links")
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if README.md is out of date"
    )


def run_submit(arguments: Namespace) -> None:
    """Install the agent's entries, and print them and any incomplete suites."""
    from alenv.leaderboard.entry import EntryDetails, resolve_board_directory
    from alenv.leaderboard.submit import submit_agent

    keys = [field.name for field in fields(EntryDetails)]
    file_values = read_yaml(arguments.details) if arguments.details else {}
    for key in file_values:
        validate_choice(f"Each key of {arguments.details}", key, keys)
    result = submit_agent(
        arguments.results,
        resolve_board_directory(arguments.to),
        EntryDetails(**{key: vars(arguments)[key] or file_values.get(key) or "" for key in keys}),
        arguments.agent,
        arguments.suite,
        arguments.replace,
    )
    for entry in result.entries:
        print(f"Submitted {result.agent_label} to {entry.directory}.")
    for suite_name, errors in result.incomplete_suites.items():
        print(f"{suite_name} is not complete: {'; '.join(errors)}.")


def run_verify(arguments: Namespace) -> int:
    """Print each verification result and the totals.

    Returns:
        The exit status: 1 if a check failed, otherwise 2 if one could not be run, otherwise 0.
    """
    from alenv.leaderboard.rerun import verify_by_rerun
    from alenv.leaderboard.verify import VerificationStatus, verify_records

    status_texts = {
        VerificationStatus.OK: "ok",
        VerificationStatus.FAILED: "FAILED",
        VerificationStatus.NOT_CHECKED: "not checked",
    }
    if arguments.rerun:
        results = verify_by_rerun(arguments.directory)
    else:
        results = verify_records(arguments.directory, arguments.sample)
    counts: Counter[VerificationStatus] = Counter()
    for result in results:
        counts[result.status] += 1
        print(f"{status_texts[result.status]:<12}{_format_result(result)}")
    totals = (
        f"{counts[status]} {text.lower()}"
        for status, text in status_texts.items()
        if counts[status]
    )
    print(", ".join(totals))
    if counts[VerificationStatus.FAILED]:
        return 1
    return 2 if counts[VerificationStatus.NOT_CHECKED] else 0


def run_board(arguments: Namespace) -> None:
    """Write the leaderboard's README.md and site or, with `--check`, only compare README.md."""
    from alenv.leaderboard.entry import resolve_board_directory
    from alenv.leaderboard.links import is_http_url
    from alenv.leaderboard.publish import README_MARKER, render_readme, write_site
    from alenv.leaderboard.ranking import rank_suites

    repository_url = arguments.repository
    if repository_url:
        if not is_http_url(repository_url):
            raise AlenvError(f"--repository must be an HTTP(S) URL, got {repository_url!r}.")
        repository_url = repository_url.rstrip("/").removesuffix(".git")
    board_directory = resolve_board_directory(arguments.directory)
    rankings, readme_path = rank_suites(board_directory), board_directory / "README.md"
    readme = render_readme(rankings)
    if arguments.check:
        if not readme_path.exists() or read_text(readme_path) != readme:
            raise AlenvError(f"{readme_path} is out of date. Run: alenv board")
        print(f"{readme_path} is up to date.")
        return
    if readme_path.exists() and README_MARKER not in read_text(readme_path):
        raise AlenvError(f"{readme_path} was not written by `alenv board`. Move or rename it.")
    write_site(rankings, arguments.out, repository_url)
    write_atomically(readme_path, readme)
    print(f"Wrote {readme_path} and {arguments.out / 'index.html'}.")


def _format_result(result: "VerificationResult") -> str:
    if result.error_message:
        return f"{result.path}: {result.error_message}"
    if result.replaced_run_count:
        return (
            f"{result.path}: reproduced; {result.replaced_run_count} of {result.rerun_count} runs "
            "chose different actions on this machine and were replaced"
        )
    return f"{result.path}: reproduced" if result.rerun_count else str(result.path)
