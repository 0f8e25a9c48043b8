"""Policies trained by MaskablePPO on simulated worlds, with benchmarks/train_ppo.py.

One multilayer perceptron scores each row of the `Candidates` table, and the agent takes the row
with the highest score. The weights are stored as JSON, so inference needs neither torch nor pickle.
"""

from pathlib import Path
from typing import Any

import numpy as np

from alenv.agent import Observation, masked_argmax
from alenv.rl.candidates import Shortlist
from alenv.utils.files import read_json

_WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"


class Policy:
    """Runs a trained network deterministically. A subclass sets `kind`.

    Args:
        problem: The problem of the environment that `kind` names.
        rng: The source of the random candidates and of tie-breaking.
        weights: The path of a file from the training script. If None, alenv's own is used.
    """

    kind: str

    def __init__(self, problem: Any, rng: np.random.Generator, weights: str | None = None) -> None:
        policy = read_json(Path(weights or _WEIGHTS_DIRECTORY / f"{self.kind}.json"))
        self.layers = [(np.array(matrix), np.array(bias)) for matrix, bias in policy["layers"]]
        self.rng, self.shortlist = rng, Shortlist(problem, rng, policy["candidates"])
        self.stop_action = problem.stop if self.kind == "fixation" else None

    def act(self, observation: Observation) -> int:
        """Return the candidate with the highest logit."""
        actions, activations = self.shortlist(observation)
        mask = (actions >= 0) & (actions != self.stop_action)  # training had no stop action
        for matrix, bias in self.layers[:-1]:
            activations = np.tanh(activations @ matrix.T + bias)
        output_matrix, _ = self.layers[-1]
        return int(actions[masked_argmax(activations @ output_matrix[0], mask, self.rng)])


class QueryPolicy(Policy):
    """A trained policy for image query. `weights` is a path, or None for alenv's own file."""

    kind = "query"


class FixationPolicy(Policy):
    """A trained policy for fixation. `weights` is a path, or None for alenv's own file."""

    kind = "fixation"
    access = "prior"
