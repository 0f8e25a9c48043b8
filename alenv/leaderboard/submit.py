"""Creation of leaderboard entries from the records in a results directory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from alenv.config.registry import list_config_sources
from alenv.config.source_hashing import find_changed_file
from alenv.errors import AlenvError, validate_choice
from alenv.evaluation.replay import replay_record
from alenv.leaderboard.entry import Entry, EntryDetails
from alenv.records.record import Record
from alenv.records.store import read_record_directory
from alenv.records.suites import Suite
from alenv.reporting.comparison import is_built_in_agent
from alenv.utils.parallel import track_progress


@dataclass(frozen=True)
class SubmissionResult:
    """The result of `submit_agent`.

    Attributes:
        agent_label: The label of the submitted agent.
        entries: The installed entries, one for each complete suite.
        incomplete_suites: The validation errors of each suite that was not submitted, by name.
    """

    agent_label: str
    entries: list[Entry]
    incomplete_suites: dict[str, list[str]]


def submit_agent(
    results_directory: Path,
    board_directory: Path,
    details: EntryDetails,
    agent_label: str | None = None,
    suite_name: str | None = None,
    overwrite: bool = False,
) -> SubmissionResult:
    """Replay one agent's records, and install an entry for each suite that they complete.

    Nothing is written until all records have been replayed.

    Args:
        results_directory: The directory that contains the records.
        board_directory: The leaderboard to write to.
        details: The submitter's metadata.
        agent_label: The agent to submit. Defaults to the only agent in `results_directory`,
            ignoring built-in agents if there is another one.
        suite_name: The suite to submit to. Defaults to every suite that the agent has completed.
        overwrite: Whether to replace existing entries.

    Returns:
        The installed entries and the suites that were skipped.

    Raises:
        AlenvError: If the agent is ambiguous, no suite is complete, an entry exists and `overwrite`
            is false, the agent's source changed after the runs, or a record fails to replay.
    """
    all_records, _ = read_record_directory(results_directory)
    label = _resolve_agent_label(all_records, agent_label)
    records = [record for record in all_records if record.agent.label == label]
    suites = [Suite.from_name(suite_name)] if suite_name else _find_candidate_suites(records)
    records_by_entry, incomplete_suites = {}, {}
    for suite in suites:
        suite_records, errors = suite.select_records(records)
        if errors:
            incomplete_suites[suite.name] = errors
        else:
            records_by_entry[Entry.from_label(board_directory, suite.name, label)] = suite_records
    if not records_by_entry:
        causes = [f"{name}: {'; '.join(errors)}." for name, errors in incomplete_suites.items()]
        overrides = f"suite={suites[0].name if suites else 'SUITE'} agent={records[0].agent.name}"
        raise AlenvError(
            " ".join([f"{label} has no complete suite.", *causes, f"Run: alenv run -m {overrides}"])
        )
    for entry in records_by_entry:
        if entry.directory.exists() and not overwrite:
            raise AlenvError(
                f"{entry.directory} already exists. Pass --replace, or select another --suite."
            )
    replayed_records = {
        entry: [_validate_record(record) for record in track_progress(suite_records, "Replaying")]
        for entry, suite_records in records_by_entry.items()
    }
    for entry, suite_records in replayed_records.items():
        entry.install_records(details, suite_records)
    return SubmissionResult(label, list(replayed_records), incomplete_suites)


def _resolve_agent_label(records: Sequence[Record], requested_label: str | None) -> str:
    if requested_label:
        return validate_choice("--agent", requested_label, _list_agent_labels(records))
    # Built-in agents are usually present only as baselines for the submitted agent.
    external_records = [record for record in records if not is_built_in_agent(record)]
    labels = _list_agent_labels(external_records or records)
    if len(labels) > 1:
        raise AlenvError(f"--agent is required to select one of {', '.join(labels)}.")
    return labels[0]


def _list_agent_labels(records: Sequence[Record]) -> list[str]:
    return sorted({record.agent.label for record in records})


def _find_candidate_suites(records: Sequence[Record]) -> list[Suite]:
    """Return the suites that are compatible with a record, or else those that contain its task."""
    task_names = {record.task.name for record in records}
    suites = [Suite.from_name(name) for name in list_config_sources("suite")]
    suites = [suite for suite in suites if not task_names.isdisjoint(suite.tasks)]
    # Suites can share a task and differ in settings.
    return [suite for suite in suites if any(map(suite.is_compatible_with, records))] or suites


def _validate_record(record: Record) -> Record:
    """Check that the agent's source is unchanged, and return the replayed record."""
    if file_name := find_changed_file(record.files):
        raise AlenvError(f"{file_name} was modified after the runs. Run the suite again.")
    try:
        return replay_record(record)
    except AlenvError as error:
        raise AlenvError(
            f"Replay of {record.agent.label} on {record.task.label} failed. {error}"
        ) from None
