"""Tests of .github/guard.py on merge commits in a temporary git repository."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

GUARD_PATH = Path(__file__).parents[1] / ".github" / "guard.py"
SUITE_DIRECTORY = "leaderboard/entries/tiny"
ENTRY_PATH_FORMAT = "leaderboard/entries/SUITE/AGENT"
pytestmark = [
    pytest.mark.skipif(not shutil.which("git"), reason="git is not installed"),
    pytest.mark.usefixtures("working_directory"),
]


def run_git(*arguments):
    settings = ["user.name=Test", "user.email=test@example.org", "commit.gpgsign=false"]
    options = [argument for setting in settings for argument in ("-c", setting)]
    subprocess.run(["git", *options, *arguments], check=True, capture_output=True)


def create_commit(files):
    """Commit `files`, a mapping from path to text. None deletes a file; a Path makes a symlink."""
    for name, content in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        elif content is not None:
            path.write_text(content)
    run_git("add", "-A")
    run_git("commit", "-m", "Change")


def make_entry_files(agent, code="https://github.com/author/agent", directory=SUITE_DIRECTORY):
    return {
        f"{directory}/{agent}/entry.json": json.dumps({"code": code}),
        f"{directory}/{agent}/task.record.json": "{}",
    }


def merge_pull_request(files):
    """Merge a branch that changes `files` into a main branch that advanced after the fork."""
    run_git("init", "-b", "main")
    create_commit(
        {"conf/suite/tiny.yaml": "", "leaderboard/README.md": ""}
        | make_entry_files("manual", "agents/manual.py")
        | make_entry_files("owned")
        | make_entry_files("foreign", "https://github.com/author-two/agent")
    )
    run_git("switch", "-c", "request")
    create_commit(files)
    run_git("switch", "main")
    create_commit({"leaderboard/reproduced/tiny/foreign.json": "{}"})
    run_git("merge", "--no-ff", "--no-edit", "request")


def run_guard(association="NONE"):
    command = [sys.executable, "-I", "-S", GUARD_PATH, "Author", association]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_external_author_can_add_entry_and_modify_owned_entry():
    changes = {f"{SUITE_DIRECTORY}/owned/task.record.json": "[]", "leaderboard/README.md": "new"}
    merge_pull_request(make_entry_files("new") | changes)
    result = run_guard()
    assert result.returncode == 0
    assert result.stdout.split() == [f"{SUITE_DIRECTORY}/new", f"{SUITE_DIRECTORY}/owned"]


@pytest.mark.parametrize(
    ("files", "expected_value"),
    [
        (make_entry_files("nested", directory=f"leaderboard/{SUITE_DIRECTORY}"), ENTRY_PATH_FORMAT),
        ({"leaderboard/reproduced/tiny/new.json": "{}"}, ENTRY_PATH_FORMAT),
        ({"conf/suite/tiny.yaml": "seeds: 1"}, ENTRY_PATH_FORMAT),
        ({f"{SUITE_DIRECTORY}/new/nested/task.record.json": "{}"}, ENTRY_PATH_FORMAT),
        (dict.fromkeys(make_entry_files("manual")), "delete"),
        (make_entry_files("random"), "random, manual"),
        (make_entry_files("foreign"), "github.com/Author"),
        ({f"{SUITE_DIRECTORY}/foreign/other.record.json": "{}"}, "github.com/Author"),
        (
            {f"{SUITE_DIRECTORY}/new/task.record.json": Path("../foreign/task.record.json")},
            "120000",
        ),
        (make_entry_files("new", directory="leaderboard/entries/other"), "conf/suite/other.yaml"),
    ],
)
def test_other_changes_by_external_author_are_rejected(files, expected_value):
    merge_pull_request(make_entry_files("new") | files)
    result = run_guard()
    assert (result.returncode, result.stdout) == (1, "")
    assert next(iter(files)) in result.stderr
    assert expected_value in result.stderr


def test_maintainer_can_change_any_file_and_deleted_entries_are_not_listed():
    verification_record = {"leaderboard/reproduced/tiny/random.json": "{}"}
    deletions = dict.fromkeys(make_entry_files("owned"))
    merge_pull_request(make_entry_files("random") | verification_record | deletions)
    result = run_guard("MEMBER")
    assert (result.returncode, result.stdout.split()) == (0, [f"{SUITE_DIRECTORY}/random"])


def test_non_merge_commit_is_rejected():
    merge_pull_request(make_entry_files("new"))
    run_git("switch", "request")
    result = run_guard()
    assert result.returncode == 1
    assert "fetch-depth" in result.stderr
