"""A frame together with its annotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.formats.registry import read_annotation_file
from alenv.annotations.model import Annotation
from alenv.annotations.rasterization import (
    LabelRaster,
    rasterize_annotations,
    rasterize_patch_labels,
)
from alenv.media.images import Size
from alenv.media.source import Frame
from alenv.utils.parallel import map_parallel


@dataclass(frozen=True)
class LabeledFrame:
    """A frame and its annotations.

    Attributes:
        frame: The frame, from any source.
        annotation_sources: The annotations to merge. A path is a file that annotates only this
            frame, and is read on first use.
    """

    frame: Frame
    annotation_sources: tuple[Path | Annotation, ...] = ()

    @cached_property
    def annotations(self) -> list[Annotation]:
        """The annotations of `annotation_sources`."""
        return [
            read_annotation_file(source) if isinstance(source, Path) else source
            for source in self.annotation_sources
        ]

    @cached_property
    def digests(self) -> list[str]:
        """The digests of the image, the annotations, and the channels and levels, in that order."""
        image_digest, *other_digests = self.frame.pixel_digests
        annotation_digests = sorted(annotation.digest for annotation in self.annotations)
        return [image_digest, *annotation_digests, *other_digests]

    def rasterize_labels(self, mapping: ClassMapping, size: Size) -> LabelRaster:
        """Rasterize the annotations to pixel labels, at the width and height `size`."""
        return rasterize_annotations(self.annotations, [mapping], self.frame.geometry, size)[0]


def compute_frame_labels(
    frames: Sequence[LabeledFrame], mappings: Sequence[ClassMapping], size: Size
) -> np.ndarray:
    """Compute the patch labels of several frames in parallel.

    Args:
        frames: The frames.
        mappings: The class mappings, applied as they are, without resolution or ambiguity checks.
        size: The working width and height, which determine the patch grid.

    Returns:
        Class indices or `IGNORE`, of shape [mappings, frames, patches].
    """
    rasterize = partial(_rasterize_frame, mappings=mappings, size=size)
    return np.stack(list(map_parallel(rasterize, frames, "Labelling patches")), axis=1)


def _rasterize_frame(
    labeled_frame: LabeledFrame, mappings: Sequence[ClassMapping], size: Size
) -> np.ndarray:
    geometry = labeled_frame.frame.geometry
    return rasterize_patch_labels(labeled_frame.annotations, mappings, geometry, size)
