"""Prediction on new frames: a mask and an overlay for each frame, and a ranked CSV file."""

import csv
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

import numpy as np
from PIL import Image

from alenv.detection.cached_features import load_features
from alenv.detection.detector import Detector
from alenv.detection.frame_loading import load_frame_index
from alenv.detection.output_directory import (
    MASKS_DIRECTORY,
    OVERLAYS_DIRECTORY,
    PREDICTIONS_FILE,
    SKIPPED_FILE,
    OutputSet,
    lock_directory,
    make_output_predicate,
    stage_outputs,
    write_table,
)
from alenv.errors import AlenvError
from alenv.media.account import InputAccount
from alenv.media.files import to_absolute_path
from alenv.media.frame_index import read_full_size_images
from alenv.media.scan import FrameEntry, ScanCache, ScanOptions
from alenv.media.screening import DEFAULT_FPS
from alenv.utils import drawing
from alenv.utils.parallel import track_progress
from alenv.utils.text import escape_text

_UNRECORDED_COLUMNS = [
    "rank",
    "frame",
    "seconds",
    "number",
    "probability",
    "share",
    "mask",
    "overlay",
]


@dataclass(frozen=True)
class FramePrediction:
    """The prediction for one frame.

    Attributes:
        entry: The frame.
        max_probability: The highest patch probability, to 8 significant digits.
        flagged_fraction: The fraction of pixels in the mask, to 3 significant digits.
        mask_path: The mask's POSIX path, relative to the output directory.
        overlay_path: The overlay's POSIX path, relative to the output directory.
    """

    entry: FrameEntry
    max_probability: float
    flagged_fraction: float
    mask_path: str
    overlay_path: str


@dataclass(frozen=True)
class PredictionResult:
    """The result of `predict_frames`.

    Attributes:
        output_directory: The directory that was written.
        account: The inputs that were used and skipped.
        predictions: One for each readable frame, in descending order of `max_probability`.
    """

    output_directory: Path
    account: InputAccount
    predictions: list[FramePrediction]

    @property
    def flagged_frame_count(self) -> int:
        """The number of frames whose mask is not empty."""
        return sum(prediction.flagged_fraction > 0 for prediction in self.predictions)


def predict_frames(
    detector: Detector,
    location: str,
    channel_locations: Mapping[str, str],
    fps: float | None,
    output_directory: Path,
    replace: bool = False,
) -> PredictionResult:
    """Run a detector on every readable frame at a location, even a dark or repeated one.

    Args:
        detector: The detector.
        location: A directory, an image, a video or a glob pattern.
        channel_locations: The location of the images of each of `detector.channels`.
        fps: The maximum number of frames per second of video, or None for the default.
        output_directory: The directory for the masks, overlays and CSV files.
        replace: Whether to overwrite earlier predictions in `output_directory`.

    Returns:
        The predictions, which have been written.

    Raises:
        AlenvError: If the channels do not match, if there is no usable frame, or if a file in
            `output_directory` would be overwritten without permission.
    """
    detector.validate_channels(channel_locations)
    output_set = OutputSet(
        "predict",
        (PREDICTIONS_FILE, MASKS_DIRECTORY, OVERLAYS_DIRECTORY, SKIPPED_FILE),
        _list_unrecorded_files,
    )
    with lock_directory(output_directory), stage_outputs(output_directory, output_set) as staging:
        if (output_directory / PREDICTIONS_FILE).exists() and not replace:
            raise AlenvError(
                f"--out={output_directory} already contains predictions. Add --replace, or use "
                "another directory."
            )
        is_output = _make_exclusion_predicate(location, output_directory)
        options = ScanOptions(0, fps or DEFAULT_FPS, detector.levels, detects_faults=False)
        channels = {name: channel_locations[name] for name in detector.channels}
        frame_index = load_frame_index(location, ScanCache(), options, channels, is_output)
        frame_index.validate_fps(fps)
        account = frame_index.build_account(location, is_output, uses_duplicates=True)
        predictions = _write_predictions(detector, frame_index.usable_entries, staging)
        write_table(staging / SKIPPED_FILE, account.csv_rows)
    return PredictionResult(output_directory, account, predictions)


