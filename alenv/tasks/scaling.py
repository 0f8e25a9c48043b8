"""The map from patch features to learner inputs, fitted on one seed's pool."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from alenv.errors import Unfit
from alenv.kernels.features import standardize_features
from alenv.kernels.linear_model import LinearModel
from alenv.tasks.pool import FeatureMoments, Pool
from alenv.utils.arrays import as_read_only


class ScalingRule(NamedTuple):
    """The scaling that a learner requires. The default is z-scores.

    Attributes:
        components: The number of leading principal components to keep, or None for no reduction.
        whiten: If True, divide each principal component by the square root of its variance plus
            the mean variance. If False, components share one scale.
    """

    components: int | None = None
    whiten: bool = False

    def count_inputs(self, feature_count: int) -> int:
        """Return the number of learner inputs for patches with `feature_count` features.

        Raises:
            Unfit: If `components` exceeds `feature_count`.
        """
        if (self.components or 0) > feature_count:
            raise Unfit(
                f"the learner's components={self.components} exceeds the task's "
                f"{feature_count} features"
            )
        return self.components or feature_count


@dataclass(frozen=True, eq=False)
class Scaling:
    """A fitted map from features to inputs. Its arrays are read-only, because agents share them.

    Without `axes`, inputs are the z-scores `(features - mean) / scale`. With `axes`, they are the
    leading principal components, each divided by its `scale`.

    Attributes:
        mean: Shape [features].
        scale: Shape [inputs].
        variances: The variances of all principal components in decreasing order, of shape
            [features], or None for z-scores.
        axes: Orthonormal columns in the same order, of shape [features, features], or None.
    """

    mean: np.ndarray
    scale: np.ndarray
    variances: np.ndarray | None = None
    axes: np.ndarray | None = None

    def __post_init__(self) -> None:
        for array in (self.mean, self.scale, self.variances, self.axes):
            if array is not None:
                array.flags.writeable = False

    @property
    def input_count(self) -> int:
        """The number of inputs."""
        return len(self.scale)

    @cached_property
    def factor(self) -> Any:
        """The multiplier from centered to standardized features.

        It has shape [features] for z-scores. It is 1.0 with `axes`, because features that are
        rotated already share one unit.
        """
        return as_read_only(1 / self.scale) if self.axes is None else 1.0

    @cached_property
    def matrix(self) -> np.ndarray | None:
        """The map from centered features to inputs, [features, inputs], or None for z-scores."""
        if self.axes is None:
            return None
        return as_read_only(self.axes[:, : self.input_count] / self.scale)

    @cached_property
    def _float32_matrix(self) -> np.ndarray:
        return np.asarray(self.matrix, np.float32)

    def __call__(self, features: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
        """Map `features`, of shape [..., features], to inputs of shape [..., inputs] in `dtype`."""
        standardized = standardize_features(features, self.mean, self.factor, dtype)
        if self.matrix is None:
            return standardized
        matrix = self._float32_matrix if dtype == np.float32 else self.matrix
        inputs = standardized.reshape(-1, len(self.mean)) @ matrix
        return inputs.reshape(*features.shape[:-1], self.input_count)

    def to_feature_model(self, model: LinearModel) -> LinearModel:
        """Compose the scaling with a model, so that it can be applied without computing inputs.

        Args:
            model: A model of inputs.

        Returns:
            The model of `features - mean` that has the same outputs.
        """
        if self.matrix is None:
            return LinearModel(model.weights / self.scale, model.intercepts)
        return LinearModel(model.weights @ self.matrix.T, model.intercepts)

    def to_uncentered_model(self, model: LinearModel) -> LinearModel:
        """Convert a model of inputs to the model of the stored features with the same outputs."""
        weights = self.to_feature_model(model).weights
        return LinearModel(weights, model.intercepts - weights @ self.mean)


def fit_scaling(pool: Pool, moments: FeatureMoments, rule: ScalingRule) -> Scaling:
    """Fit a scaling on the images of `pool` only.

    Args:
        pool: The images to fit on.
        moments: The moments of all of `pool.source_features`.
        rule: The type of scaling.

    Raises:
        Unfit: If `rule.components` exceeds the number of features.
    """
    mean, deviation = moments.compute_pool_statistics(pool.source_indices)
    if not (rule.components or rule.whiten):
        return Scaling(mean, deviation)
    # Selecting the leading components needs the exact covariance. Whitening alone keeps all
    # components, so an estimate is sufficient.
    covariance = pool.compute_covariance(mean, sampled=not rule.components)
    variances, axes = compute_principal_axes(covariance, len(mean))
    input_variances = variances[: rule.count_inputs(len(mean))]
    mean_variance = input_variances.mean() or 1.0
    if rule.whiten:
        scale = np.sqrt(input_variances + mean_variance)
    else:
        scale = np.full(len(input_variances), np.sqrt(mean_variance))
    return Scaling(mean, scale, variances, axes)


def compute_principal_axes(
    covariance: np.ndarray, component_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the leading eigenvalues and eigenvectors of a covariance matrix.

    Args:
        covariance: Shape [features, features].
        component_count: The maximum number of components to return.

    Returns:
        The variances in decreasing order, [components], and the axes, [features, components].
        The entry of largest magnitude in each axis is positive, so that signs are reproducible.
    """
    variances, axes = np.linalg.eigh(covariance)
    variances = variances[::-1][:component_count].clip(0)
    axes = axes[:, ::-1][:, :component_count]
    return variances, axes * np.sign(axes[abs(axes).argmax(axis=0), np.arange(len(variances))])
