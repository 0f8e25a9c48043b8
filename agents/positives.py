"""Most likely positive: a rule for rare classes, as used in SEALS (Coleman and others, AAAI 2022).

For speed, SEALS scores only the nearest neighbours of the labelled samples. Here the whole pool is
scored, and patch scores are pooled into action scores.
"""

from typing import Any

import numpy as np

from alenv.agents.uncertainty import Uncertainty
from alenv.query.committee import Committee
from alenv.query.logistic import compute_sigmoid


class Positives(Uncertainty):
    """Selects the action whose patches have the highest predicted probability of an obstacle.

    Args:
        problem: The query problem.
        rng: The source of tie-breaking.
        start: The agent that acts until both classes are labelled.
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.
    """

    kind = ("query",)

    def score_patches(self, model: Committee, images: Any, patches: Any = None) -> np.ndarray:
        """Return the probability of the positive class for each of the selected patches."""
        logits = model.compute_logits(images, patches)[0]
        return compute_sigmoid(logits.astype(float))  # float32 would round large logits to a tie
