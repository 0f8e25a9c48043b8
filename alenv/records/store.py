"""Directories of records: file names, outdated records, filters, and the results table."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from alenv.errors import AlenvError, validate_choice
from alenv.media.files import is_hidden_path
from alenv.records.record import Record, read_record
from alenv.utils.files import hash_json, make_slug

RECORD_SUFFIX = ".record.json"
ENTRY_FILE_NAME = "entry.json"  # marks a directory of records as a leaderboard entry


class DirectoryRecords(NamedTuple):
    """The records of one directory, each list in order of writing.

    Attributes:
        current: The records that no later record supersedes.
        outdated: The other records.
    """

    current: list[Record]
    outdated: list[Record]


class MergedRecords(NamedTuple):
    """The records of several directories.

    Attributes:
        records: The included records.
        excluded_count: The number of outdated records that were excluded.
    """

    records: list[Record]
    excluded_count: int


def get_record_path(directory: Path, record: Record) -> Path:
    """Return the path of `record` in a results directory.

    Args:
        directory: The results directory.
        record: A record; its runs do not affect the path.

    Returns:
        `directory/TASK/AGENT.SERIES.VERSION.record.json`. SERIES hashes the agent's parameters,
        the learner and the settings. VERSION hashes the data, the prompt and the source files.
    """
    series_hash = hash_json([record.agent.label, record.conditions])[:6]
    versions = [component.version for component in (record.task, record.learner, record.agent)]
    version_hash = hash_json([versions, record.words, sorted(record.files.values())])[:10]
    file_name = f"{make_slug(record.agent.name)}.{series_hash}.{version_hash}{RECORD_SUFFIX}"
    return directory / make_slug(record.task.label) / file_name


def find_record_paths(directory: Path) -> list[Path]:
    """List the record files under `directory`, recursively and in sorted order.

    Args:
        directory: A directory, or a single record file.

    Raises:
        AlenvError: If there is no record.
    """
    matches = [directory] if directory.is_file() else sorted(directory.rglob(f"*{RECORD_SUFFIX}"))
    paths = [path for path in matches if not is_hidden_path(path.relative_to(directory).parts)]
    if not paths:
        raise AlenvError(f"{directory} contains no records. Create them with `alenv run`.")
    return paths


def read_record_directory(directory: Path) -> DirectoryRecords:
    """Read all records under `directory`, and separate the current ones from the outdated ones.

    A record is outdated by a later one with the same task, conditions and agent, or by one that
    was written after a change to the task's data or to a user's agent. Such a change does not
    outdate a leaderboard entry, which is valid as long as it replays.

    Args:
        directory: A directory, or a single record file.

    Raises:
        AlenvError: If there is no record, or a record is invalid.
    """
    records = {path: read_record(path) for path in find_record_paths(directory)}
    paths = sorted(records, key=lambda path: records[path].written)
    versions = {path: _get_dependency_versions(records[path]) for path in paths}
    latest_versions = {key: value for path in paths for key, value in versions[path].items()}
    entry_paths = {path for path in paths if path.with_name(ENTRY_FILE_NAME).exists()}
    path_by_series = {
        _get_series_key(records[path]): path
        for path in paths
        if versions[path].items() <= latest_versions.items() or path in entry_paths
    }
    current_paths = set(path_by_series.values())
    for path in entry_paths - current_paths:  # suites that share a task can share its runs
        if _join_runs(records[path_by_series[_get_series_key(records[path])]], records[path]):
            current_paths.add(path)
    return DirectoryRecords(
        current=[records[path] for path in paths if path in current_paths],
        outdated=[records[path] for path in paths if path not in current_paths],
    )


def merge_records(
    directories: Sequence[DirectoryRecords], include_outdated: bool = False
) -> MergedRecords:
    """Merge the current records of several directories.

    Records of one agent on the same data are joined if they are copies, or the same code on other
    seeds. Otherwise the first takes precedence, and the others count as outdated.

    Args:
        directories: The records of each directory, in descending precedence.
        include_outdated: Whether to exclude nothing. The agent of each outdated record is then
            named `NAME@TIMESTAMP`.
    """
    current: dict[Any, Record] = {}
    outdated = [record for directory in directories for record in directory.outdated]
    for record in (record for directory in directories for record in directory.current):
        key = _get_series_key(record), record.task.version
        if joined_record := _join_runs(current[key], record) if key in current else record:
            current[key] = joined_record
        else:
            outdated.append(record)
    if not include_outdated:
        return MergedRecords(list(current.values()), len(outdated))
    return MergedRecords([*current.values(), *map(_append_timestamp, outdated)], 0)


def format_outdated_warning(excluded_count: int) -> str:
    """Return the warning that `excluded_count` outdated records were excluded."""
    return (
        f"Excluded {excluded_count} outdated records. To include them, use "
        "`alenv report --outdated` or `load_results(outdated=True)`."
    )


def filter_records(
    records: list[Record], tasks: Sequence[str], agents: Sequence[str]
) -> list[Record]:
    """Select records by task and agent.

    Args:
        records: The records to filter.
        tasks: Task names or labels. Empty selects all.
        agents: Agent names or labels. Empty selects all.

    Raises:
        AlenvError: If a name matches no record.
    """
    return _filter_by_component(_filter_by_component(records, "task", tasks), "agent", agents)


def group_by_task(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Group records that have the same task, data and conditions.

    Args:
        records: Records of any tasks.

    Returns:
        The groups in sorted order. The key is the task's label, followed by the conditions and a
        prefix of the fingerprint where they are needed to make it unique.
    """
    groups = defaultdict(list)
    for record in records:
        groups[record.task.label, record.conditions, record.task.version].append(record)
    prefix_counts = Counter(key[:length] for key in groups for length in (1, 2))

    def format_title(task_label: str, conditions: str, fingerprint: str) -> str:
        if prefix_counts[task_label, conditions] > 1:
            return f"{task_label} [{conditions}, data {fingerprint[:6]}]"
        return f"{task_label} [{conditions}]" if prefix_counts[(task_label,)] > 1 else task_label

    return {format_title(*key): groups[key] for key in sorted(groups)}


