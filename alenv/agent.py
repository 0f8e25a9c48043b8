"""The agent protocol, and action selection under an action mask."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from alenv.errors import AlenvError

Observation = Mapping[str, np.ndarray]
ACCESS_LEVELS = ("none", "prompt", "prior", "oracle")


class Agent(Protocol):
    """Any class with `__init__(self, problem, rng)` and `act`. No base class is required.

    An agent may define `explain(action)`, which returns the scores behind its last action for a
    heat map: one for each patch of the selected image, or one for each cell.

    Attributes:
        access: Optional. "none" (the default), "prompt" for the task's description of the target,
            "prior" for the labels of the prior scenes, or "oracle" for the hidden labels.
        kind: Optional. The kind of task that the agent supports, or a tuple of kinds: "query",
            "region" or "fixation". A sweep skips other tasks.
        parts: Optional. The parameters that name another agent. Each is passed to the constructor
            as a `(problem, rng)` factory.
        inputs: Optional. Files, directories or globs that the agent reads. A change to one of them
            invalidates its stored runs.
    """

    def act(self, observation: Observation) -> int:
        """Return an action for which `observation["action_mask"]` is nonzero."""


class RandomPick(int):
    """An action selected at random, not by a score. Reports count these for each agent."""


def masked_argmax(scores: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> int:
    """Return the legal action with the highest score.

    Args:
        scores: Shape [actions]. NaN ranks lowest.
        mask: Shape [actions], nonzero for legal actions.
        rng: Breaks ties.

    Returns:
        The action. It is a `RandomPick` if several actions are legal and all of them tie.

    Raises:
        AlenvError: If the shapes differ, or every score is NaN or -inf.
    """
    scores, mask = np.asarray(scores), np.asarray(mask)
    if scores.shape != mask.shape:
        raise AlenvError(
            f"scores has shape {scores.shape}; expected one for each of the {len(mask)} actions."
        )
    legal_actions = mask.nonzero()[0]
    legal_scores = np.fmax(scores[legal_actions], -np.inf)
    best_score = legal_scores[legal_scores.argmax()]  # faster than max() on short arrays
    best_actions = legal_actions[legal_scores == best_score]
    all_tie = len(best_actions) == len(legal_actions)
    if all_tie and not (scores > -np.inf).any():
        raise AlenvError("Every value of scores is NaN or -inf; expected at least one above -inf.")
    if len(best_actions) == 1:
        return int(best_actions[0])
    action = best_actions[rng.integers(len(best_actions))]
    return RandomPick(action) if all_tie else int(action)


def random_legal(mask: np.ndarray, rng: np.random.Generator) -> int:
    """Return a legal action drawn uniformly at random.

    Args:
        mask: Shape [actions], nonzero for legal actions.
        rng: The source of randomness.
    """
    # Listing the few illegal actions is much faster than listing a region pool's legal ones.
    illegal_actions = np.flatnonzero(np.asarray(mask) == 0)
    rank = rng.integers(len(mask) - len(illegal_actions))
    preceding_legal_counts = illegal_actions - np.arange(len(illegal_actions))
    return RandomPick(rank + np.searchsorted(preceding_legal_counts, rank, "right"))


def require_access(value: Any, name: str, access: str) -> Any:
    """Return a member of a problem that is restricted to one access level.

    Args:
        value: The member, or None if the agent's access level does not include it.
        name: The member's name, for the error message.
        access: The access level that includes it.

    Raises:
        AlenvError: If `value` is None.
    """
    if value is None:
        raise AlenvError(f'problem.{name} is hidden. To use it, declare `access = "{access}"`.')
    return value
