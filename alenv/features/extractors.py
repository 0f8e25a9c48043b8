"""Applies a built-in or user-defined feature extractor to patches of frames or cells of scenes.

A tile extractor is a function, or a callable instance, from tiles, [n, height, width, 3] uint8, to
[n, features]. An extractor that needs the context of a patch implements `FrameExtractor`, and one
that runs a network also implements `NetworkExtractor`.

An extractor class may declare these optional attributes:

- `learner`: the name of the default query learner for its features.
- `views`: a slice of the feature columns for each view. The default is a single view.
- `patch_dtype`: the dtype in which patch features are stored.
- `get_fingerprint_parameters(**parameters)`: what a fingerprint contains in their place.
- `cell_settings`: additional (name, value) pairs for the fingerprint of cell features.
"""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

from alenv.config.component import ComponentSpec, resolve_component
from alenv.config.source_hashing import hash_component_source
from alenv.errors import AlenvError
from alenv.features.execution import ExecutionPlan, make_execution_plan, select_device
from alenv.features.patch_features import compute_channel_features
from alenv.media.images import PATCH_SIZE, FramePixels, split_into_tiles

_Z_SCORING_LEARNER = "logistic"  # the only learner that rescales features of arbitrary units


@runtime_checkable
class FrameExtractor(Protocol):
    """An extractor that receives whole frames, in batches."""

    def extract_patch_features(self, frames: np.ndarray) -> np.ndarray:
        """Map frames, [n, height, width, 3] uint8, to [n, rows, columns, features]."""


@runtime_checkable
class NetworkExtractor(Protocol):
    """An extractor that runs on a torch device."""

    def load_network(self, device: str) -> None:
        """Load the weights onto `device`. This is called once, before any extraction."""


