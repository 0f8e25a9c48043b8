"""Validate a pull request's changes to the leaderboard, and print the entries to replay.

Run this script in a checkout of the pull request's merge commit. It diffs against the commit's
first parent, which is the main branch at the time of the merge. It requires only Python and git.

An external contributor may add entries, modify their own entries, and modify the generated table.
They own an entry if its `code` URL on the main branch is under their GitHub account.
"""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import dataclass

MAIN_REVISION, MERGE_REVISION = "HEAD^1", "HEAD"
README_PATH = "leaderboard/README.md"
ENTRY_FILE_PATTERN = re.compile(
    r"(?P<entry>leaderboard/entries/(?P<suite>\w[\w.-]*)/(?P<agent>\w[\w-]*))"
    r"/(entry|\w[\w-]*\.record)\.json",
    re.ASCII,
)
REFERENCE_AGENTS = ("random", "manual")  # all other scores are relative to these entries
MAINTAINER_ASSOCIATIONS = ("OWNER", "MEMBER", "COLLABORATOR")
REGULAR_FILE_MODE, DELETED_FILE_MODE = "100644", "000000"


@dataclass(frozen=True)
class FileChange:
    """One changed file.

    Attributes:
        path: The path relative to the repository root.
        mode: The git file mode after the merge.
    """

    path: str
    mode: str


def run_git(*arguments: str) -> str | None:
    """Run git and return its stdout, or None if its exit status is not zero."""
    process = subprocess.run(["git", *arguments], capture_output=True, check=False)
    return None if process.returncode else process.stdout.decode(errors="replace")


def has_path(revision: str, path: str) -> bool:
    """Return whether the file or directory `path` exists in `revision`."""
    return run_git("cat-file", "-e", f"{revision}:{path}") is not None


def list_changes() -> list[FileChange]:
    """Return the files that the merge changes. Exit with status 1 if HEAD is not a merge."""
    diff = run_git("diff", "--raw", "-z", "--no-renames", MAIN_REVISION, MERGE_REVISION)
    if diff is None or run_git("rev-parse", "--verify", "HEAD^2") is None:
        sys.exit("HEAD must be a merge commit with both parents. Check out with fetch-depth: 2.")
    fields = diff.split("\0")
    return [FileChange(path, header.split()[1]) for header, path in zip(fields[::2], fields[1::2])]


def get_validation_error(change: FileChange, author: str) -> str | None:
    """Return why the external contributor `author` may not make `change`, or None if they may."""
    if change.mode == DELETED_FILE_MODE:
        return "only a maintainer may delete files"
    if change.mode != REGULAR_FILE_MODE:
        return f"the file mode is {change.mode}; expected {REGULAR_FILE_MODE}, a regular file"
    if change.path == README_PATH:
        return None
    match = ENTRY_FILE_PATTERN.fullmatch(change.path)
    if not match:
        return (
            "expected entry.json or a record in leaderboard/entries/SUITE/AGENT; "
            "send other changes in a separate pull request"
        )
    suite_path = f"conf/suite/{match['suite']}.yaml"
    if not has_path(MAIN_REVISION, suite_path):
        return f"{suite_path} does not exist on the main branch"
    if match["agent"].lower() in REFERENCE_AGENTS:
        return f"only a maintainer may submit the reference agents {', '.join(REFERENCE_AGENTS)}"
    existing_json = run_git("show", f"{MAIN_REVISION}:{match['entry']}/entry.json")
    if existing_json is not None and not is_owner(author, existing_json):
        return f"the entry's code is not under github.com/{author}, so a maintainer must change it"
    return None


def is_owner(author: str, entry_json: str) -> bool:
    """Return whether the `code` URL in `entry_json` is under the GitHub account `author`."""
    code_url = json.loads(entry_json)["code"]
    return code_url.lower().startswith(f"https://github.com/{author.lower()}/")


def main() -> None:
    """Print the changed entries' directories, or exit with status 1 if a change is not allowed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("author", help="the GitHub account that opened the pull request")
    parser.add_argument("association", help="the pull request's author_association")
    arguments = parser.parse_args()
    changes = list_changes()
    if arguments.association not in MAINTAINER_ASSOCIATIONS:
        errors = [
            f"Rejected {change.path!r}: {error}."
            for change in changes
            if (error := get_validation_error(change, arguments.author))
        ]
        if errors:
            sys.exit("\n".join(errors))
    matches = (ENTRY_FILE_PATTERN.fullmatch(change.path) for change in changes)
    for entry_directory in sorted({match["entry"] for match in matches if match}):
        if has_path(MERGE_REVISION, entry_directory):
            print(entry_directory)


if __name__ == "__main__":
    main()
