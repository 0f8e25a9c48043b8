"""The exact area under the ROC curve and the exact average precision.

Both are functions of the number of negatives below each positive. Sorting all negatives would
dominate the time of an environment step. Negatives are therefore counted in a histogram, and only
those that share a bin with a positive are sorted.
"""

import numpy as np

from alenv.errors import AlenvError
from alenv.kernels.jit import compile_kernel

_BINS_PER_POSITIVE, _MIN_BINS, _MAX_BINS = 96, 2**10, 2**17
_UNDERFLOW_BINS = 256  # must be a power of two
_BLOCK_SIZE = 2048
_CLOSED_BIN = np.uint16(2**16 - 1)  # the count of a bin that contains a positive or is saturated


def compute_ranking_metrics(
    negative_scores: np.ndarray, positive_scores: np.ndarray
) -> dict[str, float]:
    """Compute `auc` and `ap`, with scikit-learn's treatment of ties.

    Args:
        negative_scores: Finite scores of shape [negatives], with at least one entry.
        positive_scores: Finite scores of shape [positives], with at least one entry.

    Returns:
        `auc`, the probability that a positive scores above a negative, where a tie counts 0.5; and
        `ap`, the mean over the positives of the precision among all scores at least as high.

    Raises:
        AlenvError: If a score is NaN, or so large that the difference of two could overflow.
    """
    positive_scores = np.sort(positive_scores)
    limit = min(np.finfo(scores.dtype).max for scores in (negative_scores, positive_scores)) / 2
    for score in (negative_scores.min(), negative_scores.max(), *positive_scores[[0, -1]]):
        if not abs(score) < limit:  # the kernel would compute a bin outside its histogram
            raise AlenvError(
                f"A score is {score:.3g}; expected a magnitude below {limit:.3g}. "
                "Scale the features or the learner's outputs down."
            )
    bin_count = min(max(_BINS_PER_POSITIVE * len(positive_scores), _MIN_BINS), _MAX_BINS)
    lower_counts, unbinned = _bin_negative_scores(negative_scores, positive_scores, bin_count)
    unbinned.sort()
    auc, ap = _merge_sorted_scores(lower_counts, unbinned, positive_scores, len(negative_scores))
    return {"auc": auc, "ap": ap}


@compile_kernel
def _bin_negative_scores(
    negative_scores: np.ndarray, positive_scores: np.ndarray, bin_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Count the negatives in a histogram whose range is that of the sorted `positive_scores`.

    Counts are uint16 so that they fit in the CPU cache. Indices are unsigned so that numba omits
    its check for negative indices.

    Returns:
        The number of binned negatives below each positive, and the scores of the negatives that
        were not binned because their bin was closed.
    """
    counts = np.zeros(bin_count + 1, np.uint16)
    positive_bins = np.empty(len(positive_scores), np.uint32)
    block_bins = np.empty(_BLOCK_SIZE, np.uint32)
    _find_bins(positive_scores, positive_scores, bin_count, positive_bins)
    for positive_bin in positive_bins:
        counts[positive_bin] = _CLOSED_BIN
    unbinned, unbinned_count = np.empty(len(negative_scores), negative_scores.dtype), np.uint64(0)
    for start in range(0, len(negative_scores), _BLOCK_SIZE):
        scores = negative_scores[start : start + _BLOCK_SIZE]
        _find_bins(scores, positive_scores, bin_count, block_bins)
        for index in range(len(scores)):
            bin_index = block_bins[index]
            if counts[bin_index] == _CLOSED_BIN:
                unbinned[unbinned_count] = scores[index]
                unbinned_count += np.uint64(1)
            else:
                counts[bin_index] += np.uint16(1)
    for positive_bin in positive_bins:
        counts[positive_bin] = 0
    cumulative_counts, total = np.empty(bin_count + 1, np.uint32), np.uint32(0)
    for bin_index in range(np.uint64(bin_count + 1)):
        total += counts[bin_index]
        cumulative_counts[bin_index] = total
    lower_counts = np.empty(len(positive_scores), np.int64)
    for index, positive_bin in enumerate(positive_bins):
        lower_counts[index] = cumulative_counts[positive_bin]
    return lower_counts, unbinned[:unbinned_count]


@compile_kernel(error_model="numpy", fastmath={"nnan", "nsz"})
def _find_bins(
    scores: np.ndarray, positive_scores: np.ndarray, bin_count: int, out: np.ndarray
) -> None:
    """Write each score's bin, from 0 to `bin_count`, to `out`.

    From the lowest positive upward, the bin is monotonic in the score. Lower scores are distributed
    round-robin over the underflow bins, because repeated increments of one counter stall the CPU.
    """
    dtype, minimum = scores.dtype.type, positive_scores[0]
    scale = dtype((bin_count - _UNDERFLOW_BINS - 1) / max(positive_scores[-1] - minimum, 1e-30))
    for index in range(len(scores)):
        position = (scores[index] - minimum) * scale + dtype(_UNDERFLOW_BINS)
        underflow_bin = dtype(np.int32(index) & np.int32(_UNDERFLOW_BINS - 1))
        out[index] = np.int32(min(max(position, underflow_bin), dtype(bin_count)))


@compile_kernel
def _merge_sorted_scores(
    lower_counts: np.ndarray, unbinned: np.ndarray, positive_scores: np.ndarray, negative_count: int
) -> tuple[float, float]:
    """Return the AUC and the average precision, by merging the two sorted score arrays."""
    tie_start = tie_end = lower_positive_count = 0  # unbinned[tie_start:tie_end] equals the score
    concordant_pairs = precision_sum = 0.0
    for index, score in enumerate(positive_scores):
        if index == 0 or score > positive_scores[index - 1]:
            tie_start, lower_positive_count = tie_end, index
            while tie_start < len(unbinned) and unbinned[tie_start] < score:
                tie_start += 1
            tie_end = tie_start
            while tie_end < len(unbinned) and unbinned[tie_end] == score:
                tie_end += 1
        true_positives = len(positive_scores) - lower_positive_count
        false_positives = negative_count - lower_counts[index] - tie_start
        concordant_pairs += lower_counts[index] + (tie_start + tie_end) / 2
        precision_sum += true_positives / (true_positives + false_positives)
    positive_count = len(positive_scores)
    return concordant_pairs / (negative_count * positive_count), precision_sum / positive_count
