"""The similarity of frames and their patches to a text description, by SigLIP (Zhai et al., 2023).

Images and phrases are embedded and cached separately, so a new phrase does not recompute the
images, and torch is imported only on a cache miss.
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from alenv.errors import AlenvError, import_extra
from alenv.features import networks
from alenv.features.cache import CacheEntries, FrameCache, Views
from alenv.features.execution import make_execution_plan, select_device
from alenv.media.files import IMAGE_SUFFIXES
from alenv.media.images import FramePixels, Size
from alenv.media.source import ReadableFrame
from alenv.utils.files import get_data_directory, hash_json, read_json, write_json

_SETTINGS = [networks.SIGLIP, networks.REVISIONS[networks.SIGLIP]]
_INPUT_SIZE = (224, 224)  # frames are resized without preserving their aspect ratio
_TOKENS_PER_SIDE = 14
_TEXT_TOKEN_COUNT = 64  # SigLIP was trained on text padded to this length
_TEMPLATES = ("a photo of a {}.", "a {}")


def normalize_phrases(words: Any) -> tuple[str, ...]:
    """Return distinct phrases with normalized whitespace.

    Args:
        words: One phrase, or a list or tuple of phrases.

    Raises:
        AlenvError: If there is no phrase, or one names an image file or has no letter or digit.
            SigLIP's tokenizer drops all other characters.
    """
    phrases = list(words) if isinstance(words, list | tuple) else [words]
    if not phrases or not all(isinstance(p, str) and any(map(str.isalnum, p)) for p in phrases):
        raise AlenvError(f"find must be words, such as 'traffic cone'; not {words!r:.80}.")
    if paths := [p for p in phrases if Path(p.strip()).suffix.lower() in IMAGE_SUFFIXES]:
        raise AlenvError(f"find={paths[0]!r:.80} names an image; expected words, such as pothole.")
    return tuple(dict.fromkeys(" ".join(phrase.split()) for phrase in phrases))


def open_frame_cache(size: Size, device: str | None = None) -> FrameCache:
    """Open the cache of image embeddings.

    An entry has shape [1 + 14 * 14, 768], float16: unit vectors for the frame, then its patches.

    Args:
        size: The width and height at which frames are decoded.
        device: The torch device, or None for the best available one.
    """
    return FrameCache.from_settings(
        _SETTINGS, size, partial(_embed_batch, device=device), partial(make_execution_plan, device)
    )


def embed_frames(frames: Sequence[ReadableFrame], size: Size) -> CacheEntries:
    """Return the embeddings of `frames` decoded at `size`, computing those that are not cached."""
    return open_frame_cache(size).ensure_entries(frames, "Embedding frames")


def compute_matches(
    embeddings: CacheEntries | np.ndarray, words: Sequence[str], grid: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the highest cosine similarity with any phrase, for frames and for patches.

    Args:
        embeddings: One entry of `open_frame_cache` for each frame.
        words: The phrases.
        grid: The rows and columns onto which the patch similarities are resampled.

    Returns:
        The similarities of the frames, [frames], and of the patches, [frames, rows * columns].
    """
    text_embeddings = np.array([embed_phrase(phrase) for phrase in normalize_phrases(words)])
    cosines = np.array(
        [(embeddings[index] @ text_embeddings.T).max(axis=1) for index in range(len(embeddings))]
    )
    token_maps = cosines[:, 1:].reshape(-1, _TOKENS_PER_SIDE, _TOKENS_PER_SIDE)
    patch_maps = [
        np.asarray(Image.fromarray(token_map).resize((grid[1], grid[0]), Image.Resampling.BILINEAR))
        for token_map in token_maps
    ]
    return cosines[:, 0].copy(), np.reshape(patch_maps, (len(cosines), -1))


def embed_phrase(phrase: str) -> np.ndarray:
    """Return the cached embedding of `phrase`: a unit vector of shape [768], float32."""
    key = hash_json([_SETTINGS, _TEMPLATES, phrase])
    path = get_data_directory() / "cache" / "phrases" / f"{key}.json"
    if not path.is_file():
        texts = [template.format(phrase) for template in _TEMPLATES]
        write_json(path, _embed_texts(texts).tolist())
    return np.array(read_json(path), np.float32)


def _embed_texts(texts: list[str]) -> np.ndarray:
    """Return the normalized mean of the normalized embeddings of `texts`."""
    transformers, network = import_extra("transformers", "dinov2"), _load_siglip(select_device())
    directory = networks.resolve_model_directory(networks.SIGLIP)
    tokens = transformers.AutoTokenizer.from_pretrained(directory)(
        texts,
        padding="max_length",
        max_length=_TEXT_TOKEN_COUNT,
        truncation=True,
        return_tensors="pt",
    )
    embeddings = network.text_model(tokens.input_ids.to(network.device)).pooler_output
    return _normalize_vectors(_normalize_vectors(embeddings.cpu().numpy()).mean(axis=0))


def _embed_batch(frames: Sequence[FramePixels], device: str | None) -> list[Views]:
    torch, network = import_extra("torch", "dinov2"), _load_siglip(device or select_device())
    resized = [
        Image.fromarray(frame.color).resize(_INPUT_SIZE, Image.Resampling.BICUBIC)
        for frame in frames
    ]
    pixels = torch.from_numpy(np.array(resized, np.float32) / 127.5 - 1).permute(0, 3, 1, 2)
    output = network.vision_model(pixels.to(network.device))
    patches = _pool_single_tokens(network.vision_model.head, output.last_hidden_state)
    embeddings = torch.cat([output.pooler_output[:, None], patches], dim=1).cpu().numpy()
    return [{"siglip": entry} for entry in _normalize_vectors(embeddings).astype(np.float16)]


def _pool_single_tokens(head: Any, tokens: Any) -> Any:
    """Apply the pooling head to each token separately: [..., 768] to [..., 768].

    Only pooled tokens share a space with text. Attention over a single token returns its value.
    """
    attention = head.attention
    weight, bias = attention.in_proj_weight.chunk(3)[2], attention.in_proj_bias.chunk(3)[2]
    attended = attention.out_proj(tokens @ weight.T + bias)
    return attended + head.mlp(head.layernorm(attended))


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@cache
def _load_siglip(device: str) -> Any:
    return networks.load_network(networks.resolve_model_directory(networks.SIGLIP), device)
