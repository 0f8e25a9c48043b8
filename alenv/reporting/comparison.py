"""Comparison of agents on one task. Every difference is paired by seed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alenv.config.registry import list_config_sources
from alenv.envs.metrics import METRICS, NET, MetricSpec
from alenv.envs.spec import REGION_SPEC, EnvSpec
from alenv.errors import AlenvError, validate_choice
from alenv.records.record import BASELINE_AGENT, Record
from alenv.records.store import group_by_task
from alenv.records.suites import Suite
from alenv.reporting.statistics import Estimate, apply_holm_correction

ORACLE_AGENT = "manual"  # in image query, the gap is its score minus that of BASELINE_AGENT
REGION_ORACLE_AGENT = "balanced_oracle"
DEFAULT_MARGIN = 0.02
_RARITY_THRESHOLD = 0.15  # fraction of frames that contain an obstacle


@dataclass(frozen=True)
class AgentResult:
    """One agent's result in a `Comparison`.

    Attributes:
        record: The runs that all other attributes are computed from: those whose seeds the
            baseline also ran, or all of the agent's runs if there are no such seeds.
        score: The agent's score.
        difference: `score` minus the baseline's score. None for the baseline itself, and for an
            agent that shares no seed with it.
        p_value: The p-value of `difference`, Holm-corrected over the task's agents, or NaN.
    """

    record: Record
    score: Estimate
    difference: Estimate | None
    p_value: float = np.nan

    @property
    def label(self) -> str:
        """The agent's label."""
        return self.record.agent.label


