"""The PCA residual, after SubspaceAD (Lendering, Akdag and Bondarev, 2026).

SubspaceAD detects defects by the error of reconstructing patch features from a subspace. Here the
subspace is fitted on the whole unlabelled pool, so the order of the actions is fixed.
"""

import numpy as np

from alenv.agent import Observation, masked_argmax
from alenv.errors import validate_integer
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem


class Residual:
    """Selects the action whose patches have the largest reconstruction error under PCA.

    Args:
        problem: The query problem.
        rng: The source of tie-breaking.
        components: The dimension of the subspace. If None, it is a sixth of the feature count,
            which is 64 for DINOv2's 384 features.
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.
    """

    kind = "query"

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        components: int | None = None,
        pooling: str = "topk",
        k: int = 8,
    ) -> None:
        self.problem, self.rng = problem, rng
        feature_count = problem.shape[2]
        if components is None:
            components = feature_count // 6
        component_count = validate_integer("components", components, 0, feature_count - 1)
        self.residuals = problem.residual(component_count)  # [images, patches]
        self.scores = problem.pool_patch_scores(self.residuals, Pooling(pooling, k))

    def act(self, observation: Observation) -> int:
        """Return the legal action with the highest pooled residual."""
        return masked_argmax(self.scores, observation["action_mask"], self.rng)

    def explain(self, action: int) -> np.ndarray:
        """Return the squared residual of each patch in the image of `action`."""
        return self.residuals[self.problem.get_action_images(action)]
