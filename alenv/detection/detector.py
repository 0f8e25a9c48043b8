"""The trained patch detector, and its file format: versioned plain JSON."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace
from PIL import Image
from scipy.special import expit

from alenv.config.registry import list_built_in_configs
from alenv.detection.output_directory import DETECTOR_FILE, read_struct, write_struct
from alenv.errors import AlenvError
from alenv.features.extractors import Extractor
from alenv.media import images
from alenv.media.images import MAX_WORKING_SIDE, PATCH_SIZE

_FORMAT_VERSION = 1

SideLength = Annotated[int, Meta(ge=PATCH_SIZE, le=MAX_WORKING_SIDE, multiple_of=PATCH_SIZE)]


class Detector(Struct, frozen=True):
    """Logistic regression on each patch's features: `sigmoid((features - mean) @ weights + bias)`.

    The attribute names are the keys of `detector.json`.

    Attributes:
        features: The extractor's name, as in `--features`.
        model: The extractor's network, as in `--model`, or empty for its default.
        fingerprint: The extractor's settings, including the digest of its network's weights.
        size: The (width, height) to which a frame is resized.
        levels: The black and white levels of high-bit-depth training frames, if there were any.
        channels: The names of the extra channels that each frame requires.
        threshold: The probability from which masks and outlines count a patch as an obstacle.
        bias: The intercept.
        mean: The mean of each feature, [features].
        weights: The coefficient of each feature, [features].
    """

    features: str
    model: str
    fingerprint: dict[str, Any]
    size: tuple[SideLength, SideLength]
    levels: images.Levels | None
    channels: list[str]
    threshold: Annotated[float, Meta(ge=0, le=1)]
    bias: float
    mean: list[float]
    weights: list[float]

    def __post_init__(self) -> None:
        if len(self.mean) != len(self.weights):
            raise ValueError(
                f"`mean` has length {len(self.mean)}, but `weights` has length {len(self.weights)}"
            )

    def __repr__(self) -> str:
        return f"Detector({self.features!r}, size={self.size}, threshold={self.threshold:.3g})"

    @property
    def extractor(self) -> Extractor:
        """The feature extractor that `features` and `model` name."""
        return create_extractor(self.features, self.model)

    def predict(self, rgb: Any, channels: Mapping[str, Any] | None = None) -> np.ndarray:
        """Compute the obstacle probability of each patch of an image.

        Args:
            rgb: [height, width, 3] uint8, of any size.
            channels: A [height, width] array for each name in `self.channels`.

        Returns:
            Probabilities of shape [rows, columns], on a grid that covers the whole image.

        Raises:
            AlenvError: If `rgb` has another shape or type, or `channels` has other names.
        """
        color, channels = np.asarray(rgb), channels or {}
        if color.ndim != 3 or color.shape[2] != 3 or color.dtype != np.uint8 or not color.size:
            raise AlenvError(
                f"rgb must be [height, width, 3] uint8; got {list(color.shape)} {color.dtype}."
            )
        self.validate_channels(channels)
        resized_channels = {
            name: self._resize_array(np.asarray(channels[name], np.float32))
            for name in self.channels
        }
        pixels = images.FramePixels(self._resize_array(color), resized_channels)
        views = self.extractor.extract_frame_views(pixels)
        return self.compute_probabilities(np.hstack(list(views.values())))

    def compute_probabilities(self, features: np.ndarray) -> np.ndarray:
        """Compute obstacle probabilities from patch features.

        Args:
            features: [..., patches, features].

        Returns:
            Probabilities of shape [..., rows, columns].

        Raises:
            AlenvError: If the number of features differs from the number of weights.
        """
        if features.shape[-1] != len(self.weights):
            raise AlenvError(
                f"The detector expects {len(self.weights)} features per patch; "
                f"got {features.shape[-1]}."
            )
        log_odds = (features - np.array(self.mean)) @ self.weights + self.bias
        return expit(log_odds).reshape(*features.shape[:-2], *images.get_patch_grid(self.size))

    def mask(self, probabilities: np.ndarray, size: images.Size) -> np.ndarray:
        """Interpolate patch probabilities bilinearly to pixels, and apply `threshold`.

        Args:
            probabilities: [rows, columns], from `predict`.
            size: The (width, height) of the mask.

        Returns:
            [height, width] bool, true for obstacle pixels.
        """
        probability_map = Image.fromarray(probabilities.astype(np.float32))
        return np.asarray(probability_map.resize(size, Image.Resampling.BILINEAR)) >= self.threshold

    def validate_channels(self, channels: Mapping[str, Any]) -> None:
        """Raise `AlenvError` unless the keys of `channels` are the names in `self.channels`."""
        if set(channels) != set(self.channels):
            raise AlenvError(
                f"The detector was trained with the extra channels {self.channels}; "
                f"got {list(channels)}."
            )

    @classmethod
    def read_json(cls, path: Path) -> "Detector":
        """Read a detector file. Unlike `load_detector`, this does not check the extractor."""
        return read_struct(path, cls, _FORMAT_VERSION)

    def write_json(self, path: Path) -> None:
        """Write the detector file to `path`."""
        write_struct(path, self, _FORMAT_VERSION)

    def _resize_array(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(images.resize_image(Image.fromarray(pixels), self.size))


def create_extractor(features: str, model: str) -> Extractor:
    """Create the extractor for `--features` and `--model`. An empty `model` is its default."""
    parameters: dict[str, Any] = {"model": model} if model else {}
    return Extractor.from_name(features, **parameters)


def load_detector(
    path: str | os.PathLike[str] = "suggestions",
    features: str | None = None,
    model: str | None = None,
) -> Detector:
    """Load the detector that `alenv suggest` saved.

    Args:
        path: The output directory of `alenv suggest`, or the self-contained `detector.json`.
        features: The name of the custom extractor, if the detector uses one. A name in the file
            alone never causes an import.
        model: The network's current directory, if it has moved since training.

    Returns:
        The detector.

    Raises:
        AlenvError: If the file is missing or invalid, if it needs a custom extractor and
            `features` is not set, or if the extractor's fingerprint has changed.
    """
    file_path = Path(path).expanduser()
    file_path = file_path / DETECTOR_FILE if file_path.is_dir() else file_path
    if not file_path.is_file():
        raise AlenvError(
            f"No detector file at {path}. `alenv suggest --masks ...` writes {DETECTOR_FILE} once "
            "an obstacle is labelled."
        )
    stored = Detector.read_json(file_path)
    if not features and stored.features not in list_built_in_configs("features"):
        raise AlenvError(
            f"{file_path} requires the extractor {stored.features!r:.80}, which is not built in. "
            "If you trust its code, pass its name as --features, or as features= in Python."
        )
    detector = replace(stored, features=features or stored.features, model=model or stored.model)
    if detector.extractor.settings != stored.fingerprint:
        raise AlenvError(
            f"The fingerprint in {file_path} differs from that of the extractor "
            f"{detector.model or detector.features}. Restore the extractor, or retrain with "
            "`alenv suggest -k 0`."
        )
    return detector
