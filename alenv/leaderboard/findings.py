"""The generated sentences that state each suite's main result on the leaderboard."""

from collections.abc import Sequence

from alenv.leaderboard.ranking import EntryGroup, Section, SuiteRanking
from alenv.records.record import BASELINE_AGENT
from alenv.reporting.formatting import format_interval, format_signed
from alenv.reporting.statistics import is_significant
from alenv.reporting.suite_table import format_row
from alenv.reporting.summary import ALL_TASKS_TITLE, Summary

_MAX_NAMED_TIE_COUNT = 2


def describe_findings(ranking: SuiteRanking) -> list[str]:
    """Describe the top agent of each ranked group in the suite's first section.

    Args:
        ranking: The suite's ranking.

    Returns:
        One paragraph for each group, with the agent's estimate and its significance, or one
        paragraph that says why there is no result.
    """
    if not ranking.sections:
        return ["It has no complete entries yet."]
    section = ranking.sections[0]
    paragraphs = []
    for group in (EntryGroup.PROMPTED, EntryGroup.UNPROMPTED):
        labels = (ranked.entry.label for ranked in section.groups.get(group, []))
        if agents := [label for label in labels if label != BASELINE_AGENT]:
            subject = _format_subject(section, group, agents)
            estimate = _describe_estimate(section.summary, agents[0])
            significance = _describe_significance(section.summary, agents)
            costs = _describe_cost_to_target(section.summary, agents[0])
            paragraphs.append(" ".join([subject, estimate, *significance, *costs]))
    return paragraphs or ["No agent has been reproduced yet that could be compared with random."]


def _format_subject(section: Section, group: EntryGroup, agents: Sequence[str]) -> str:
    subject = f"best agent, {agents[0]}," if len(agents) > 1 else f"agent {agents[0]}"
    if EntryGroup.PROMPTED not in section.groups:
        return f"The {subject}"
    return f"Given {'a' if group == EntryGroup.PROMPTED else 'no'} description, the {subject}"


def _describe_estimate(summary: Summary, agent: str) -> str:
    """Return the predicate of the sentence that states the overall estimate of `agent`."""
    estimate, as_percentage = summary.overall_estimates[agent], summary.is_gap_normalized
    mean = format_signed(estimate.mean, as_percentage)
    interval = format_interval(estimate, as_percentage)
    if summary.is_gap_normalized:
        text = f"closes {mean} of the gap"
    elif summary.baseline:
        text = f"scores {mean} against random"
    else:
        text, interval = f"scores {estimate.mean:.3f}", interval.replace("+", "")
    if summary.title != ALL_TASKS_TITLE:
        text += f" on {summary.title}"
    if interval:
        text += f" (95% interval {interval})"
    part_texts = [
        f"{format_signed(part.overall_estimates[agent].mean, as_percentage)} "
        f"on the {part.title} part"
        for part in summary.parts
        if agent in part.overall_estimates and summary.baseline
    ]
    return f"{text}: {' and '.join(part_texts)}." if part_texts else f"{text}."


def _describe_cost_to_target(summary: Summary, agent: str) -> list[str]:
    """Return the sentences on how soon and how closely a region agent approaches the reference."""
    row = format_row(summary, agent)
    final_fraction, cost = row["last / reference"], row["cost to 95%"]
    if not final_fraction:
        return []
    text = (
        f"It ends at {final_fraction} of the reference, and its median cost to reach 95% is "
        f"{cost} {summary.comparisons[0].x_axis_title}"
    )
    if BASELINE_AGENT in summary.overall_estimates:
        row = format_row(summary, BASELINE_AGENT)
        text += f" (random: {row['last / reference']} and {row['cost to 95%']})"
    return [f"{text}."]


def _describe_significance(summary: Summary, agents: Sequence[str]) -> list[str]:
    """Return sentences that compare `agents[0]` with the baseline and with the other `agents`."""
    top_agent, *other_agents = agents
    estimate = summary.overall_estimates[top_agent]
    sentences = []
    if summary.baseline:
        if not is_significant(estimate):
            return ["The data cannot tell it from random."]
        direction = "better" if estimate.mean > 0 else "worse"
        sentences.append(f"That is clearly {direction} than random.")
    tied_agents = []
    for agent in other_agents:
        difference = summary.estimate_difference(top_agent, agent)
        if not (difference and is_significant(difference)):
            tied_agents.append(agent)
    if len(tied_agents) > _MAX_NAMED_TIE_COUNT:
        sentences.append(f"The data cannot tell it from {len(tied_agents)} of the others.")
    elif tied_agents:
        sentences.append(f"The data cannot tell it from {' or '.join(tied_agents)}.")
    return sentences
