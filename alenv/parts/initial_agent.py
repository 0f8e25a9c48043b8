"""Support for agents that delegate their first actions to the agent in their `start` parameter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from alenv.agent import Agent
from alenv.errors import Unfit
from alenv.query.problem import QueryProblem

# The default value is an agent's name; the constructor receives a `(problem, rng)` factory.
InitialAgentFactory = Callable[..., Agent] | Any


def create_initial_agent(
    start: InitialAgentFactory, problem: QueryProblem, rng: np.random.Generator
) -> Agent | None:
    """Create the agent `start`, or return None, for random actions, if region query excludes it.

    The default `start` of several agents is `scout`, which requires an obstacle class.
    """
    try:
        return start(problem, rng)
    except Unfit:
        if problem.kind == "region":
            return None
        raise


def get_initial_explanation(initial_agent: Any, problem: QueryProblem, action: int) -> np.ndarray:
    """Return the initial agent's patch scores for `action`.

    Args:
        initial_agent: The agent that chose `action`. It can be any user's class, or None.
        problem: The problem that the agent was built with.
        action: The action to explain.

    Returns:
        Scores of shape [patches], or zeros if the agent lacks the optional `explain` method.
    """
    if hasattr(initial_agent, "explain"):
        return initial_agent.explain(action)
    return np.zeros(problem.shape[1])
