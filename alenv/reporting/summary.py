"""Comparison of agents across tasks: a suite, one part of a suite, or any other set of tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

from alenv.records.record import BASELINE_AGENT
from alenv.records.suites import Suite
from alenv.reporting.comparison import Comparison
from alenv.reporting.statistics import (
    UNBOUNDED,
    AnyEstimate,
    Estimate,
    IntervalEstimate,
    estimate_across_sources,
    is_significant,
)

ALL_TASKS_TITLE = "all tasks"
_PART_NAMES = ("development", "test")
_MIN_SOURCE_COUNT = 4  # with fewer sources, intervals over sources are too wide to be informative


@dataclass(frozen=True)
class Summary:
    """A set of tasks whose results are aggregated.

    Attributes:
        title: The name of the set, such as "all tasks" or "test".
        comparisons: One for each task.
        suite: The suite that contains the tasks, if there is one.
        is_gap_normalized: Whether differences are divided by `Comparison.estimate_gap`.
    """

    title: str
    comparisons: list[Comparison]
    suite: Suite | None = None
    is_gap_normalized: bool = False
    _difference_cache: dict[tuple[str, str | None], AnyEstimate | None] = field(
        default_factory=dict, init=False
    )

    @cached_property
    def sources(self) -> list[str]:
        """The source dataset of each task. Empty unless the suite declares all of them."""
        return _get_sources(self.suite, self.comparisons) if self.suite else []

    @cached_property
    def resamples_sources(self) -> bool:
        """Whether intervals resample sources as well as seeds or scenes."""
        suite_sources = {task.source for task in self.suite.tasks.values()} if self.suite else set()
        return len(suite_sources) >= _MIN_SOURCE_COUNT and len(set(self.sources)) > 1

    @property
    def is_pooled(self) -> bool:
        """Whether normalization is a ratio of sums over tasks, not a mean of per-task ratios.

        Image query suites without sources use the mean of ratios, because their published scores
        are frozen.
        """
        return bool(self.sources) or not self.suite or self.comparisons[0].is_region_query

    @property
    def baseline(self) -> str | None:
        """`BASELINE_AGENT` if it ran every task, otherwise None."""
        ran_all_tasks = all(BASELINE_AGENT in comparison.records for comparison in self.comparisons)
        return BASELINE_AGENT if ran_all_tasks else None

    @cached_property
    def reference_agents(self) -> list[str]:
        """The agents whose scores define the scale of `overall_estimates`."""
        if self.is_gap_normalized:
            return self.comparisons[0].gap_agents
        return [BASELINE_AGENT] if self.baseline else []

    @cached_property
    def parts(self) -> list["Summary"]:
        """Summaries of the development and test parts. Empty unless both are complete."""
        parts = _group_by_part(self.suite, self.comparisons) if self.suite else {}
        if len(parts) < 2:
            return []
        return [replace(self, title=name, comparisons=tasks) for name, tasks in parts.items()]

    @cached_property
    def overall_estimates(self) -> dict[str, AnyEstimate]:
        """The difference from `baseline` of each agent that ran every task, in descending order."""
        estimates = [
            (agent, estimate)
            for agent in sorted(self.comparisons[0].records)
            if (estimate := self.estimate_difference(agent, self.baseline))
        ]
        return dict(sorted(estimates, key=lambda item: -item[1].mean))

    def get_shared_seeds(self, comparison: Comparison, *agents: str) -> frozenset[int]:
        """Return the seeds of one task that `agents` and `reference_agents` all ran."""
        return comparison.get_shared_seeds(*agents, *self.reference_agents)

    def estimate_difference(self, agent: str, other_agent: str | None) -> AnyEstimate | None:
        """Estimate the paired difference between two agents across the tasks.

        Args:
            agent: The label of the first agent.
            other_agent: The label of the agent to subtract, or None for the absolute score.

        Returns:
            The estimate. None if the agents share no seed on some task, or if the gap that
            normalizes the difference is unknown or not positive.
        """
        if (agent, other_agent) not in self._difference_cache:
            difference = self._compute_difference(agent, other_agent)
            self._difference_cache[agent, other_agent] = difference
        return self._difference_cache[agent, other_agent]

    def compute_rank_ranges(self, agents: Sequence[str]) -> dict[str, tuple[int, int]]:
        """Compute the ranks that are consistent with all significant pairwise differences.

        A single rank would overstate the evidence, because ties are not transitive. The ranges of
        two tied agents always overlap.

        Args:
            agents: The labels of the agents to rank.

        Returns:
            The best and the worst rank of each agent, counted from 1.
        """
        best_ranks, worst_ranks = dict.fromkeys(agents, 1), dict.fromkeys(agents, len(agents))
        tied_pairs = []
        for agent, other_agent in combinations(agents, 2):
            difference = self.estimate_difference(agent, other_agent)
            if difference and is_significant(difference):
                better, worse = (
                    (agent, other_agent) if difference.mean > 0 else (other_agent, agent)
                )
                worst_ranks[better] -= 1
                best_ranks[worse] += 1
            else:
                tied_pairs += [(agent, other_agent), (other_agent, agent)]
        for agent, other_agent in tied_pairs:
            worst_ranks[agent] = max(worst_ranks[agent], best_ranks[other_agent])
        return {agent: (best_ranks[agent], worst_ranks[agent]) for agent in agents}

    def _compute_difference(self, agent: str, other_agent: str | None) -> AnyEstimate | None:
        gains, gaps = [], []
        for comparison in self.comparisons:
            seeds = self.get_shared_seeds(comparison, agent, other_agent or agent)
            if not seeds:
                return None
            gain = comparison.estimate_score(agent, seeds)
            if other_agent:
                gain = gain.compute_difference(comparison.estimate_score(other_agent, seeds))
            gains.append(gain)
            if self.is_gap_normalized:
                if (gap := comparison.estimate_gap(seeds)) is None:
                    return None
                gaps.append(gap)
        if gaps and (sum if self.is_pooled else min)(gap.mean for gap in gaps) <= 0:
            return None
        if self.resamples_sources:
            return estimate_across_sources(gains, self.sources, gaps or None)
        if not gaps:
            return Estimate.from_mean(gains)
        if self.is_pooled:
            gains, gaps = [Estimate.from_sum(gains)], [Estimate.from_sum(gaps)]
        ratio = Estimate.from_mean([gain.compute_ratio(gap) for gain, gap in zip(gains, gaps)])
        if any(gap.interval[0] <= 0 for gap in gaps):  # the denominator could be zero
            return IntervalEstimate(ratio.mean, UNBOUNDED)
        return ratio


def summarize_tasks(
    title: str, comparisons: list[Comparison], suite: Suite | None = None
) -> Summary:
    """Create a summary, and decide whether it is normalized by the gap.

    Args:
        title: The title of the summary.
        comparisons: One for each task.
        suite: The suite that contains the tasks.

    Returns:
        A gap-normalized summary if the gap has a bounded interval, and either the suite declares
        sources or each task is rare or a region task. Otherwise a summary of absolute differences.
    """
    summary = Summary(title, comparisons, suite, is_gap_normalized=True)
    zero_fraction = summary.estimate_difference(BASELINE_AGENT, BASELINE_AGENT)
    has_bounded_gap = zero_fraction is not None and zero_fraction.interval != UNBOUNDED
    has_gap = bool(summary.sources) or all(
        comparison.is_rare or comparison.is_region_query for comparison in comparisons
    )
    return summary if has_gap and has_bounded_gap else replace(summary, is_gap_normalized=False)


def summarize_suite(suite: Suite, comparisons: Sequence[Comparison]) -> list[Summary]:
    """Create the summaries that a suite ranks agents by.

    Args:
        suite: The suite.
        comparisons: Comparisons of all or some of the suite's tasks.

    Returns:
        One summary of all tasks, or separate summaries of rare and common tasks for a query suite
        without sources. If tasks are missing, one summary for each complete part.
    """
    by_task_name = {comparison.task_name: comparison for comparison in comparisons}
    ordered = [by_task_name[name] for name in suite.tasks if name in by_task_name]
    if len(ordered) < len(suite.tasks):
        groups = {f"{name} part": tasks for name, tasks in _group_by_part(suite, ordered).items()}
    elif _get_sources(suite, ordered) or ordered[0].baseline_record.rarity is None:
        groups = {ALL_TASKS_TITLE: ordered}
    else:
        groups = {
            "rare obstacles": [comparison for comparison in ordered if comparison.is_rare],
            "common obstacles": [comparison for comparison in ordered if not comparison.is_rare],
        }
    return [summarize_tasks(title, tasks, suite) for title, tasks in groups.items() if tasks]


def _get_sources(suite: Suite, comparisons: Sequence[Comparison]) -> list[str]:
    sources = [suite.tasks[comparison.task_name].source for comparison in comparisons]
    return sources if all(sources) else []


def _group_by_part(suite: Suite, comparisons: Sequence[Comparison]) -> dict[str, list[Comparison]]:
    """Group `comparisons` by suite part, and omit the parts that lack a task."""
    parts = {}
    for part_name in _PART_NAMES:
        task_names = [name for name, task in suite.tasks.items() if task.part == part_name]
        members = [comparison for comparison in comparisons if comparison.task_name in task_names]
        if members and len(members) == len(task_names):
            parts[part_name] = members
    return parts
