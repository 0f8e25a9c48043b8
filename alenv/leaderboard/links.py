"""Page names and source links of the site, and the commands that reproduce an entry."""

import json
import re
import shlex
from typing import Any

from alenv.leaderboard.entry import Entry
from alenv.leaderboard.ranking import SuiteRanking
from alenv.records.record import BASELINE_AGENT
from alenv.utils.files import make_slug


def get_entry_page_name(entry: Entry) -> str:
    """Return the file name of an entry's page."""
    return f"entry-{make_slug(entry.suite_name)}-{make_slug(entry.directory.name)}.html"


def get_suite_page_name(suite_name: str) -> str:
    """Return the file name of a suite's page."""
    return f"suite-{make_slug(suite_name)}.html"


def is_http_url(text: str) -> bool:
    """Return whether `text` starts with an HTTP or HTTPS scheme."""
    return text.startswith(("https://", "http://"))


def resolve_code_url(code: str, repository_url: str | None) -> str | None:
    """Return the link target for `EntryDetails.code`.

    Args:
        code: An HTTP URL, a path relative to the repository root, or any other text.
        repository_url: The URL that relative paths are resolved against.

    Returns:
        The URL, or None if `code` must be displayed as plain text.
    """
    if is_http_url(code):
        return code
    is_relative_path = re.fullmatch(r"\w[\w-]*(/\w[\w.-]*)+", code)
    return f"{repository_url}/blob/HEAD/{code}" if repository_url and is_relative_path else None


def format_run_command(entry: Entry) -> str:
    """Return the shell command that recomputes an entry's records."""
    agent, seed_count = entry.first_record.agent, len(entry.first_record.runs)
    arguments = ["alenv", "run", "-m", f"suite={entry.suite_name}", f"agent={agent.name}"]
    arguments += [f"agent.{key}={_format_override(value)}" for key, value in agent.changes.items()]
    if seed_count != entry.suite.seeds:
        arguments.append(f"seeds={seed_count}")
    return shlex.join(arguments)


def format_development_command(ranking: SuiteRanking) -> str:
    """Return the shell command that runs a new agent without the suite's seeds and test part."""
    arguments = ["alenv", "run", "-m", f"suite={ranking.name}", "first_seed=1000"]
    if ranking.has_test_part:
        arguments.append("part=development")
    return shlex.join([*arguments, f"agent={BASELINE_AGENT},my_agent.MyAgent"])


def format_report_command(ranking: SuiteRanking, use_stored_runs: bool) -> str:
    """Return the shell command that prints the numbers on the pages of a suite's entries.

    The command reads exactly the valid entries, because p-values are corrected for all of them.

    Args:
        ranking: The suite's ranking.
        use_stored_runs: If false, new runs in `results` take precedence over the entries.

    Returns:
        An `alenv report` command to run in the repository root.
    """
    suite_directory = f"leaderboard/entries/{ranking.name}"
    directories = [suite_directory]
    if ranking.invalid_entries:
        directories = [
            f"{suite_directory}/{entry.directory.name}" for entry in ranking.valid_entries
        ]
    if not use_stored_runs:
        directories.insert(0, "results")
    return shlex.join(["alenv", "report", *directories, "--suite", ranking.name])


def _format_override(value: Any) -> str:
    """Format `value` in Hydra's override grammar: JSON with unquoted dictionary keys."""
    if isinstance(value, dict):
        items = (f"{key}:{_format_override(item)}" for key, item in value.items())
        return "{" + ",".join(items) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_format_override, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
