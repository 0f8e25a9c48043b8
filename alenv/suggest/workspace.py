"""The layout of the output directory of `alenv suggest`, and compatibility with its format 1."""

import shutil
import zipfile
from pathlib import Path

import numpy as np

from alenv.detection.output_directory import (
    DETECTOR_FILE,
    HISTORY_FILE,
    LABELS_SHEET_FILE,
    PROGRESS_FIGURE_FILE,
    ROUND_PATTERN,
    SETTINGS_FILE,
    SKIPPED_FILE,
    OutputSet,
)
from alenv.utils.files import read_json

_REGENERATED_FILES = (DETECTOR_FILE, PROGRESS_FIGURE_FILE, SKIPPED_FILE, LABELS_SHEET_FILE)
OUTPUT_SET = OutputSet(
    "suggest",
    _REGENERATED_FILES,
    lambda directory: _REGENERATED_FILES if (directory / SETTINGS_FILE).exists() else (),
    editable_names=(DETECTOR_FILE,),
)


def get_next_round_name(output_directory: Path) -> str:
    """Return a name such as `round-03`, numbered after every round file in `output_directory`."""
    matches = (ROUND_PATTERN.match(path.name) for path in output_directory.iterdir())
    last_number = max((int(match[1]) for match in matches if match), default=0)
    return f"round-{last_number + 1:02}"


def infer_format_1_features(output_directory: Path) -> str | None:
    """Infer the extractor that a format 1 directory last used.

    Format 1 stored no settings, but the files of its private feature cache name their views.

    Returns:
        The extractor's name, or None if `output_directory` does not have format 1.
    """
    history_path = output_directory / HISTORY_FILE
    if not history_path.exists() or not isinstance(read_json(history_path), list):
        return None
    cache_paths = sorted(
        output_directory.glob(".cache/*/*.npz"), key=lambda path: path.stat().st_mtime
    )
    if not cache_paths or not zipfile.is_zipfile(cache_paths[-1]):
        return "paper"
    with np.load(cache_paths[-1]) as views:
        return next((name for name in ("dinov2", "rich", "hog") if name in views), "paper")


def delete_format_1_temporary_files(output_directory: Path) -> None:
    """Delete the copies of the whole pool that killed format 1 processes left in their cache."""
    for pool_path in output_directory.glob(".cache/*/tmp*/pool"):
        shutil.rmtree(pool_path.parent)