def load_results(
    directory: str | Path = "results", *other_directories: str | Path, outdated: bool = False
) -> Any:
    """Load the stored curves as a table. A `UserWarning` reports excluded outdated records.

    Args:
        directory: A results directory, a leaderboard, or a single record file.
        *other_directories: Further directories, of lower precedence.
        outdated: Whether to include outdated records.

    Returns:
        A `pandas.DataFrame` with one row for each task, agent, seed and step. The columns are
        `task`, `agent`, `access`, `seed`, `step`, `score` and the other metrics, such as `ap`;
        then `learner` and the settings, such as `budget` and `batch`; then each parameter that
        was changed for any agent, such as `agent.k`.

    Raises:
        AlenvError: If a directory has no record, or a record is invalid.
    """
    import pandas as pd

    paths = [Path(path).expanduser() for path in (directory, *other_directories)]
    records, excluded_count = merge_records(list(map(read_record_directory, paths)), outdated)
    if excluded_count:
        warnings.warn(format_outdated_warning(excluded_count), stacklevel=2)
    parameter_names = sorted({key for record in records for key in record.agent.changes})
    tables = (
        pd.DataFrame(_build_columns(title, record, parameter_names))
        for title, group in group_by_task(records).items()
        for record in group
    )
    return pd.concat(tables, ignore_index=True).infer_objects()


def _build_columns(title: str, record: Record, parameter_names: Sequence[str]) -> dict[str, Any]:
    budget = record.settings.budget
    ranking_metric, *other_metrics = record.metric_names
    row_count = len(record.runs) * budget
    return {
        "task": title,
        "agent": record.agent.label,
        "access": record.access,
        "seed": np.repeat(record.seeds, budget),
        "step": np.arange(row_count) % budget + 1,
        "score": record.compute_seed_curves(ranking_metric).ravel(),
        **{metric: record.compute_seed_curves(metric).ravel() for metric in other_metrics},
        "learner": record.learner.label,
        **asdict(record.settings),
        **{f"agent.{key}": [record.parameters.get(key)] * row_count for key in parameter_names},
    }


def _filter_by_component(
    records: list[Record], field_name: str, requested_names: Sequence[str]
) -> list[Record]:
    if not requested_names:
        return records
    components = [getattr(record, field_name) for record in records]
    name_sets = [{component.name, component.label} for component in components]
    for name in requested_names:
        validate_choice(f"Each of --{field_name}s", name, sorted(set().union(*name_sets)))
    return [record for record, names in zip(records, name_sets) if names & set(requested_names)]


def _join_runs(record: Record, other: Record) -> Record | None:
    """Return `record` with the other seeds of `other`, or None if their code or a run differs."""
    if _get_code_versions(record) != _get_code_versions(other):
        return None
    runs = {run.seed: run for run in record.runs}
    if not all(runs.setdefault(run.seed, run).is_equivalent_to(run) for run in other.runs):
        return None
    return replace(record, runs=tuple(runs[seed] for seed in sorted(runs)))


def _get_code_versions(record: Record) -> tuple[Any, ...]:
    """Return what must be equal for two records of one series to come from the same code."""
    return record.agent.version, record.from_format_1, _get_dependency_versions(record)


def _append_timestamp(record: Record) -> Record:
    agent = replace(record.agent, name=f"{record.agent.name}@{record.written}")
    return replace(record, agent=agent)


def _get_series_key(record: Record) -> tuple[str, str, str]:
    """Return the key that all versions of one experiment share."""
    return record.task.label, record.conditions, record.agent.label


def _get_dependency_versions(record: Record) -> dict[tuple[str, ...], Any]:
    """Return the task fingerprint, learner version, prompt and file hashes stored in `record`.

    alenv's own modules are excluded, so that an upgrade outdates no record.
    """
    task, learner, agent = record.task, record.learner, record.agent
    versions: dict[tuple[str, ...], Any] = {
        ("task", task.label): task.version,
        ("learner", task.label, learner.label): learner.version,
    }
    if record.words:
        versions["words", task.label] = record.words
    for name, file_hash in record.files.items():
        if not name.startswith("alenv."):
            versions["file", agent.name, name] = file_hash
    return versions