@dataclass(frozen=True)
class Extractor:
    """A picklable reference to an extractor, which each process instantiates on first use.

    Attributes:
        spec: The extractor's name, target and parameters.
        device: The torch device of a `NetworkExtractor`, or None for the best available one. It
            is not part of any fingerprint.
    """

    spec: ComponentSpec
    device: str | None = None

    @classmethod
    def from_name(cls, name: str, device: str | None = None, **parameters: Any) -> "Extractor":
        """Resolve an extractor.

        Args:
            name: A config in `conf/features`, an entry point, or `module.attribute`.
            device: See the attribute.
            **parameters: Overrides of the extractor's parameters.
        """
        return cls(resolve_component("features", name, parameters), device)

    @property
    def name(self) -> str:
        """The name by which the extractor was resolved."""
        return self.spec.name

    @property
    def parameters(self) -> dict[str, Any]:
        """The extractor's keyword arguments."""
        return self.spec.parameters

    @property
    def is_built_in(self) -> bool:
        """Whether the extractor is part of alenv."""
        return self.spec.target.startswith("alenv.")

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The values that identify its patch features in a fingerprint."""
        source = {} if self.is_built_in else {"source": hash_component_source(self.spec)}
        parameters = self._get_declared("get_fingerprint_parameters", dict)(**self.parameters)
        return {"extractor": self.spec.target.rpartition(".")[2], **parameters, **source}

    @property
    def cell_settings(self) -> dict[str, Any]:
        """The values that identify its cell features in a fingerprint."""
        return self.settings | dict(self._get_declared("cell_settings", ()))

    @property
    def learner(self) -> list[Any]:
        """The default query learner for these features, as [name, parameter overrides]."""
        return [self._get_declared("learner", _Z_SCORING_LEARNER), {}]

    @property
    def supports_channels(self) -> bool:
        """Whether the features of extra channels, which have other units, may be appended."""
        return self.learner[0] == _Z_SCORING_LEARNER

    @property
    def worker_count(self) -> int:
        """The number of processes that may run the extractor, or -1 for one on each core."""
        return self.get_execution_plan().worker_count

    def get_execution_plan(self) -> ExecutionPlan:
        """Instantiate the extractor, and return how to parallelize it.

        Raises:
            AlenvError: If an optional dependency or the model is unavailable.
        """
        if isinstance(self._get_instance(), NetworkExtractor):
            return make_execution_plan(self.device)
        return ExecutionPlan()

    def extract_batch_views(self, frames: Sequence[FramePixels]) -> list[dict[str, np.ndarray]]:
        """Compute the patch features of a batch of frames.

        Args:
            frames: One or more frames of the same size.

        Returns:
            For each frame, its views by name, each of shape [patches, features]: first the
            extractor's own, then one for each extra channel.

        Raises:
            AlenvError: If the extractor does not support the frames' channels, or its output has
                the wrong shape or is not finite.
        """
        if frames[0].channels and not self.supports_channels:
            raise AlenvError(
                f"--features={self.name} does not support extra channels. Use paper or rich."
            )
        height, width, _ = frames[0].color.shape
        patch_count = (height // PATCH_SIZE) * (width // PATCH_SIZE)
        dtype = self._get_declared("patch_dtype", np.float32)
        view_columns = self._get_declared("views", {self.name: slice(None)})
        batch_views = []
        for frame, output in zip(frames, self._extract_patches(frames), strict=True):
            features = self._validate_output(output, patch_count, dtype)
            views = {name: features[:, columns] for name, columns in view_columns.items()}
            for name, channel in frame.channels.items():
                if name in views:
                    raise AlenvError(f"The channel name {name!r} is already a view. Rename it.")
                channel_features = compute_channel_features(split_into_tiles(channel))
                views[name] = self._validate_output(channel_features, patch_count, dtype)
            batch_views.append(views)
        return batch_views

    def extract_frame_views(self, frame: FramePixels) -> dict[str, np.ndarray]:
        """Return the result of `extract_batch_views` for a single frame."""
        return self.extract_batch_views([frame])[0]

    def extract_scene_cells(self, scene: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
        """Compute the features of each cell of a scene from that cell's pixels alone.

        Args:
            scene: Shape [height, width, 3], uint8.
            grid: The rows and columns of cells.

        Returns:
            Shape [cells, features], float32.

        Raises:
            AlenvError: If this is not a tile extractor, or its output is invalid.
        """
        instance = self._get_instance()
        if not callable(instance):
            raise AlenvError(
                f"--features={self.name} supports only patches. For cells use hog or rich."
            )
        cells = split_into_tiles(scene, scene.shape[0] // grid[0], scene.shape[1] // grid[1])
        return self._validate_output(instance(cells), len(cells), np.float32)

    def _extract_patches(self, frames: Sequence[FramePixels]) -> list[Any]:
        instance = self._get_instance()
        if not isinstance(instance, FrameExtractor):
            return [instance(split_into_tiles(frame.color)) for frame in frames]
        features = instance.extract_patch_features(np.stack([frame.color for frame in frames]))
        return [frame_features.reshape(-1, features.shape[-1]) for frame_features in features]

    def _get_declared(self, attribute: str, default: Any) -> Any:
        return getattr(self.spec.load_target(), attribute, default)

    def _get_instance(self) -> Any:
        return _create_instance(
            self.spec.load_target(),
            json.dumps(self.parameters),
            json.dumps(self.settings),
            self.device,
        )

    def _validate_output(self, features: Any, row_count: int, dtype: Any) -> np.ndarray:
        with np.errstate(over="ignore"):  # an overflow becomes infinite, which is rejected below
            features = np.asarray(features, dtype)
        if features.ndim != 2 or len(features) != row_count or not np.isfinite(features).all():
            raise AlenvError(
                f"--features={self.name} returned shape {list(features.shape)} with "
                f"{np.sum(~np.isfinite(features))} non-finite values; expected finite features of "
                f"shape [{row_count}, any]."
            )
        return features


@lru_cache(maxsize=4)
def _create_instance(target: Any, parameters: str, settings: str, device: str | None) -> Any:
    """`settings` only extends the cache key, so that weights replaced on disk are reloaded."""
    bound_target = partial(target, **json.loads(parameters))
    instance = bound_target() if inspect.isclass(target) else bound_target
    if isinstance(instance, NetworkExtractor):
        instance.load_network(device or select_device())
    return instance
