"""Selection of a round's frames by a query agent.

The agent sees all rounds as one episode in progress, in which earlier picks are either labelled
or pending.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alenv.errors import AlenvError, Unfit
from alenv.evaluation.agent_factory import AgentFactory, resolve_agent
from alenv.evaluation.rollout import select_action
from alenv.media.scan import FrameEntry
from alenv.media.screening import NearDuplicateIndex
from alenv.query.state import QueryState
from alenv.suggest.settings import Settings

# Of a thumbnail's 768 regions. A time overlay in a corner changes this many.
_NEGLIGIBLE_REGION_COUNT = 4


@dataclass(frozen=True, eq=False)
class SelectedFrame:
    """A frame that the agent picked.

    Attributes:
        entry: The frame.
        pool_index: Its index in the pool.
        patch_scores: The agent's scores, [rows, columns], or None if it has no `explain` method.
    """

    entry: FrameEntry
    pool_index: int
    patch_scores: np.ndarray | None


def resolve_suggest_agent(settings: Settings) -> AgentFactory:
    """Resolve `settings.agent_name` with `settings.parameters`.

    Raises:
        AlenvError: If the agent needs hidden labels or a fixation task, or if it needs a prompt
            and `settings.find` is empty.
    """
    name = settings.agent_name
    agent_factory = resolve_agent(name, settings.parameters)
    if agent_factory.access not in ("none", "prompt") or not agent_factory.can_run_on("query"):
        raise AlenvError(
            f"--agent={name} has kind={'+'.join(agent_factory.kinds) or 'any'} and "
            f"access={agent_factory.access}; "
            "expected a query agent with access none or prompt, such as scout."
        )
    if agent_factory.access == "prompt" and not settings.find:
        raise AlenvError(f"--agent={name} requires --find, for example --find 'traffic cone'.")
    return agent_factory


def select_frames(
    agent_factory: AgentFactory,
    state: QueryState,
    pool: Sequence[FrameEntry],
    settings: Settings,
    seed: int,
) -> list[SelectedFrame]:
    """Let an agent pick up to `settings.k` frames.

    For every agent, the action mask excludes near-duplicates of earlier picks, and frames that
    differ from a pick of this round in only a negligible number of regions.

    Args:
        agent_factory: The agent.
        state: The episode so far. The new picks are recorded in it.
        pool: The frame of each action.
        settings: The round's settings.
        seed: The seed of the agent's random generator.

    Returns:
        The frames, in the order of selection.

    Raises:
        AlenvError: If the agent does not support the features, or picks a masked frame.
    """
    thumbnails = [entry.thumbnail for entry in pool if entry.thumbnail is not None]
    duplicate_index = NearDuplicateIndex(thumbnails, settings.min_change)
    for index in state.picks[: state.pick_count]:
        state.exclude_actions(duplicate_index.find_duplicates(index))
    if not settings.k or not state.mask.any():
        return []
    label = agent_factory.label
    try:
        agent = agent_factory.create_agent(state.problem, np.random.default_rng(seed))
    except Unfit as error:
        raise AlenvError(
            f"Agent {label} does not support --features={settings.features}: {error}."
        ) from None
    selected_frames: list[SelectedFrame] = []
    while len(selected_frames) < settings.k and state.mask.any():
        index = select_action(agent, state.build_observation(), label, state.pick_count)
        if not state.record_pick(index):
            raise AlenvError(
                f"Agent {label} returned action {index} ({pool[index].display_name}), "
                "for which action_mask is 0."
            )
        state.exclude_actions(duplicate_index.find_duplicates(index, _NEGLIGIBLE_REGION_COUNT))
        scores = agent.explain(index) if hasattr(agent, "explain") else None  # optional method
        patch_scores = None if scores is None else np.reshape(scores, state.problem.grid)
        selected_frames.append(SelectedFrame(pool[index], index, patch_scores))
    return selected_frames
