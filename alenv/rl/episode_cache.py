"""A cache of the statistics of each pool environment's current episode."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from alenv.query.episode import Episode


class EpisodeCache(ABC):
    """Creates statistics when an episode starts, and holds them until it ends.

    Args:
        env: An unwrapped query or region environment, single or vector. It is configured to accept
            tasks of different shapes, since the candidate table hides the shape.
    """

    def __init__(self, env: Any) -> None:
        self._env = env
        self._entries: dict[int, tuple[Episode, Any]] = {}
        env.config.allows_mixed_shapes = True

    @abstractmethod
    def create_statistics(self, episode: Episode, rng: np.random.Generator) -> Any:
        """Return the `ActionStatistics` of a new episode."""

    def get_statistics(self, env_index: int, rng: np.random.Generator) -> Any:
        """Return the statistics of an environment's episode, creating them if it is a new one."""
        episode = self._env.active_episodes[env_index]
        if env_index not in self._entries or self._entries[env_index][0] is not episode:
            self._entries[env_index] = episode, self.create_statistics(episode, rng)
        return self._entries[env_index][1]

    def prepare_batch(self, statistics: Iterable[Any]) -> None:  # noqa: B027
        """Do the work that several environments share. By default, there is none."""

    def clear_entries(self) -> None:  # noqa: B027
        """Do nothing: an entry is replaced when its episode ends."""
