"""Storage of leaderboard entries.

The submitter provides `entries/<suite>/<agent>/`, which contains `entry.json` and one record for
each task. A maintainer's rerun writes the verification record `reproduced/<suite>/<agent>.json`,
which contains a hash of those files and is invalidated by any change to them.
"""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from alenv.config.registry import list_config_sources
from alenv.errors import AlenvError
from alenv.records.record import Record, read_record
from alenv.records.store import ENTRY_FILE_NAME, RECORD_SUFFIX, find_record_paths
from alenv.records.suites import Suite
from alenv.utils.files import hash_json, make_slug, read_versioned_json, write_json

_FORMAT_VERSION = 1
_MAX_FIELD_LENGTH = 2000


@dataclass(frozen=True)
class EntryDetails:
    """The submitter's metadata. The attribute names are the keys of `entry.json`.

    Attributes:
        name: The submitter's name.
        code: The URL or repository path of the agent's source code.
        description: What the agent does.
        trained_on: The training data of any learned weights.

    Raises:
        AlenvError: If a value is not a string of at most 2,000 characters, or if a value other
            than `trained_on` is blank.
    """

    name: str
    code: str
    description: str
    trained_on: str = ""

    def __post_init__(self) -> None:
        for key, value in asdict(self).items():
            if not isinstance(value, str):
                raise AlenvError(f"{key} must be a string, got {value!r:.80}. Quote it in YAML.")
            if len(value) > _MAX_FIELD_LENGTH:
                raise AlenvError(
                    f"{key} must have at most {_MAX_FIELD_LENGTH} characters, got {len(value)}."
                )
        required = {"--name": self.name, "--code": self.code, "--description": self.description}
        if missing := [option for option, value in required.items() if not value.strip()]:
            raise AlenvError(
                f"{', '.join(missing)} must not be empty. Pass each as an option or in --details."
            )