def _write_predictions(
    detector: Detector, entries: Sequence[FrameEntry], directory: Path
) -> list[FramePrediction]:
    """Write the masks, the overlays and the ranked CSV file of `entries` into `directory`."""
    features = load_features(entries, detector.extractor, detector.size)
    feature_rows = {entry: row for row, entry in enumerate(entries)}
    names = _assign_output_names(entries)
    predictions = []
    for entry, image in track_progress(read_full_size_images(entries), "Drawing", len(entries)):
        probabilities = detector.compute_probabilities(features[feature_rows[entry]])
        mask = detector.mask(probabilities, image.size)
        prediction = _summarize_prediction(entry, probabilities, mask, names[entry])
        _write_images(prediction, image, mask, directory)
        predictions.append(prediction)
    predictions.sort(key=lambda prediction: -prediction.max_probability)
    rows = [
        {
            "rank": rank,
            **prediction.entry.csv_columns,
            "probability": prediction.max_probability,
            "share": prediction.flagged_fraction,
            "mask": prediction.mask_path,
            "overlay": prediction.overlay_path,
        }
        for rank, prediction in enumerate(predictions, 1)
    ]
    write_table(directory / PREDICTIONS_FILE, rows)
    return predictions


def _list_unrecorded_files(output_directory: Path) -> set[str]:
    """List the outputs of alenv 0.2: its tables, and the images in them that are not newer."""
    table_path = output_directory / PREDICTIONS_FILE
    if not table_path.is_file():
        return set()
    with table_path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        reader = csv.DictReader(file, restval="")
        if reader.fieldnames != _UNRECORDED_COLUMNS:
            return set()
        image_names = [row[column] for row in reader for column in ("mask", "overlay")]
    table_mtime = table_path.stat().st_mtime_ns
    return {PREDICTIONS_FILE, SKIPPED_FILE} | {
        name
        for name in image_names
        if (path := output_directory / name).is_file() and path.stat().st_mtime_ns <= table_mtime
    }


def _make_exclusion_predicate(location: str, output_directory: Path) -> Callable[[Path], bool]:
    """Exclude the images that alenv wrote, unless `location` itself is such an output."""
    is_output = make_output_predicate(output_directory)
    return (lambda path: False) if is_output(to_absolute_path(Path(location))) else is_output


def _assign_output_names(entries: Sequence[FrameEntry]) -> dict[FrameEntry, str]:
    """Name each frame by its path below the common parent. The suffix stays only on a collision."""
    root = commonpath([entry.frame.path.parent for entry in entries])
    # A name must be the same in the CSV file and on disk, so escapes become part of it.
    paths = {
        entry: Path(escape_text(entry.frame.path.relative_to(root).as_posix()).replace("\\", "%"))
        for entry in entries
    }
    stems = {entry: path.with_suffix("").as_posix() for entry, path in paths.items()}
    stem_counts = Counter(stem.casefold() for stem in stems.values())
    return {
        entry: stem if stem_counts[stem.casefold()] == 1 else paths[entry].as_posix()
        for entry, stem in stems.items()
    }


def _summarize_prediction(
    entry: FrameEntry, probabilities: np.ndarray, mask: np.ndarray, name: str
) -> FramePrediction:
    return FramePrediction(
        entry,
        max_probability=float(f"{probabilities.max():.8g}"),
        flagged_fraction=float(f"{mask.mean():.3g}"),
        mask_path=f"{MASKS_DIRECTORY}/{name}.png",
        overlay_path=f"{OVERLAYS_DIRECTORY}/{name}.jpg",
    )


def _write_images(
    prediction: FramePrediction, image: Image.Image, mask: np.ndarray, directory: Path
) -> None:
    mask_path, overlay_path = directory / prediction.mask_path, directory / prediction.overlay_path
    for path in (mask_path, overlay_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask.astype(np.uint8) * 255).save(mask_path)
    drawing.draw_mask(image, mask, drawing.RED).save(overlay_path, quality=88)
