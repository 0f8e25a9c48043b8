"""The stored result of one seed."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from alenv.envs.settings import EnvSettings
from alenv.utils.files import hash_json

SCORE_DECIMALS = 6  # the precision of stored scores
_SCORE_RESOLUTION = 10.0**-SCORE_DECIMALS
_EQUIVALENCE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Run:
    """One seed of a record: one query episode, or one fixation episode for each scene.

    The field names are the JSON keys, and the checksum covers them. Do not rename them.

    Attributes:
        seed: The seed of the environment and the agent.
        actions: The action ids of each episode: frame indices in the whole drive, region
            indices in the whole drive, or cell indices with -1 for the stop action.
        scores: For each metric, the mean over the episodes at each step, of length `budget`;
            or, if `spent` is set, the score at each of its values.
        seconds: The time spent in the agent.
        scenes: The scene index of each episode. None for image query.
        correct: For each episode, one character for each action: "1" if the prediction was then
            correct, and "0" otherwise. None for image query.
        reference: Each metric with everything labelled or seen. Only the baseline's runs have it.
        first_obstacle: The step at which an obstacle was first labelled; 0 with initial examples.
        random_picks: The number of actions that were drawn at random instead of by score.
        groups: The near-duplicate group of each episode's scene, if the task has groups.
        spent: For region query, the increasing costs, from 0, at which the scores changed.
        class_iou: For region query, the final IoU of each class in the test set.
    """

    seed: int
    actions: list[list[int]]
    scores: dict[str, list[float]]
    seconds: float = 0.0
    scenes: list[int] | None = None
    correct: list[str] | None = None
    reference: dict[str, float] | None = None
    first_obstacle: int | None = None
    random_picks: int | None = None
    groups: list[int] | None = None
    spent: list[int] | None = None
    class_iou: dict[str, float] | None = None

    @cached_property
    def episode_lengths(self) -> np.ndarray:
        """The number of actions in each episode, excluding a stop action. Shape [episodes]."""
        return np.array([len(episode) - (episode[-1] < 0) for episode in self.actions])

    def compute_episode_curves(self, metric: str, budget: int) -> np.ndarray:
        """Compute the score of each episode at each step.

        Args:
            metric: A key of `scores`.
            budget: The maximum episode length, or the maximum cost if `spent` is set.

        Returns:
            Scores of shape [episodes, budget]. A shorter episode is padded with its last score.
        """
        if self.spent is not None:
            return EnvSettings(budget).expand_curve(self.spent, self.scores[metric])[None]
        if self.correct is None:
            return np.array([self.scores[metric]])
        digits = "".join(row.ljust(budget, row[-1]) for row in self.correct)
        return (np.frombuffer(digits.encode(), np.uint8) == ord("1")).reshape(-1, budget) * 1.0

    def is_equivalent_to(self, other: "Run") -> bool:
        """Return True if `other` has the same actions, and the same scores up to rounding."""
        if (self.actions, self.spent) != (other.actions, other.spent):
            return False
        if self.scores.keys() != other.scores.keys():
            return False
        return all(
            np.allclose(curve, other.scores[metric], rtol=0, atol=_EQUIVALENCE_TOLERANCE)
            for metric, curve in self.scores.items()
        )

    def to_json(self) -> dict[str, Any]:
        """Return the fields that are not None, and their hash under the key "checksum"."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        content = {key: value for key, value in values.items() if value is not None}
        return content | {"checksum": hash_json(content)}

    def check_consistency(self, budget: int, allows_early_stop: bool) -> None:
        """Check that the fields agree with each other and with the record's settings.

        Args:
            budget: The maximum episode length.
            allows_early_stop: Whether an episode may be shorter than `budget`.

        Raises:
            ValueError: If a length or a score is invalid.
        """
        action_counts = [len(episode) for episode in self.actions]
        episode_count = len(self.scenes or [0])
        if len(action_counts) != episode_count:
            raise ValueError(
                f"seed {self.seed} has {len(action_counts)} episodes; expected {episode_count}"
            )
        for action_count in action_counts:
            if not (1 if allows_early_stop else budget) <= action_count <= budget:
                raise ValueError(
                    f"seed {self.seed} has an episode of {action_count} actions, "
                    f"but the budget is {budget}"
                )
        if self.scenes is not None and list(map(len, self.correct or ())) != action_counts:
            raise ValueError(f"`correct` of seed {self.seed} must have one digit for each action")
        if self.groups is not None and len(self.groups) != len(self.scenes or ()):
            raise ValueError(f"`groups` of seed {self.seed} must have one entry for each scene")
        if self.spent is not None and (
            self.spent[:1] != [0] or (np.diff([*self.spent, budget + 1]) <= 0).any()
        ):
            raise ValueError(
                f"`spent` of seed {self.seed} must increase from 0 to at most {budget}"
            )
        length = budget if self.spent is None else len(self.spent)
        for metric, curve in self.scores.items():
            if len(curve) != length or not all(0 <= score <= 1 for score in curve):
                raise ValueError(f"{metric} of seed {self.seed} must be {length} scores in [0, 1]")
            if self.correct:
                expected_curve = self.compute_episode_curves(metric, budget).mean(axis=0)
                if abs(expected_curve - curve).max() > _SCORE_RESOLUTION:
                    raise ValueError(f"{metric} of seed {self.seed} is not the mean of `correct`")
