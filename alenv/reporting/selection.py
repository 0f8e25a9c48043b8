"""Selection of a report's records, with the reason for each agent that the selection omits."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

from alenv.errors import AlenvError
from alenv.records.record import Record
from alenv.records.store import DirectoryRecords, filter_records, merge_records
from alenv.records.suites import Suite
from alenv.reporting.formatting import format_ranges


@dataclass(frozen=True)
class RecordSelection:
    """The result of `select_records`.

    Attributes:
        records: The records to report, restricted to the selected seeds.
        outdated_count: The number of records that match the selection but are outdated.
        omissions: One note for each reason why agents lack a row on a selected task.
    """

    records: list[Record]
    outdated_count: int
    omissions: list[str]


def select_records(
    directories: Sequence[DirectoryRecords],
    suite: Suite | None = None,
    task_names: Sequence[str] = (),
    agent_names: Sequence[str] = (),
    seeds: range | None = None,
    include_outdated: bool = False,
    leaderboard_indices: Container[int] = (),
) -> RecordSelection:
    """Filter the records of each directory, and then merge the directories.

    In this order, a record outside the selection neither hides another nor counts as outdated.

    Args:
        directories: The records of each directory, in descending precedence.
        suite: Selects its tasks, data and settings, and by default its seeds.
        task_names: Task names or labels. Empty selects all.
        agent_names: Agent names or labels. Empty selects all.
        seeds: The seeds to keep. None keeps those of `suite`, or all.
        include_outdated: Whether to keep outdated records.
        leaderboard_indices: The indices of the `directories` that are leaderboards. Their entries
            in other suites are not omissions.

    Raises:
        AlenvError: If a name matches no record, or the selection is empty.
    """
    all_records = [record for directory in directories for group in directory for record in group]
    named_records = filter_records(all_records, task_names, agent_names)
    candidate_ids = {
        id(record) for record in named_records if not suite or record.task.name in suite.tasks
    }
    seeds = range(suite.seeds) if suite and seeds is None else seeds

    def apply_filters(records: list[Record]) -> list[Record]:
        subsets = (
            record if seeds is None else record.select_seeds(s for s in record.seeds if s in seeds)
            for record in records
            if id(record) in candidate_ids and (not suite or suite.is_compatible_with(record))
        )
        return [record for record in subsets if record.runs]

    filtered = [DirectoryRecords(*map(apply_filters, directory)) for directory in directories]
    records, outdated_count = merge_records(filtered, include_outdated)
    rows = {(record.task.label, record.agent.label) for record in records}
    omitted_records = [
        record
        for index, directory in enumerate(directories)
        for record in directory.current
        if id(record) in candidate_ids and (record.task.label, record.agent.label) not in rows
        if index not in leaderboard_indices or not suite or suite.is_compatible_with(record)
    ]
    omissions = _describe_omissions(omitted_records, suite, seeds)
    if not records:
        hint = f"Run: alenv run -m suite={suite.name}" if suite else "Select other tasks or agents."
        raise AlenvError(f"No record matches the options. {omissions[0] if omissions else hint}")
    return RecordSelection(records, outdated_count, omissions)


def _describe_omissions(
    records: Sequence[Record], suite: Suite | None, seeds: range | None
) -> list[str]:
    """Group the agents of `records`, which `suite` or `seeds` excludes, by reason."""
    reasons: dict[str, str] = {}
    for record in records:
        if suite and not suite.is_compatible_with(record):
            reason = f"{suite.get_validation_error(record)}. Omit --suite to include it"
        elif seeds:
            reason = (
                f"the runs have seeds {format_ranges(record.seeds)}, not {seeds[0]}-{seeds[-1]}. "
                f"Pass --seeds {min(record.seeds)}-{max(record.seeds)} to select them"
            )
        reasons.setdefault(record.agent.label, reason)
    labels_by_reason = defaultdict(list)
    for label, reason in sorted(reasons.items()):
        labels_by_reason[reason].append(label)
    return [
        f"Omitted {', '.join(labels)}: {reason}." for reason, labels in labels_by_reason.items()
    ]
