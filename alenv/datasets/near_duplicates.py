"""Groups the frames of a search, so that a frame's near duplicates are never in its prior."""

from itertools import product

import numpy as np
from scipy.sparse.csgraph import connected_components

_SEGMENT_COUNT = 40
_DUPLICATE_THRESHOLD = 0.93  # the correlation above which two frames are near duplicates
_CELL_SIDE = 4  # pixels per cell side after downsampling, which is also the maximum shift


def group_frames(glances: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Assign each frame of a drive to a group of similar frames.

    Consecutive frames show the same objects, so the drive is cut into about 40 segments, each time
    between the two least similar consecutive frames of a window. Segments that contain near
    duplicates of each other, as when a location is visited twice, are then merged.

    Args:
        glances: The frames in drive order, [frames, cells, 8, 8].
        grid: The rows and columns of cells.

    Returns:
        The group index of each frame, [frames].
    """
    similarities = _compute_similarities(glances, grid)
    consecutive = similarities.diagonal(1)
    boundaries = np.arange(len(consecutive))
    windows = np.array_split(boundaries, min(_SEGMENT_COUNT, len(similarities)) - 1)
    cuts = [window[consecutive[window].argmin()] for window in windows]
    uncut = np.setdiff1d(boundaries, cuts)
    adjacency = similarities > _DUPLICATE_THRESHOLD
    adjacency[uncut, uncut + 1] = True
    return connected_components(adjacency, directed=False)[1]


def _compute_similarities(glances: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Return the maximum correlation of each pair over shifts of up to one cell, [frames, frames].

    The mean frame is subtracted, to remove constant content such as the vehicle or the horizon.
    A grid with fewer than six cells on a side has a smaller maximum shift.
    """
    frame_count, stride = len(glances), glances.shape[-1] // _CELL_SIDE
    blocks = glances.reshape(frame_count, *grid, _CELL_SIDE, stride, _CELL_SIDE, stride)
    cells = blocks.mean(axis=(4, 6))
    frames = cells.swapaxes(2, 3).reshape(frame_count, grid[0] * _CELL_SIDE, grid[1] * _CELL_SIDE)
    frames -= frames.mean(axis=0)
    margin = min(_CELL_SIDE, min(frames.shape[1:]) // 6)
    height, width = (side - 2 * margin for side in frames.shape[1:])

    def extract_crops(top: int, left: int) -> np.ndarray:
        """Return centered unit vectors, whose dot products are correlations."""
        pixels = frames[:, top : top + height, left : left + width].reshape(frame_count, -1)
        pixels = pixels - pixels.mean(axis=1, keepdims=True)
        return pixels / (np.linalg.norm(pixels, axis=1, keepdims=True) + 1e-20)

    center_crops = extract_crops(margin, margin)
    similarities = np.full((frame_count, frame_count), -1.0)
    for top, left in product(range(2 * margin + 1), repeat=2):
        np.maximum(similarities, center_crops @ extract_crops(top, left).T, out=similarities)
    return np.maximum(similarities, similarities.T)