@dataclass(frozen=True)
class Comparison:
    """The records of all agents that ran one task with the same data and settings.

    Attributes:
        title: The task's label, with the settings that distinguish it from other comparisons.
        records: The record of each agent, by label.
        baseline: The label of the agent that differences are relative to.
        metric: The metric that agents are ranked by.
        last_step: The last step, counted from 1, that a mean score includes. In region query it is
            a cost, in the unit of the budget.
        margin: A score at most this far below `reference_score` counts as reaching it.
        suite: The suite that defines this task and these settings, if there is one.
    """

    title: str
    records: dict[str, Record]
    baseline: str
    metric: MetricSpec
    last_step: int
    margin: float = DEFAULT_MARGIN
    suite: Suite | None = None
    _score_cache: dict[tuple[str, frozenset[int]], Estimate] = field(
        default_factory=dict, init=False
    )
    _gap_cache: dict[frozenset[int], Estimate | None] = field(default_factory=dict, init=False)

    @property
    def baseline_record(self) -> Record:
        """The baseline's record, whose task, learner and settings all records share."""
        return self.records[self.baseline]

    @property
    def task_name(self) -> str:
        """The task's name without parameter overrides."""
        return self.baseline_record.task.name

    @property
    def env_spec(self) -> EnvSpec:
        """The specification of the task's environment."""
        return self.baseline_record.env_spec

    @property
    def allows_stopping(self) -> bool:
        """Whether an agent can end an episode before the budget is exhausted."""
        return self.baseline_record.settings.allows_early_stop

    @property
    def is_region_query(self) -> bool:
        """Whether this is region query, where the gap ends at the reference, not at an oracle."""
        return self.env_spec is REGION_SPEC

    @property
    def gap_agents(self) -> list[str]:
        """The agents whose runs define the gap."""
        return [BASELINE_AGENT] if self.is_region_query else [BASELINE_AGENT, ORACLE_AGENT]

    @property
    def is_rare(self) -> bool:
        """Whether fewer than 15% of the task's frames contain an obstacle."""
        rarity = self.baseline_record.rarity
        return rarity is not None and rarity < _RARITY_THRESHOLD

    @property
    def curve_metric(self) -> MetricSpec:
        """The metric of the curves and of `reference_score`. The x axis shows any step cost."""
        return METRICS[self.metric.stored_metric]

    @property
    def stored_metrics(self) -> list[MetricSpec]:
        """The metrics that the environment reports at each step."""
        return [METRICS[name] for name in self.env_spec.metric_names]

    @property
    def x_axis_title(self) -> str:
        """The title of the curves' x axis."""
        step_title = self.env_spec.get_step_title(self.baseline_record.settings)
        return f"mean {step_title}" if self.allows_stopping else step_title

    @cached_property
    def references_by_seed(self) -> dict[int, float]:
        """The score with all labels or cells revealed, for each seed on which a run stores it."""
        metric_name = self.curve_metric.name
        return {
            run.seed: run.reference[metric_name]
            for record in self.records.values()
            for run in record.runs
            if run.reference and metric_name in run.reference
        }

    @cached_property
    def reference_score(self) -> float | None:
        """The mean of `references_by_seed`, or None if it is empty."""
        scores = list(self.references_by_seed.values())
        return float(np.mean(scores)) if scores else None

    @cached_property
    def agent_results(self) -> list[AgentResult]:
        """The results by descending difference, with agents that have prompt access last."""
        results = [self._compute_agent_result(label) for label in self.records]
        p_values = apply_holm_correction(
            [result.difference.p_value if result.difference else np.nan for result in results]
        )
        corrected_results = (
            replace(result, p_value=float(p_value)) for result, p_value in zip(results, p_values)
        )
        return sorted(corrected_results, key=self._get_sort_key)

    def get_shared_seeds(self, *labels: str) -> frozenset[int]:
        """Return the seeds that all these agents ran. The set is empty if a label is unknown."""
        seed_sets = (self._seeds_by_agent.get(label, frozenset()) for label in labels)
        return frozenset.intersection(*seed_sets)

    def estimate_score(self, label: str, seeds: frozenset[int]) -> Estimate:
        """Estimate the score of the agent `label` from its runs on `seeds`."""
        if (label, seeds) not in self._score_cache:
            record = self.records[label].select_seeds(seeds)
            score = estimate_score(record, self.metric.name, self.last_step)
            self._score_cache[label, seeds] = score
        return self._score_cache[label, seeds]

    def get_reference_scores(self, seeds: Sequence[int]) -> np.ndarray:
        """Return the reference score of each of `seeds`: its own, or else the mean, or else NaN."""
        default = np.nan if self.reference_score is None else self.reference_score
        return np.array([self.references_by_seed.get(seed, default) for seed in seeds])

    def estimate_gap(self, seeds: frozenset[int]) -> Estimate | None:
        """Estimate how far the score of `BASELINE_AGENT` is below the end of the gap.

        Args:
            seeds: Seeds that all `gap_agents` ran.

        Returns:
            The paired difference from `ORACLE_AGENT`, or in region query from the reference. None
            if one of `seeds` has no reference score.
        """
        if seeds not in self._gap_cache:
            if self.is_region_query:
                target = self._estimate_reference(seeds)
            else:
                target = self.estimate_score(ORACLE_AGENT, seeds)
            baseline_score = self.estimate_score(BASELINE_AGENT, seeds)
            self._gap_cache[seeds] = target.compute_difference(baseline_score) if target else None
        return self._gap_cache[seeds]

    def estimate_difference(self, label: str, other_label: str) -> Estimate | None:
        """Estimate the first agent's score minus the second's, or None if they share no seed."""
        seeds = self.get_shared_seeds(label, other_label)
        return self._compute_difference(label, other_label, seeds) if seeds else None

    @cached_property
    def _seeds_by_agent(self) -> dict[str, frozenset[int]]:
        return {label: frozenset(record.seeds) for label, record in self.records.items()}

    def _estimate_reference(self, seeds: frozenset[int]) -> Estimate | None:
        if not seeds <= self.references_by_seed.keys():
            return None
        scores = self.get_reference_scores(sorted(seeds))
        return Estimate.from_samples(np.array(sorted(seeds)), scores, self.metric.bounds)

    def _compute_difference(self, label: str, other_label: str, seeds: frozenset[int]) -> Estimate:
        score = self.estimate_score(label, seeds)
        return score.compute_difference(self.estimate_score(other_label, seeds))

    def _compute_agent_result(self, label: str) -> AgentResult:
        seeds = self.get_shared_seeds(label, self.baseline) or self.get_shared_seeds(label)
        is_baseline = label == self.baseline
        difference = None if is_baseline else self.estimate_difference(label, self.baseline)
        record = self.records[label].select_seeds(seeds)
        return AgentResult(record, self.estimate_score(label, seeds), difference)

    def _get_sort_key(self, result: AgentResult) -> tuple[bool, bool, float, str]:
        is_unpaired = result.difference is None and result.label != self.baseline
        if result.difference:
            value = result.difference.mean
        else:
            value = result.score.mean if is_unpaired else 0
        return result.record.access == "prompt", is_unpaired, -value, result.label


def compare_agents(
    title: str,
    records: Sequence[Record],
    baseline: str | None = None,
    last_step: int | None = None,
    margin: float = DEFAULT_MARGIN,
    metric_name: str | None = None,
    suite: Suite | None = None,
) -> Comparison:
    """Compare the records of one task.

    Args:
        title: The title of the comparison.
        records: One record for each agent.
        baseline: The label of the baseline agent. If `records` does not contain it, the baseline
            is `BASELINE_AGENT`, or else a built-in agent, or else any agent.
        last_step: The last step of a mean score. Defaults to the whole budget.
        margin: See `Comparison.margin`.
        metric_name: A key of `METRICS`. Defaults to the metric of `suite`, or else of the records.
        suite: The suite that the task belongs to.

    Returns:
        The comparison. Its estimates are computed on first use.

    Raises:
        AlenvError: If the records differ in task fingerprint, learner or settings, or if
            `metric_name` is not registered.
    """
    variants = sorted({(record.task.version, record.conditions) for record in records})
    if len(variants) > 1:
        raise AlenvError(
            f"The records of {title} cannot be paired: expected one task fingerprint and one set "
            f"of conditions, got {variants}."
        )
    records_by_label = {record.agent.label: record for record in records}
    if baseline not in records_by_label:
        baseline = _select_default_baseline(records_by_label)
    if suite:
        metric_name = metric_name or suite.metric
    metric_name = validate_choice("metric", metric_name or records[0].metric_names[0], METRICS)
    last_step = int(records[0].settings.get_scored_steps(last_step)[-1])
    return Comparison(
        title, records_by_label, baseline, METRICS[metric_name], last_step, margin, suite
    )


