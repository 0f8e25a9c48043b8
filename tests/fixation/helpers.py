"""A synthetic search task, and reference implementations shared by the fixation tests."""

import numpy as np
from scipy.special import expit
from sklearn.metrics.pairwise import cosine_similarity

import alenv


def make_search_task(frame_count=60):
    """Return a 3x4 search task with one obstacle cell, bright in the glance, in each odd frame."""
    rng = np.random.default_rng(0)
    cell_labels = np.zeros((frame_count, 12), int)
    cell_labels[np.arange(1, frame_count, 2), rng.integers(12, size=frame_count // 2)] = 1
    features = rng.normal(size=(frame_count, 12, 3)) + 4 * cell_labels[..., None]
    glances = rng.integers(100, size=(frame_count, 12, 8, 8)) + 100 * cell_labels[..., None, None]
    groups = np.arange(frame_count) // 2 % 3  # three folds instead of ten, for speed
    return alenv.FixationTask.search_from_arrays(
        features, cell_labels, glances.astype(np.uint8), (3, 4), groups=groups
    )


def flatten_cells(scenes, cells):
    """Concatenate the features of `cells` into shape [scenes, len(cells) * features]."""
    return scenes[:, cells].reshape(len(scenes), -1).astype(float)


def compute_soft_accuracies(problem, cells):
    """Compute the leave-one-out soft accuracies of 10-NN on a three-class prior by brute force."""
    similarities = cosine_similarity(flatten_cells(problem.prior, cells))
    np.fill_diagonal(similarities, -np.inf)
    accuracies = []
    for row, label in zip(similarities, problem.prior_labels):
        votes = np.bincount(problem.prior_labels[np.argsort(-row)[:10]], minlength=3)
        accuracies.append(expit(0.8 * (votes[label] - np.delete(votes, label).max())))
    return np.array(accuracies)
