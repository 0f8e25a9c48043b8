"""Compares the speed and values of DINOv2 features with plain transformers on one CPU thread.

    python benchmarks/features.py FRAMES [--count 8] [--model NAME] [--coarser]

FRAMES is a directory or a glob of images. alenv uses a GPU if one is available. `--coarser` also
quantizes the inputs and weights of the linear layers to bfloat16 and int8, which measures the error
of those types but not their speed.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers

from alenv.features import networks
from alenv.features.dinov2 import Dinov2
from alenv.features.execution import select_device
from alenv.media import files, images

QUANTIZERS = {
    "bfloat16": lambda rows: rows.bfloat16().float(),
    "int8, scaled by row": lambda rows: (
        (rows / (step := rows.abs().amax(-1, keepdim=True) / 127)).round() * step
    ),
}


def extract_patches(extractor: Dinov2, frame: np.ndarray) -> np.ndarray:
    """Return the features of a frame's patches, [patches, features]."""
    return np.vstack(extractor.extract_patch_features(frame[None])[0])


def extract_cells(extractor: Dinov2, frame: np.ndarray) -> np.ndarray:
    """Return the features of the 16 cells in a frame's top left 256x256 pixels."""
    return extractor(images.split_into_tiles(frame[:256, :256], 64, 64))


def load_reference_extractor(model: str) -> Dinov2:
    """Load the extractor with the network exactly as transformers provides it."""
    extractor = Dinov2(model)
    network = transformers.AutoModel.from_pretrained(networks.resolve_model_directory(model))
    extractor.network = network.eval().requires_grad_(False)
    return extractor


def load_quantized_extractor(model: str, quantize: Callable[[Any], Any]) -> Dinov2:
    """Load the extractor with `quantize` applied to each linear layer's weights and inputs."""
    extractor = load_reference_extractor(model)
    for layer in extractor.network.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.weight.copy_(quantize(layer.weight))
            layer.register_forward_pre_hook(lambda _, inputs: quantize(inputs[0]))
    return extractor


def measure_interleaved(
    extract: Callable[..., np.ndarray], extractors: list[Dinov2], frames: list[np.ndarray]
) -> tuple[np.ndarray, list[list[np.ndarray]]]:
    """Return each extractor's median seconds per frame, and its features of every frame."""
    seconds = np.empty((len(extractors), len(frames)))
    features: list[list[np.ndarray]] = [[] for _ in extractors]
    for extractor in extractors:
        extract(extractor, frames[0])  # warm-up
    for frame_index, frame in enumerate(frames):
        for extractor_index, extractor in enumerate(extractors):
            start_time = time.perf_counter()
            features[extractor_index].append(extract(extractor, frame))
            seconds[extractor_index, frame_index] = time.perf_counter() - start_time
    return np.median(seconds, axis=1), features


def compute_min_cosine(actual: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """Return the lowest cosine similarity between corresponding feature vectors."""
    tensors = (torch.from_numpy(np.vstack(rows)).double() for rows in (actual, expected))
    return float(torch.cosine_similarity(*tensors).min())


def main() -> None:
    """Print one line for cells, one for patches, and one for each quantizer."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames")
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument("--model", default=networks.DINOV2)
    parser.add_argument("--coarser", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    paths = files.find_images(arguments.frames)
    paths = paths[:: max(1, len(paths) // arguments.count)][: arguments.count]
    frames = [images.read_rgb_image(path, images.read_working_size(paths[0])) for path in paths]
    extractor, device = Dinov2(arguments.model), select_device()
    extractor.load_network(device)
    extractors = [extractor, load_reference_extractor(arguments.model)]
    for unit, extract in {"cells": extract_cells, "patches": extract_patches}.items():
        (seconds, reference_seconds), (actual, expected) = measure_interleaved(
            extract, extractors, frames
        )
        print(
            f"{len(expected[0])} {unit}: {seconds:.4f} s on {device}, and "
            f"{reference_seconds:.4f} s by plain transformers "
            f"({reference_seconds / seconds:.2f}x). "
            f"Lowest cosine: {compute_min_cosine(actual, expected):.7f}",
            flush=True,
        )
    for name, quantize in QUANTIZERS.items() if arguments.coarser else ():
        quantized = load_quantized_extractor(arguments.model, quantize)
        actual = [extract_patches(quantized, frame) for frame in frames]
        print(f"Lowest cosine of a patch in {name}: {compute_min_cosine(actual, expected):.7f}")


if __name__ == "__main__":
    main()
