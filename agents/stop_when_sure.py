"""A wrapper that adds confidence-based early stopping to any fixation agent."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from alenv.agent import Observation
from alenv.errors import AlenvError
from alenv.fixation.problem import FixationProblem, cell_mask
from alenv.fixation.rehearsal import Rehearsal
from alenv.parts.stopping import ConfidenceStoppingRule


class StopWhenSure:
    """Follow `planner` until the classifier's confidence exceeds a threshold.

    Without a `cost` there is no stop action, and the actions equal those of `planner`.

    Args:
        problem: The fold's problem.
        rng: Passed to `planner`.
        planner: The agent that selects the cells. It receives a problem without a cost and a mask
            without the stop action, so it does not need to support stopping.
        confidence: The threshold, from 0 to 1. None tunes a threshold whose accuracy minus cost on
            the prior is near the maximum.

    Raises:
        AlenvError: If `confidence` is out of range.
    """

    kind = "fixation"
    access = "prior"
    parts = ("planner",)

    def __init__(
        self,
        problem: FixationProblem,
        rng: np.random.Generator,
        planner: Callable[..., Any] = "fixed_order",  # type: ignore[assignment]
        confidence: float | None = None,
    ) -> None:
        if confidence is not None and not (isinstance(confidence, Real) and 0 <= confidence <= 1):
            raise AlenvError(f"confidence must be null or from 0 to 1, not {confidence!r}.")
        self.planner, self.stop_action = planner(replace(problem, cost=None), rng), problem.stop
        if hasattr(self.planner, "explain"):  # optional in the agent protocol
            self.explain = self.planner.explain
        if self.stop_action is None:
            return
        if confidence is None:
            self.stopping_rule = ConfidenceStoppingRule.from_prior(problem, Rehearsal(problem))
        else:
            self.stopping_rule = ConfidenceStoppingRule(problem.fitted_learner(), confidence)

    def act(self, observation: Observation) -> int:
        """Return the stop action, or the cell that `planner` selects."""
        if self.stop_action is not None and self.stopping_rule.should_stop(observation):
            return self.stop_action
        return self.planner.act({**observation, "action_mask": cell_mask(observation)})