@dataclass(frozen=True)
class Entry:
    """One agent's submission to one suite.

    File contents are cached on first access. Create a new instance to read later changes.

    Attributes:
        directory: `<board>/entries/<suite>/<agent>`, which need not exist.
    """

    directory: Path

    @classmethod
    def from_label(cls, board_directory: Path, suite_name: str, agent_label: str) -> "Entry":
        """Return the entry of an agent in a suite, whether or not it has been installed."""
        return cls(board_directory / "entries" / suite_name / make_slug(agent_label))

    @property
    def suite_name(self) -> str:
        """The name of the parent directory, which is not necessarily a known suite."""
        return self.directory.parent.name

    @cached_property
    def suite(self) -> Suite:
        """The suite named `suite_name`."""
        return Suite.from_name(self.suite_name)

    @cached_property
    def details(self) -> EntryDetails:
        """The contents of `entry.json`."""
        path = self.directory / ENTRY_FILE_NAME
        if not path.is_file():
            raise AlenvError(f"{path} does not exist.")
        values = read_versioned_json(path, _FORMAT_VERSION)
        try:
            return EntryDetails(**values)
        except TypeError as error:
            expected_keys = [field.name for field in fields(EntryDetails)]
            raise AlenvError(
                f"{path} must have the keys {expected_keys}, got {list(values)}."
            ) from error

    @cached_property
    def records(self) -> dict[Path, Record]:
        """The entry's records, by path."""
        return {path: read_record(path) for path in find_record_paths(self.directory)}

    @cached_property
    def first_record(self) -> Record:
        """The first record, whose agent and access level all records of a valid entry share."""
        return next(iter(self.records.values()))

    @cached_property
    def label(self) -> str:
        """The agent's label."""
        return self.first_record.agent.label

    @cached_property
    def validation_errors(self) -> list[str]:
        """The reasons why the entry cannot be ranked. Empty if it is readable and complete."""
        try:
            _ = self.details
            records = list(self.records.values())
            if self.suite_name not in list_config_sources("suite"):
                return [f"the suite {self.suite_name} does not exist"]
            suite_records, errors = self.suite.select_records(records)
        except AlenvError as error:
            return [str(error).replace(f"{self.directory}/", "")]
        extra_run_count = _count_runs(records) - _count_runs(suite_records)
        if not errors and extra_run_count > 0:
            errors.append(f"it contains {extra_run_count} runs that are not part of the suite")
        # Without this check, an entry could impersonate another agent.
        if self.directory.name != (expected_name := make_slug(self.label)):
            errors.append(
                f"the directory of agent {self.label} must be named {expected_name}, "
                f"not {self.directory.name}"
            )
        metric_name = self.suite.metric
        if metric_name and any(metric_name not in record.metric_names for record in suite_records):
            errors.append(f"its records do not contain the suite's metric {metric_name}")
        return errors

    @cached_property
    def is_reproduced(self) -> bool:
        """Whether a verification record exists and matches the entry's current files."""
        path = self._verification_path
        if not path.exists():
            return False
        return read_versioned_json(path, _FORMAT_VERSION).get("entry") == self._hash_files()

    def write_details(self, details: EntryDetails) -> None:
        """Write `entry.json`."""
        write_json(self.directory / ENTRY_FILE_NAME, {"format": _FORMAT_VERSION, **asdict(details)})

    def install_records(
        self,
        details: EntryDetails,
        records: Sequence[Record],
        verification_record: dict[str, Any] | None = None,
    ) -> None:
        """Write or replace the entry. If any write fails, the previous files are restored.

        Args:
            details: The contents of `entry.json`.
            records: One record for each task. They replace all existing records.
            verification_record: The result of `rerun.build_verification_record`. If it is passed,
                the entry is marked as reproduced.
        """
        with ExitStack() as stack:
            staging_directory = _create_staging_directory(self.directory, stack)
            staged = Entry(staging_directory / "new")
            moves = [(staged.directory, self.directory)]
            if self.directory.exists():
                ignore_records = shutil.ignore_patterns(f"*{RECORD_SUFFIX}")
                shutil.copytree(self.directory, staged.directory, ignore=ignore_records)
                moves.insert(0, (self.directory, staging_directory / "old"))
            staged.write_details(details)
            for record in records:
                record.write_json(
                    staged.directory / f"{make_slug(record.task.name)}{RECORD_SUFFIX}"
                )
            if verification_record:
                path = _create_staging_directory(self._verification_path, stack) / "verification"
                header = {"format": _FORMAT_VERSION, "entry": staged._hash_files()}
                write_json(path, header | verification_record)
                moves.append((path, self._verification_path))
            with ExitStack() as rollback:
                for source, target in moves:
                    source.replace(target)
                    rollback.callback(target.replace, source)
                rollback.pop_all()

    def delete_verification_record(self) -> None:
        """Mark the entry as not reproduced."""
        self._verification_path.unlink(missing_ok=True)

    @property
    def _verification_path(self) -> Path:
        board_directory = self.directory.parents[2]
        return board_directory / "reproduced" / self.suite_name / f"{self.directory.name}.json"

    def _hash_files(self) -> str:
        paths = sorted(self.directory.rglob("[!.]*.json"))
        return hash_json([path.read_text(encoding="utf-8") for path in paths])


def resolve_board_directory(directory: Path) -> Path:
    """Return the `leaderboard` subdirectory of a checkout, or any other `directory` unchanged.

    Raises:
        AlenvError: If both `directory` and that subdirectory contain `entries`.
    """
    nested_directory = directory / "leaderboard"
    if not (nested_directory / "entries").is_dir():
        return directory
    if (directory / "entries").is_dir():
        raise AlenvError(
            f"The leaderboard {directory} contains a nested leaderboard. Remove {nested_directory}."
        )
    return nested_directory


def list_entries(board_directory: Path) -> list[Entry]:
    """Return all entries of a leaderboard, valid or not, sorted by directory."""
    paths = sorted(board_directory.glob("entries/[!.]*/[!.]*"))
    return [Entry(path) for path in paths if path.is_dir()]


def find_entries(directory: Path) -> list[Entry]:
    """Return the entries under `directory`: a leaderboard, one of its suites, or one entry."""
    directory = resolve_board_directory(directory).resolve()
    return [
        entry
        for board_directory in (directory, *directory.parents[:3])
        for entry in list_entries(board_directory)
        if entry.directory.is_relative_to(directory)
    ]


def _count_runs(records: Sequence[Record]) -> int:
    return sum(len(record.runs) for record in records)


def _create_staging_directory(target: Path, stack: ExitStack) -> Path:
    """Create a hidden temporary sibling of `target`, so that a rename to `target` is atomic."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(stack.enter_context(TemporaryDirectory(prefix=".", dir=target.parent)))