def compare_by_task(
    records: Sequence[Record],
    last_step: int | None = None,
    suite: Suite | None = None,
    *,
    baseline: str | None = None,
    margin: float = DEFAULT_MARGIN,
    metric_name: str | None = None,
) -> list[Comparison]:
    """Group records by task and conditions, and compare the agents in each group.

    Args:
        records: Records of any tasks and agents.
        last_step: See `compare_agents`.
        suite: The suite that supplies the default metric. By default each group uses the first
            compatible suite, with current suites before superseded ones.
        baseline: See `compare_agents`.
        margin: See `Comparison.margin`.
        metric_name: See `compare_agents`.

    Returns:
        One comparison for each group. The tasks of a suite are adjacent and in the suite's order.
    """
    suites = [suite] if suite else [Suite.from_name(name) for name in list_config_sources("suite")]
    suites.sort(key=lambda candidate: bool(candidate.superseded_by))
    comparisons = []
    for title, group in group_by_task(records).items():
        compatible_suites = (other for other in suites if other.is_compatible_with(group[0]))
        comparisons.append(
            compare_agents(
                title,
                group,
                baseline=baseline,
                last_step=last_step,
                margin=margin,
                metric_name=metric_name,
                suite=next(compatible_suites, None),
            )
        )
    return sorted(comparisons, key=_get_suite_position)


def estimate_score(
    record: Record, metric_name: str | None = None, last_step: int | None = None
) -> Estimate:
    """Estimate the score that agents are ranked by.

    Args:
        record: The agent's runs.
        metric_name: Defaults to the record's first metric.
        last_step: The last step of the mean. Defaults to the whole budget.

    Returns:
        The mean of the learning curve or, if steps have a cost, the score at the end of an episode.
    """
    metric_name, settings = metric_name or record.metric_names[0], record.settings
    episode_scores = record.compute_episode_scores(metric_name, last_step or settings.budget)
    lower, upper = METRICS[metric_name].bounds
    if metric_name == NET:
        lower = -(settings.cost or 0) * settings.budget
    units, outcome_ids = record.sampling_units, find_identical_runs(record)
    return Estimate.from_samples(units, episode_scores, (lower, upper), outcome_ids)


def find_identical_runs(record: Record) -> np.ndarray | None:
    """Return `Estimate.outcome_ids` for a record's sampling units.

    Two seeds have the same outcome if their runs have the same actions, in any order, and the same
    scores up to the rounding error that replay allows. Scenes are always distinct, because a scene
    is one unit however many seeds repeat it.
    """
    if record.runs[0].scenes is not None:
        return None
    order, tolerance = np.argsort(record.seeds), record.env_spec.replay_tolerance
    curves = record.get_episode_curves()[order]
    indices_by_actions: dict[frozenset[int], list[int]] = defaultdict(list)
    outcome_ids = []
    for index, run_index in enumerate(order):
        candidates = indices_by_actions[frozenset(record.runs[run_index].actions[0])]
        matches = (i for i in candidates if abs(curves[i] - curves[index]).max() <= tolerance)
        outcome_ids.append(next(matches, index))
        candidates.append(outcome_ids[-1])
    return np.array(outcome_ids) if len(set(outcome_ids)) < len(order) else None


def estimate_difference(
    record: Record, other_record: Record, last_step: int | None = None
) -> Estimate | None:
    """Estimate the score of `record` minus that of `other_record`, on their shared seeds.

    Returns:
        The paired difference, or None if the records share no seed.

    Raises:
        AlenvError: If the records differ in task fingerprint, learner or settings.
    """
    comparison = compare_agents(record.task.label, [record, other_record], last_step=last_step)
    return comparison.estimate_difference(record.agent.label, other_record.agent.label)


def is_built_in_agent(record: Record) -> bool:
    """Return whether the class of the record's agent is part of alenv."""
    return record.target.startswith("alenv.")


def _select_default_baseline(records: dict[str, Record]) -> str:
    if BASELINE_AGENT in records:
        return BASELINE_AGENT
    built_in_labels = [label for label, record in records.items() if is_built_in_agent(record)]
    return min(built_in_labels or records)


def _get_suite_position(comparison: Comparison) -> tuple[str, int]:
    """Return the suite's name and the task's index. This order keeps each suite part adjacent."""
    suite = comparison.suite
    return (suite.name, list(suite.tasks).index(comparison.task_name)) if suite else ("", 0)
