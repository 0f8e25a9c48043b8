"""Cosine similarity between feature vectors."""

import numpy as np


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors`, of shape [..., features], to unit length. Zero vectors stay zero."""
    norms = np.sqrt(np.vecdot(vectors, vectors))
    return vectors / np.maximum(norms, 1e-20)[..., None]


def compute_max_cosines(patches: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Compute each target's largest cosine with the patches of each group.

    Args:
        patches: Unit vectors of shape [groups, patches, features].
        targets: Unit vectors of shape [targets, features].

    Returns:
        Cosines of shape [groups, targets].
    """
    cosines = patches.reshape(-1, patches.shape[2]) @ targets.T
    return cosines.reshape(*patches.shape[:2], -1).max(axis=1)
