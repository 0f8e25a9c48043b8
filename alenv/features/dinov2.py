"""Features from DINOv2 (Oquab et al., 2023) or another vision transformer."""

from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from alenv.errors import AlenvError, import_extra
from alenv.features import networks
from alenv.media.images import PATCH_SIZE
from alenv.utils.files import hash_json, read_json

_DEFAULT_WEIGHTS_HASH = "3e710a491ebb67c6"  # `hash_weights` of the default model
_CELL_TOKENS_PER_SIDE = 4
_CELL_BATCH_SIZE = 64
_IMAGENET_NORMALIZATION = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]


class _Backbone(NamedTuple):
    normalization: list[list[float]]  # the default mean and standard deviation of each channel
    forward_options: dict[str, bool]  # required for inputs of arbitrary size


_BACKBONES = {
    "dinov2": _Backbone(_IMAGENET_NORMALIZATION, {}),
    "dinov2_with_registers": _Backbone(_IMAGENET_NORMALIZATION, {}),
    "vit": _Backbone([[0.5] * 3, [0.5] * 3], {"interpolate_pos_encoding": True}),
}


class Dinov2:
    """The last layer's tokens: one for each patch of a frame, or the class token of a cell.

    Args:
        model: A name on the Hugging Face hub, or a directory written by `save_pretrained`. The
            model may be a DINOv2, with or without registers, or a plain ViT.
    """

    learner = "wide"  # features share one scale, and low-variance components separate rare classes
    views: ClassVar = {"dinov2": slice(None)}
    patch_dtype = np.float16
    cell_settings = (("cell_tokens", _CELL_TOKENS_PER_SIDE),)

    def __init__(self, model: str = networks.DINOV2) -> None:
        self._torch = import_extra("torch", "dinov2")
        self._directory = networks.resolve_model_directory(model)
        self._mean, self._deviation = np.array(_read_normalization(self._directory), np.float32)

    def load_network(self, device: str) -> None:
        """Load the weights onto the torch device `device`."""
        self.network = networks.load_network(self._directory, device)

    @staticmethod
    def get_fingerprint_parameters(model: str) -> dict[str, str]:
        """Identify `model` by its weights and normalization, whatever its name or location."""
        if model == networks.DINOV2:  # its revision is pinned
            return {"model": model}
        directory = networks.resolve_model_directory(model)
        identity = [networks.hash_weights(directory), _read_normalization(directory)]
        is_default = identity == [_DEFAULT_WEIGHTS_HASH, _IMAGENET_NORMALIZATION]
        return {"model": networks.DINOV2 if is_default else hash_json(identity)}

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        """Map tiles, [n, height, width, 3] uint8, to the class token of each, [n, features]."""
        batches = np.split(tiles, range(_CELL_BATCH_SIZE, len(tiles), _CELL_BATCH_SIZE))
        side = _CELL_TOKENS_PER_SIDE
        return np.vstack([self._compute_tokens(batch, side, side)[:, 0] for batch in batches])

    def extract_patch_features(self, frames: np.ndarray) -> np.ndarray:
        """Compute one token for each patch, with the whole frame as context.

        Args:
            frames: Shape [n, height, width, 3], uint8. Partial patches at the edges are cropped.

        Returns:
            Shape [n, rows, columns, features], float32.
        """
        rows, columns = frames.shape[1] // PATCH_SIZE, frames.shape[2] // PATCH_SIZE
        cropped = frames[:, : rows * PATCH_SIZE, : columns * PATCH_SIZE]
        tokens = self._compute_tokens(cropped, rows, columns)
        patch_tokens = tokens[:, -rows * columns :]  # the class token and registers come first
        return patch_tokens.reshape(len(frames), rows, columns, -1)

    def _compute_tokens(self, images: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """Resize each image to `rows` by `columns` tokens; return [images, tokens, features]."""
        torch, config = self._torch, self.network.config
        pixels = torch.from_numpy((images.astype(np.float32) / 255 - self._mean) / self._deviation)
        size = (rows * config.patch_size, columns * config.patch_size)
        with torch.inference_mode():
            resized = torch.nn.functional.interpolate(
                pixels.permute(0, 3, 1, 2), size, mode="bicubic", antialias=True
            )
            options = _BACKBONES[config.model_type].forward_options
            output = self.network(resized.to(self.network.device), **options)
            return output.last_hidden_state.cpu().numpy()


def _read_normalization(directory: Path) -> list[list[float]]:
    """Return the input mean and standard deviation: the model's own, or its backbone's default."""
    model_type = networks.read_model_config(directory).get("model_type")
    if model_type not in _BACKBONES:
        raise AlenvError(
            f"--model={directory} has model_type {model_type!r}; expected one of "
            f"{', '.join(_BACKBONES)}. For another network, write an extractor."
        )
    mean, deviation = _BACKBONES[model_type].normalization
    preprocessor_path = directory / "preprocessor_config.json"
    preprocessor = read_json(preprocessor_path) if preprocessor_path.is_file() else {}
    return [preprocessor.get("image_mean", mean), preprocessor.get("image_std", deviation)]
