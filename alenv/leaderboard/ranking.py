"""Ranking of a leaderboard's entries within each suite."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from alenv.config.registry import list_config_sources
from alenv.errors import AlenvError
from alenv.leaderboard.entry import Entry, list_entries
from alenv.records.record import BASELINE_AGENT
from alenv.records.suites import Suite
from alenv.reporting import suite_table
from alenv.reporting.comparison import ORACLE_AGENT, REGION_ORACLE_AGENT, compare_agents
from alenv.reporting.summary import Summary, summarize_suite
from alenv.reporting.tables import normalize_columns


class EntryGroup(StrEnum):
    """The row groups of a ranking table, in display order. The values are their headings."""

    UNPROMPTED = "Ranked"
    PROMPTED = "Ranked apart: given a description"
    UNVERIFIED = "Not ranked: not yet reproduced"
    ORACLE = "Not ranked: oracles"


@dataclass(frozen=True)
class RankedEntry:
    """An entry's position in one `Section`.

    Attributes:
        entry: The entry.
        group: The group within which it is ranked.
        rank_range: The best and the worst rank that the data support. None in unranked groups.
    """

    entry: Entry
    group: EntryGroup
    rank_range: tuple[int, int] | None

    @property
    def rank_text(self) -> str:
        """`rank_range` as one rank or as two joined by an en dash. Empty if unranked."""
        return "\N{EN DASH}".join(map(str, dict.fromkeys(self.rank_range or ())))


@dataclass(frozen=True)
class Section:
    """One ranking table, over all tasks of a suite or over its rare or its common tasks.

    Attributes:
        summary: The statistics of those tasks.
        ranked_entries: Sorted by group, and then by descending overall estimate.
    """

    summary: Summary
    ranked_entries: list[RankedEntry]

    @property
    def groups(self) -> dict[EntryGroup, list[RankedEntry]]:
        """The members of each non-empty group."""
        grouped = groupby(self.ranked_entries, lambda ranked: ranked.group)
        return {group: list(members) for group, members in grouped}

    @property
    def default_chart_agents(self) -> set[str]:
        """The baseline, the oracle agents, and the top two agents of each non-oracle group."""
        top_agents = {
            ranked.entry.label
            for group, members in self.groups.items()
            if group != EntryGroup.ORACLE
            for ranked in members[:2]
        }
        return top_agents | {BASELINE_AGENT, ORACLE_AGENT, REGION_ORACLE_AGENT}

    @property
    def has_random_markers(self) -> bool:
        """Whether any task score carries the marker for mostly random actions."""
        return any(
            suite_table.get_random_marker(comparison, agent)
            for comparison in self.summary.comparisons
            for agent in comparison.records
        )

    @cached_property
    def rows(self) -> list[dict[str, str]]:
        """The display text of each ranked entry, by column heading."""
        return normalize_columns([self._format_row(ranked) for ranked in self.ranked_entries])

    @property
    def row_values(self) -> list[dict[str, Any]]:
        """The unrounded values of each ranked entry, by CSV column."""
        return [
            dict(zip(("best rank", "worst rank"), ranked.rank_range or ("", "")))
            | suite_table.compute_row_values(self.summary, ranked.entry.label)
            | {"status": _format_status(ranked.entry)}
            | suite_table.compute_task_scores(self.summary, ranked.entry.label)
            for ranked in self.ranked_entries
        ]

    def get_row(self, ranked_entry: RankedEntry) -> dict[str, str]:
        """Return the element of `rows` for `ranked_entry`."""
        return self.rows[self.ranked_entries.index(ranked_entry)]

    def get_group_rows(self, group: EntryGroup) -> list[dict[str, str]]:
        """Return the rows of `group`, without the columns that are empty in all of them."""
        return normalize_columns([self.get_row(ranked) for ranked in self.groups[group]])

    def _format_row(self, ranked_entry: RankedEntry) -> dict[str, str]:
        agent = ranked_entry.entry.label
        scores = suite_table.compute_task_scores(self.summary, agent)
        summary_cells = suite_table.format_row(self.summary, agent)
        trailing_cells = {column: summary_cells.pop(column) for column in ("seeds", "access")}
        task_cells = {}
        for comparison in self.summary.comparisons:
            marker = suite_table.get_random_marker(comparison, agent)
            task_cells[comparison.title] = f"{scores[comparison.title]:.3f}{marker}"
        return {
            "agent": agent,
            "rank": ranked_entry.rank_text,
            **summary_cells,
            **task_cells,
            **trailing_cells,
            "status": _format_status(ranked_entry.entry),
        }


@dataclass(frozen=True)
class SuiteRanking:
    """Everything that the leaderboard shows for one suite.

    Attributes:
        name: The name of the suite's directory under `entries`.
        suite: The suite, or None if no suite has that name.
        sections: The ranking tables. Empty if there is no valid entry.
        valid_entries: The entries without validation errors.
        invalid_entries: The entries with validation errors, which are listed but not ranked.
    """

    name: str
    suite: Suite | None
    sections: list[Section]
    valid_entries: list[Entry]
    invalid_entries: list[Entry]

    @property
    def is_archived(self) -> bool:
        """Whether a newer suite supersedes this one."""
        return bool(self.suite and self.suite.superseded_by)

    @property
    def has_test_part(self) -> bool:
        """Whether the suite reserves some tasks for finished agents."""
        return bool(self.suite and any(task.part == "test" for task in self.suite.tasks.values()))

    @property
    def is_empty(self) -> bool:
        """Whether the suite has no entries, valid or invalid."""
        return not self.valid_entries and not self.invalid_entries


def rank_suites(board_directory: Path) -> list[SuiteRanking]:
    """Rank the entries of a leaderboard.

    Args:
        board_directory: The directory that contains `entries`.

    Returns:
        A ranking for each suite that has entries, then an empty one for each other current suite.
        Suites with a test part come first, followed by the other suites that declare sources.

    Raises:
        AlenvError: If the leaderboard has no entries.
    """
    entries_by_suite = defaultdict(list)
    for entry in list_entries(board_directory):
        entries_by_suite[entry.suite_name].append(entry)
    if not entries_by_suite:
        raise AlenvError(f"{board_directory} has no entries. Add one with `alenv submit`.")
    suites = {name: Suite.from_name(name) for name in list_config_sources("suite")}
    current_names = {name for name, suite in suites.items() if not suite.superseded_by}
    rankings = [
        _rank_suite(name, suites.get(name), entries_by_suite[name])
        for name in current_names.union(entries_by_suite)
    ]
    return sorted(rankings, key=_get_sort_key)


def _rank_suite(name: str, suite: Suite | None, entries: list[Entry]) -> SuiteRanking:
    valid_entries = {entry.label: entry for entry in entries if not entry.validation_errors}
    invalid_entries = [entry for entry in entries if entry.validation_errors]
    if not suite or not valid_entries:
        return SuiteRanking(name, suite, [], [], invalid_entries)
    records_by_task = defaultdict(list)
    for entry in valid_entries.values():
        for record in entry.records.values():
            records_by_task[record.task.name].append(record)
    comparisons = [compare_agents(task, records_by_task[task], suite=suite) for task in suite.tasks]
    summaries = summarize_suite(suite, comparisons)
    sections = [_build_section(summary, valid_entries) for summary in summaries]
    return SuiteRanking(name, suite, sections, list(valid_entries.values()), invalid_entries)


def _build_section(summary: Summary, entries: Mapping[str, Entry]) -> Section:
    ranked_entries = []
    for group in EntryGroup:
        agents = [
            agent for agent in summary.overall_estimates if _get_group(entries[agent]) == group
        ]
        is_ranked = group in (EntryGroup.UNPROMPTED, EntryGroup.PROMPTED)
        ranges = summary.compute_rank_ranges(agents) if is_ranked else {}
        ranked_entries += [
            RankedEntry(entries[agent], group, ranges.get(agent)) for agent in agents
        ]
    return Section(summary, ranked_entries)


def _get_group(entry: Entry) -> EntryGroup:
    access = entry.first_record.access
    if access == "oracle":
        return EntryGroup.ORACLE
    if not entry.is_reproduced:
        return EntryGroup.UNVERIFIED
    return EntryGroup.PROMPTED if access == "prompt" else EntryGroup.UNPROMPTED


def _get_sort_key(ranking: SuiteRanking) -> tuple[bool, bool, bool, bool, str]:
    tasks = ranking.suite.tasks.values() if ranking.suite else []
    has_sources = any(task.source for task in tasks)
    is_fixation = ranking.name.startswith("fixation")
    return ranking.is_empty, not ranking.has_test_part, not has_sources, is_fixation, ranking.name


def _format_status(entry: Entry) -> str:
    status = "reproduced" if entry.is_reproduced else "replayed only"
    return f"{status}, trained" if entry.details.trained_on else status
