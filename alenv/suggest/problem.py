"""Conversion of a round's inputs into the state of an image-query episode.

Each frame's feature moments and its match with the prompt take a pass over gigabytes of cached
features. Both are cached in the index directory, so only the first round computes them.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from alenv.detection.cached_features import CachedFeatureArray, fill_cache
from alenv.features import siglip
from alenv.media.images import Size
from alenv.media.scan import FrameEntry
from alenv.query.learners import resolve_query_learner
from alenv.query.problem import QueryProblem
from alenv.query.state import QueryState
from alenv.suggest.round_inputs import RoundInputs
from alenv.tasks.pool import FeatureMoments, Pool
from alenv.tasks.prompt import Prompt
from alenv.tasks.scaling import fit_scaling
from alenv.utils.arrays import as_read_only
from alenv.utils.files import hash_json, open_atomically

_MAX_SCALING_FRAME_COUNT = 1000  # evenly spaced frames on which the scaling is fitted


def build_query_state(
    inputs: RoundInputs, features: CachedFeatureArray, prompt: Prompt | None, index_directory: Path
) -> QueryState:
    """Build the state in which the labelled frames, then the pending ones, have been picked.

    Args:
        inputs: The round's inputs.
        features: The features of `inputs.pool`, [frames, patches, features].
        prompt: The prompt, if the agent has access to one.
        index_directory: The directory in which the feature moments are cached.

    Returns:
        A state whose remaining budget is one round.
    """
    picked_indices = inputs.labeled_indices + inputs.pending_indices
    budget = min(len(picked_indices) + inputs.settings.k, len(features))
    learner = tuple(inputs.settings.extractor.learner)
    moments = _load_moments(inputs.pool, features, index_directory)
    stride = -(-len(features) // _MAX_SCALING_FRAME_COUNT)
    sample = Pool(features, np.arange(0, len(features), stride))
    scaling = fit_scaling(sample, moments, resolve_query_learner(learner).scaling_rule)
    problem = QueryProblem.from_features(
        features, features.views, inputs.grid, budget, learner, prompt, scaling, moments.means
    )
    state = QueryState(problem)
    for index in picked_indices:
        state.record_pick(index)
    if inputs.labeled_indices:
        state.reveal_labels(np.array(list(map(inputs.get_patch_labels, inputs.labeled_indices))))
    return state


def build_prompt(inputs: RoundInputs, index_directory: Path) -> Prompt:
    """Compute how well each frame of the pool, and each of its patches, matches `--find`.

    Args:
        inputs: The round's inputs.
        index_directory: The directory in which the matches are cached.
    """
    phrases, cache = inputs.settings.find, siglip.open_frame_cache(inputs.size)

    def compute_matches(entries: Sequence[FrameEntry]) -> np.ndarray:
        fill_cache(cache, entries, "Embedding frames")
        embeddings = cache.select_entries([entry.cache_key for entry in entries])
        return np.column_stack(siglip.compute_matches(embeddings, phrases, inputs.grid))

    version = [phrases, cache.directory.name]
    rows = _load_cached_rows(index_directory / "matches.npz", version, inputs.pool, compute_matches)
    return Prompt(tuple(phrases), rows[:, 0], rows[:, 1:], _LazyImages(inputs.pool, inputs.size))


def _load_moments(
    pool: Sequence[FrameEntry], features: CachedFeatureArray, index_directory: Path
) -> FeatureMoments:
    def compute_moments(entries: Sequence[FrameEntry]) -> np.ndarray:
        cache_keys = [entry.cache_key for entry in entries]
        moments = FeatureMoments.from_features(CachedFeatureArray(features.cache, cache_keys))
        return np.hstack([moments.means, moments.variances])

    path = index_directory / "moments.npz"
    rows = _load_cached_rows(path, features.version, pool, compute_moments)
    return FeatureMoments(*np.hsplit(rows, 2))


def _load_cached_rows(
    path: Path,
    version: Any,
    entries: Sequence[FrameEntry],
    compute_rows: Callable[[Sequence[FrameEntry]], np.ndarray],
) -> np.ndarray:
    """Return one row per entry: from `path` if it has the same `version`, otherwise computed."""
    rows: dict[str, np.ndarray] = {}
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as stored:
        if stored["about"] == hash_json(version):
            rows = dict(zip(stored["keys"].tolist(), stored["rows"]))
    if missing_entries := [entry for entry in entries if entry.cache_key not in rows]:
        rows |= zip((entry.cache_key for entry in missing_entries), compute_rows(missing_entries))
        with open_atomically(path) as file:
            np.savez(file, about=hash_json(version), keys=list(rows), rows=list(rows.values()))
    return as_read_only(np.array([rows[entry.cache_key] for entry in entries]))


@dataclass(frozen=True)
class _LazyImages(Sequence):
    """The images of `entries` at `size`, each decoded only when an agent requests it."""

    entries: Sequence[FrameEntry]
    size: Size

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        return Image.fromarray(self.entries[index].frame.read_pixels(self.size).color)
