"""Distinguishing photos from masks in the same location.

File names select the candidates, and pixel statistics classify them: a mask consists of uniform
regions, and a photo does not.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from alenv.annotations import name_matching
from alenv.errors import AlenvError
from alenv.media import files, images
from alenv.media.levels import sample_evenly

_MIN_UNIFORM_FRACTION = 0.75  # of a mask's pixels, which must equal their left neighbor
_SAMPLE_COUNT = 5  # images decoded for each series


def exclude_masks(image_paths: Sequence[Path], annotation_paths: Collection[Path]) -> list[Path]:
    """Return the photos among `image_paths`, in order.

    Args:
        image_paths: The images at the frame location.
        annotation_paths: The images at the annotation locations, which may overlap `image_paths`.
    """
    # A separate annotation location may be nested inside the frame location.
    if non_annotation_paths := set(image_paths).difference(annotation_paths):
        image_paths = [path for path in image_paths if path in non_annotation_paths]
    mask_scores = {
        path: (name_matching.count_mask_keywords(path), not _is_jpeg(path)) for path in image_paths
    }
    min_score_by_name: dict[str, tuple[int, bool]] = {}
    for path in sorted(image_paths, key=mask_scores.__getitem__):
        for name in name_matching.list_frame_names(path):
            min_score_by_name.setdefault(name, mask_scores[path])
    stem_counts = Counter((path.parent, path.stem) for path in image_paths)

    def is_mask_candidate(path: Path) -> bool:
        """Return True if `path` is named after an image with a lower mask score.

        Unless it is a JPEG, it also suffices that it extends or shares another image's name, or
        that its stem or directory name is a mask keyword.
        """
        matched_names = min_score_by_name.keys() & name_matching.list_candidate_names(path)
        if any(min_score_by_name[name] < mask_scores[path] for name in matched_names):
            return True
        return not _is_jpeg(path) and (
            bool(matched_names.difference(name_matching.list_frame_names(path)))
            or stem_counts[path.parent, path.stem] > 1
            or any(map(name_matching.is_mask_keyword, (path.stem, path.parent.name)))
        )

    mask_paths = select_uniform_images(filter(is_mask_candidate, image_paths))
    return [path for path in image_paths if path not in mask_paths]


def select_uniform_images(paths: Iterable[Path]) -> set[Path]:
    """Select the images that consist of uniform regions, as masks do.

    Files in one directory whose names differ only in digits form a series, which is classified by
    a majority vote of at most five samples.
    """
    paths_by_series = defaultdict(list)
    for path in paths:
        paths_by_series[path.parent, re.sub(r"\d+", "", path.name)].append(path)
    selected: set[Path] = set()
    for series_paths in paths_by_series.values():
        samples = sample_evenly(series_paths, _SAMPLE_COUNT)
        if 2 * sum(map(_is_uniform_image, samples)) >= len(samples):
            selected.update(series_paths)
    return selected


def _is_jpeg(path: Path) -> bool:
    return path.suffix.lower() in files.JPEG_SUFFIXES


def _is_uniform_image(path: Path) -> bool:
    with suppress(AlenvError), images.open_image(path) as image:
        pixels = np.atleast_3d(np.asarray(image))[:: 1 + image.height // 64]
        equals_neighbor = (pixels[:, 1:] == pixels[:, :-1]).all(axis=2)
        return bool(equals_neighbor.sum() >= _MIN_UNIFORM_FRACTION * equals_neighbor.size)
    # An unreadable file is classified by name. Reading it later raises an error with its path.
    return name_matching.count_mask_keywords(path) > 0
