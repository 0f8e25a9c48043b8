"""The data that a query agent receives when it is constructed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from alenv.agent import Observation, require_access
from alenv.kernels.features import standardize_features
from alenv.kernels.linear_model import LinearModel
from alenv.labels import BINARY_SCHEMA, LabelSchema
from alenv.query.learners import resolve_query_learner
from alenv.query.observation import get_revealed
from alenv.query.passes import Predictor, compute_residuals, make_pool_predictor
from alenv.query.pooling import Pooling
from alenv.tasks.pool import FeatureMoments, Pool
from alenv.tasks.prompt import Prompt
from alenv.tasks.scaling import Scaling, compute_principal_axes, fit_scaling
from alenv.utils.arrays import as_read_only

_MAX_CACHED_INPUT_VALUES = 2**28  # 1 GiB in float32


class OracleData(NamedTuple):
    """The data that requires `access = "oracle"`.

    Attributes:
        labels: The labels of the whole pool, of shape [images, patches].
        score: Returns the test score of a fitted model, by the environment's metric.
    """

    labels: np.ndarray
    score: Callable[[Any], float]


class PrincipalComponents(NamedTuple):
    """The principal components of a pool's standardized features, by decreasing variance.

    Attributes:
        variances: Shape [features].
        axes: Orthonormal columns, of shape [features, features].
    """

    variances: np.ndarray
    axes: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class QueryProblem:
    """One seed's pool. It is constant and read-only, and has labels only for an oracle.

    A patch has three representations. *Features* are the values that the task stores.
    *Standardized* features have the pool's mean subtracted, and are z-scores if the learner takes
    z-scores. *Inputs* are features after `scaling`, as learners take them.

    A parameter `images` is an index, a list or a slice of the pool's images, and `actions` is the
    same for actions. A scalar index drops the corresponding axis of the result.

    An action labels a group of patches, which in image query is one image. Only the members with
    `action` in their name, `summary`, `get_patch_indices` and `pool_patch_scores` depend on the
    grouping.

    Attributes:
        pool: The stored features.
        scaling: The map from features to inputs.
        image_means: The mean input over the patches of each image, of shape [images, inputs].
        views: The feature columns of each sensor.
        grid: The numbers of patch rows and columns in an image.
        budget: The number of picks.
        make_learner: Returns an unfitted classifier of inputs.
        examples: The number of picks that are labelled before the first step.
        label_schema: The classes of the task.
        batch: The number of picks after which their labels are revealed.
        is_binary: Whether a model has one output, the log-odds of an obstacle.
    """

    pool: Pool
    scaling: Scaling
    image_means: np.ndarray
    views: Mapping[str, Sequence[int]]
    grid: tuple[int, int]
    budget: int
    make_learner: Callable[[], Any]
    examples: int = 0
    label_schema: LabelSchema = BINARY_SCHEMA
    batch: int = 1
    _prompt: Prompt | None = None
    _oracle_data: OracleData | None = None
    _residual_cache: dict[int, np.ndarray] = field(default_factory=dict, init=False)
    kind: ClassVar[str] = "query"
    is_binary: ClassVar[bool] = True

    @classmethod
    def from_features(
        cls,
        features: Any,
        views: Mapping[str, Sequence[int]],
        grid: tuple[int, int],
        budget: int,
        learner: Any = None,
        prompt: Prompt | None = None,
        scaling: Scaling | None = None,
        means: np.ndarray | None = None,
    ) -> Self:
        """Create a binary problem on all images of `features`, in order and without a copy.

        The features are not read if both `scaling` and `means` are set.

        Args:
            features: An array of shape [images, patches, features], or a reader indexed like one.
            views: The feature columns of each sensor.
            grid: The numbers of patch rows and columns in an image.
            budget: The number of picks.
            learner: A learner as `resolve_query_learner` accepts it.
            prompt: The description of the target, for agents with prompt access.
            scaling: A fitted scaling. By default, it is fitted on `features`.
            means: The mean features of each image, of shape [images, features].
        """
        pool, (make_learner, rule) = Pool(features), resolve_query_learner(learner)
        if scaling is None or means is None:
            moments = FeatureMoments.from_features(features)
            scaling, means = scaling or fit_scaling(pool, moments, rule), moments.means
        image_means = as_read_only(scaling(means, np.float32))
        return cls(pool, scaling, image_means, views, grid, budget, make_learner, _prompt=prompt)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of images, of patches in an image, and of features."""
        return self.pool.shape

    @property
    def features(self) -> np.ndarray:
        """The stored features, of shape [images, patches, features].

        They can be float16, on which NumPy is slow. The methods of this class are not.
        """
        return as_read_only(self.pool.read_features(np.s_[:]))

    @property
    def prompt(self) -> Prompt:
        """The description of the target. Raises `AlenvError` without prompt or oracle access."""
        return require_access(self._prompt, "prompt", "prompt")

    @property
    def hidden(self) -> OracleData:
        """The pool's labels and the test score. Raises `AlenvError` without oracle access."""
        return require_access(self._oracle_data, "hidden", "oracle")

    # Patches

    def iter_tiles(self) -> Iterator[slice]:
        """Yield slices of images that partition the pool, each small enough for the CPU cache."""
        return self.pool.iter_tiles()

    def read_features(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return `features[images]` or `features[images, patches]`, with float16 as float32."""
        features = self.pool.read_features(images, patches)
        return standardize_features(features) if features.dtype == np.float16 else features

    def standardised(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return standardized features in float32.

        Args:
            images: The images to read.
            patches: Patch indices that broadcast with `images`, or None for all patches.

        Returns:
            Shape [images, patches, features], or [..., features] if `patches` is set.
        """
        features = self.pool.read_features(images, patches)
        return standardize_features(features, self.scaling.mean, self.scaling.factor)

    def inputs(self, images: Any, dtype: Any = np.float64) -> np.ndarray:
        """Return learner inputs. Principal components are expensive, so float32 ones are cached.

        Args:
            images: The images to read.
            dtype: `np.float32` or `np.float64`.

        Returns:
            Shape [images, patches, inputs].
        """
        if self.scaling.axes is None or dtype != np.float32 or self._input_cache is None:
            return self.scaling(self.pool.read_features(images), dtype)
        inputs, is_cached = self._input_cache
        requested = np.ravel(np.arange(len(inputs))[images])
        for image in requested[~is_cached[requested]]:
            inputs[image] = self.scaling(self.pool.read_features(image), dtype)
            is_cached[image] = True
        return as_read_only(inputs)[images]

    def get_patch_inputs(self, images: Any, patches: Any, dtype: Any = np.float32) -> np.ndarray:
        """Return the inputs of single patches, [..., inputs]. `images` and `patches` broadcast."""
        return self.scaling(self.pool.read_features(images, patches), dtype)

    @cached_property
    def _input_cache(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Memory for all inputs and a mask of the cached images, or None if it is too large."""
        shape = (*self.shape[:2], self.scaling.input_count)
        if np.prod(shape) > _MAX_CACHED_INPUT_VALUES:
            return None
        return np.empty(shape, np.float32), np.zeros(shape[0], bool)

    def labelled(
        self, observation: Observation, dtype: Any = np.float64
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the training set: the patches that are revealed and not ignored.

        Args:
            observation: The current observation.
            dtype: The dtype of the inputs, `np.float32` or `np.float64`.

        Returns:
            The inputs, of shape [patches, inputs], and the class indices, of shape [patches].
        """
        actions, label_rows = get_revealed(observation)
        labels = label_rows.flatten()
        inputs = self.get_action_inputs(actions, dtype)
        inputs, has_class = inputs.reshape(len(labels), self.scaling.input_count), labels >= 0
        return (inputs, labels) if has_class.all() else (inputs[has_class], labels[has_class])

    def make_predictor(self, model: LinearModel) -> Predictor:
        """Create a function that applies `model` to the stored features without computing inputs.

        Args:
            model: A model of inputs.

        Returns:
            A function from `images` to outputs of shape [outputs, images, patches] in float32. With
            the second argument `patches`, which broadcasts with `images`, it is [outputs, ...].
        """
        feature_model = self.scaling.to_feature_model(model)
        return make_pool_predictor(self.pool, self.scaling.mean, feature_model)

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Compute the dot products of all standardized features with `vectors`.

        Args:
            vectors: Shape [vectors, features].

        Returns:
            Shape [vectors, images, patches], in float32.
        """
        model = LinearModel.from_weights(vectors * self.scaling.factor)
        predict = make_pool_predictor(self.pool, self.scaling.mean, model)
        return np.concatenate([predict(tile) for tile in self.iter_tiles()], axis=1)

    @cached_property
    def covariance(self) -> np.ndarray:
        """The covariance of the inputs over the pool's patches, of shape [inputs, inputs]."""
        scaling = self.scaling
        if scaling.variances is None:
            return self.pool.compute_covariance(scaling.mean, scaling.factor)
        return np.diag(scaling.variances[: scaling.input_count] / scaling.scale**2)

    @cached_property
    def principal_components(self) -> PrincipalComponents:
        """The components of `scaling` if it has any, and otherwise an estimate from the pool."""
        scaling = self.scaling
        if scaling.variances is not None and scaling.axes is not None:
            return PrincipalComponents(scaling.variances, scaling.axes)
        covariance = self.pool.compute_covariance(scaling.mean, scaling.factor, sampled=True)
        return PrincipalComponents(*compute_principal_axes(covariance, len(covariance)))

    def residual(self, count: int) -> np.ndarray:
        """Return the squared norm of standardized features outside the leading components.

        Args:
            count: The number of principal components to remove. 0 gives the whole squared norm.

        Returns:
            A cached read-only array of shape [images, patches].
        """
        if count not in self._residual_cache:
            axes = self.principal_components.axes[:, :count]
            self._residual_cache[count] = compute_residuals(self.pool, self.scaling, axes)
        return self._residual_cache[count]

    # Actions

    @property
    def action_count(self) -> int:
        """The number of actions."""
        return self.shape[0]

    @property
    def action_patch_count(self) -> int:
        """The number of patches that one action labels."""
        return self.shape[1]

    @property
    def max_pick_count(self) -> int:
        """The number of rows of an observation's `picks` and `labels`."""
        return self.examples + self.budget

    @property
    def summary(self) -> np.ndarray:
        """The mean input over the patches of each action, of shape [actions, inputs]."""
        return self.image_means

    def get_action_means(self, actions: Any) -> np.ndarray:
        """Return `summary[actions]`, without computing the other rows."""
        return self.image_means[actions]

    def read_action_labels(self, labels: np.ndarray, actions: Any) -> np.ndarray:
        """Return the rows that `actions` reveal of `labels`, an [images, patches] array."""
        return labels[actions]

    def get_action_patches(self, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the image indices, [actions, 1], and patch indices, [actions, action patches]."""
        actions = self._as_indices(actions)[..., None]
        images, patches = self.get_patch_indices(actions, np.arange(self.action_patch_count))
        return images, np.broadcast_arrays(images, patches)[1]

    def get_action_padding(self, actions: Any) -> np.ndarray:
        """Return True where an action repeats a patch as padding: [actions, action patches]."""
        return np.zeros((*self._as_indices(actions).shape, self.action_patch_count), bool)

    def read_action_features(self, actions: Any) -> np.ndarray:
        """Return features of shape [actions, action patches, features], with float16 as float32."""
        return self.read_features(actions)

    def get_action_inputs(self, actions: Any, dtype: Any = np.float64) -> np.ndarray:
        """Return learner inputs of shape [actions, action patches, inputs] in `dtype`."""
        return self.inputs(actions, dtype)

    def get_action_images(self, actions: Any) -> Any:
        """Return the index of the image that contains each action, in the shape of `actions`."""
        return actions

    def get_patch_indices(self, actions: Any, offsets: Any) -> tuple[Any, Any]:
        """Convert positions within actions to positions in the pool.

        Args:
            actions: Action indices.
            offsets: Indices into the actions' label rows, which broadcast with `actions`.

        Returns:
            The image indices and the patch indices, which index an [images, patches] array.
        """
        return actions, offsets

    def group_by_action(self, values: np.ndarray) -> np.ndarray:
        """Rearrange `values` from [images, patches, ...] to [actions, action patches, ...].

        `values` can cover the whole pool or one tile. The result can share its memory.
        """
        return values

    def pool_patch_scores(
        self,
        patch_scores: np.ndarray | Callable[[Any], np.ndarray],
        pooling: Pooling,
        tiles: Iterable[slice] | None = None,
    ) -> np.ndarray:
        """Reduce patch scores to action scores.

        Args:
            patch_scores: An array of shape [images, patches], or a function that returns those
                scores for a slice of images. NaN excludes a patch.
            pooling: The reduction over the patches of an action.
            tiles: The slices to call the function with. The default is `iter_tiles()`.

        Returns:
            Shape [actions].
        """
        if callable(patch_scores):
            tiles = self.iter_tiles() if tiles is None else tiles
            return np.concatenate(
                [self.pool_patch_scores(patch_scores(tile), pooling) for tile in tiles]
            )
        scores = self.group_by_action(patch_scores)
        return pooling(self._exclude_padding(scores))

    def _exclude_padding(self, scores: np.ndarray) -> np.ndarray:
        """Return the result of `group_by_action` with NaN at the padding."""
        return scores

    def _as_indices(self, actions: Any) -> np.ndarray:
        if isinstance(actions, slice):
            return np.arange(*actions.indices(self.action_count))
        return np.asarray(actions, np.intp)
