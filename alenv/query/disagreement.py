"""Measures of uncertainty, and of disagreement in a committee. Entropies are in nats."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from alenv.errors import validate_choice
from alenv.kernels.classification import find_best_rows
from alenv.kernels.jit import compile_kernel
from alenv.kernels.vector_math import MAX_LOGIT, compute_complement_log_loss, compute_negative_exp
from alenv.query.logistic import compute_sigmoid
from alenv.query.pooling import Pooling

if TYPE_CHECKING:
    from alenv.query.committee import Committee

DisagreementMeasure = Callable[[np.ndarray], np.ndarray]  # log-odds [members, ...] -> [...]

_MEMBERS_PER_PRODUCT = 100  # each factor is at most 2, and the product must fit in float32
_TILE_PATCHES = 8192  # interpreter overhead dominates on smaller tiles
_BLOCK_PATCHES = 512  # the running sums of a block fit in the L1 cache


def compute_kl_to_mean(logits: np.ndarray) -> np.ndarray:
    """Compute the mean KL divergence of the members' predictions from their mean prediction.

    It equals the entropy of the mean prediction minus the mean of the members' entropies.

    Args:
        logits: Log-odds of shape [members, ...].

    Returns:
        Shape [...], in float32.
    """
    rows = np.ascontiguousarray(logits, np.float32).reshape(len(logits), -1)
    probability, product, remainder = _compute_kl_terms(rows)
    divergence = (
        remainder - probability * np.log(probability) - np.log(product) / np.float32(len(rows))
    )
    return np.maximum(divergence, 0).reshape(logits.shape[1:])


def compute_vote_entropy(logits: np.ndarray) -> np.ndarray:
    """Compute the entropy of the members' votes, from log-odds [members, ...] to shape [...]."""
    return _compute_binary_entropy((logits > 0).mean(axis=0, dtype=np.float32))


def compute_logit_entropy(logits: np.ndarray) -> np.ndarray:
    """Compute the entropy of each prediction, with equal precision for both signs of `logits`."""
    return _compute_binary_entropy(compute_sigmoid(-abs(logits)))


def compute_class_entropy(probabilities: np.ndarray, axis: int = 0) -> np.ndarray:
    """Compute the entropy of `probabilities` along the class axis `axis`."""
    terms = np.log(np.maximum(probabilities, 1e-37))
    terms *= probabilities
    return -terms.sum(axis=axis)


def compute_class_kl_to_mean(probabilities: np.ndarray) -> np.ndarray:
    """Compute `compute_kl_to_mean` from probabilities [members, classes, ...], as shape [...]."""
    mean_entropy = compute_class_entropy(probabilities, axis=1).mean(axis=0)
    return np.maximum(compute_class_entropy(probabilities.mean(axis=0)) - mean_entropy, 0)


def compute_class_vote_entropy(scores: np.ndarray) -> np.ndarray:
    """Compute the entropy of the members' votes, from scores [members, classes, ...] to [...]."""
    votes = np.array([find_top_two(member_scores)[0] for member_scores in scores])
    shares = [(votes == label).mean(axis=0, dtype=np.float32) for label in range(scores.shape[1])]
    return compute_class_entropy(np.array(shares))


def find_top_two(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the best class of each patch, and its lead over the second best.

    Args:
        scores: Shape [classes, ...].

    Returns:
        The first class with the highest score, and the margin in float32, each of shape [...].
    """
    rows = np.ascontiguousarray(scores, np.float32).reshape(len(scores), -1)
    best_classes, margins = find_best_rows(rows)
    return best_classes.reshape(scores.shape[1:]), margins.reshape(scores.shape[1:])


_MEASURES = {"kl": compute_kl_to_mean, "vote_entropy": compute_vote_entropy}


def get_disagreement_measure(name: str) -> DisagreementMeasure:
    """Return the measure "kl" or "vote_entropy".

    Raises:
        AlenvError: If `name` is unknown.
    """
    return _MEASURES[validate_choice("disagreement", name, _MEASURES)]


def score_disagreement(
    committee: "Committee", measure: DisagreementMeasure, pooling: Pooling, mask: np.ndarray
) -> np.ndarray:
    """Score each action by the committee's pooled disagreement on its patches.

    Args:
        committee: The fitted members.
        measure: The disagreement on one patch.
        pooling: The reduction over the patches of an action.
        mask: The action mask, of shape [actions].

    Returns:
        Shape [actions], with -inf where `mask` is 0.
    """
    image_count, patch_count, _ = committee.problem.shape
    step = max(1, _TILE_PATCHES // patch_count)
    tiles = (np.s_[start : start + step] for start in range(0, image_count, step))
    scores = committee.problem.pool_patch_scores(
        lambda images: measure(committee.compute_logits(images)), pooling, tiles
    )
    return np.where(mask, scores, -np.inf)


def _compute_binary_entropy(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, 1e-37, 1 - 1e-7)
    return -probabilities * np.log(clipped) - (1 - probabilities) * np.log1p(-clipped)


@compile_kernel(fastmath={"contract", "nnan", "nsz"}, error_model="numpy")
def _compute_kl_terms(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the three terms of `compute_kl_to_mean`, each [patches], for [members, patches].

    A member's entropy is `log(1 + odds) + margin * probability`, with the odds and the probability
    of its less probable class. The sum of the first terms is computed as the logarithm of a
    product, which needs one logarithm for each patch. The product is accumulated as `product - 1`,
    which preserves the precision of small odds.
    """
    (member_count, patch_count), one = logits.shape, np.float32(1)
    terms, member_weight = np.empty((3, patch_count), np.float32), one / np.float32(member_count)
    for start in range(0, patch_count, _BLOCK_PATCHES):
        block_size = min(_BLOCK_PATCHES, patch_count - start)
        sums = np.zeros((4, block_size), np.float32)
        positive, negative, entropy, excess = sums[0], sums[1], sums[2], sums[3]
        for member in range(member_count):
            row = logits[member, start : start + block_size]
            for patch in range(block_size):
                margin = min(abs(row[patch]), np.float32(MAX_LOGIT))
                odds = compute_negative_exp(margin)
                probability = odds / (one + odds)
                positive[patch] += probability if row[patch] < 0 else one - probability
                negative[patch] += one - probability if row[patch] < 0 else probability
                entropy[patch] += margin * probability
                excess[patch] += odds + odds * excess[patch]
            if (member + 1) % _MEMBERS_PER_PRODUCT == 0:
                for patch in range(block_size):
                    entropy[patch], excess[patch] = entropy[patch] + np.log1p(excess[patch]), 0
        means, products, remainders = terms[0, start:], terms[1, start:], terms[2, start:]
        for patch in range(block_size):
            mean = min(positive[patch], negative[patch]) * member_weight
            product = one + excess[patch]
            rounding_error = (excess[patch] - (product - one)) / product
            means[patch], products[patch] = mean, product
            remainders[patch] = (one - mean) * compute_complement_log_loss(mean) - member_weight * (
                entropy[patch] + rounding_error
            )
    return terms[0], terms[1], terms[2]
