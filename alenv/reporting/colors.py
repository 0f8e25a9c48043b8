"""Agent colors, shared by the report figures and the leaderboard site."""

from collections.abc import Iterable
from zlib import crc32

from alenv.records.record import BASELINE_AGENT
from alenv.reporting.comparison import ORACLE_AGENT, REGION_ORACLE_AGENT

BASELINE_COLOR = "black"
_ORACLE_COLOR = "#858585"

# All colors have medium lightness, so that they are visible on light and dark backgrounds.
_PRIMARY_COLORS = (
    *("#2b7bd6", "#f07f13", "#2ca02c", "#e03535"),
    *("#9a62d6", "#a0674b", "#e866bd", "#a8a816"),
)
_SECONDARY_COLORS = (
    *("#14b3c6", "#0f8a6f", "#c2266f", "#6468f0", "#d9a406", "#7cbf4a", "#f08c7d", "#5f8796"),
    *("#b52fc9", "#c4500f", "#7fa8f0", "#6f7d1c", "#bf9a73", "#4cc99a", "#96608a", "#bf9ee6"),
)


def assign_colors(agent_labels: Iterable[str]) -> dict[str, str]:
    """Assign a CSS color to each agent.

    The hash of a label selects its color, so an agent has the same color in different figures
    unless it collides with an earlier label. Colors repeat after 24 agents.

    Args:
        agent_labels: The labels in descending priority.

    Returns:
        The color of each label, of the baseline agent and of the oracle agents.
    """
    colors = {BASELINE_AGENT: BASELINE_COLOR}
    colors |= dict.fromkeys([ORACLE_AGENT, REGION_ORACLE_AGENT], _ORACLE_COLOR)
    for label in agent_labels:
        offset = crc32(label.encode()) % len(_PRIMARY_COLORS)
        candidates = [*_PRIMARY_COLORS[offset:], *_PRIMARY_COLORS[:offset], *_SECONDARY_COLORS]
        unused_colors = (color for color in candidates if color not in colors.values())
        colors.setdefault(label, next(unused_colors, candidates[0]))
    return colors
