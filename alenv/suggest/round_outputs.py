"""The files that a round writes for labelling: frame copies, tables, sheets and pre-labels."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from alenv.detection.detector import Detector
from alenv.detection.output_directory import write_table
from alenv.detection.prelabels import build_coco_prelabels
from alenv.labels import is_positive
from alenv.media.frame_index import read_full_size_images
from alenv.media.scan import FrameEntry
from alenv.query.pooling import Pooling
from alenv.suggest.contact_sheet import (
    MAX_PANEL_COUNT,
    render_contact_sheet,
    render_panel,
    select_top_patches,
)
from alenv.suggest.history import OfferedFrame
from alenv.suggest.selection import SelectedFrame
from alenv.utils import drawing
from alenv.utils.files import write_json

_SHEET_JPEG_QUALITY = 90


def write_round(
    round_directory: Path,
    selected_frames: Sequence[SelectedFrame],
    detector: Detector | None,
    features: np.ndarray,
    category_name: str,
) -> list[OfferedFrame]:
    """Write a round's copies, contact sheet, CSV file and, with a detector, its pre-labels.

    Args:
        round_directory: The new directory for the copies. The other files are its siblings, and
            their names start with its name.
        selected_frames: The round's frames, in the order of selection.
        detector: The current detector, unless there is none or it fails validation.
        features: The features of `selected_frames`, [frames, patches, features].
        category_name: The name of the obstacle category in the pre-labels.

    Returns:
        The round's entries for the history.
    """
    round_directory.mkdir()
    patch_scores = {selected.entry: selected.patch_scores for selected in selected_frames}
    entries = list(patch_scores)
    copy_names, panels = {}, {}
    for entry, image in read_full_size_images(entries):
        copy_names[entry] = _write_copy(entry, image, round_directory)
        scores = patch_scores[entry]
        top_patches = None if scores is None else select_top_patches(scores)
        panels[entry] = render_panel(image, top_patches, drawing.YELLOW)
    _write_sheet(Path(f"{round_directory}.jpg"), entries, panels)
    probabilities = {}
    if detector:
        probabilities = dict(zip(entries, detector.compute_probabilities(features)))
        frames = [(copy_names[entry], entry.size, probabilities[entry]) for entry in entries]
        prelabels = build_coco_prelabels(frames, detector.threshold, category_name)
        write_json(Path(f"{round_directory}-prelabels.json"), prelabels)
    copy_paths = {entry: f"{round_directory.name}/{copy_names[entry]}" for entry in entries}
    rows = [
        {
            "rank": rank,
            **entry.csv_columns,
            "copy": copy_paths[entry],
            "score": "" if scores is None else round(float(Pooling()(scores.ravel())), 4),
            "probability": round(float(probabilities[entry].max()), 4) if probabilities else "",
        }
        for rank, (entry, scores) in enumerate(patch_scores.items(), 1)
    ]
    write_table(Path(f"{round_directory}.csv"), rows)
    return [OfferedFrame(entry.frame_id, copy_paths[entry]) for entry in entries]


def write_labels_sheet(path: Path, labels: Mapping[FrameEntry, np.ndarray]) -> None:
    """Write a contact sheet that outlines the obstacle patches of labelled frames.

    Args:
        path: The JPEG file to write.
        labels: Each frame's labels, [rows, columns]. Only the last `MAX_PANEL_COUNT` are drawn.
    """
    entries = list(labels)[-MAX_PANEL_COUNT:]
    panels = {
        entry: render_panel(image, is_positive(labels[entry]), drawing.RED)
        for entry, image in read_full_size_images(entries)
    }
    _write_sheet(path, entries, panels)


def _write_sheet(
    path: Path, entries: Sequence[FrameEntry], panels: Mapping[FrameEntry, Image.Image]
) -> None:
    sheet = render_contact_sheet(entries, [panels[entry] for entry in entries])
    sheet.save(path, quality=_SHEET_JPEG_QUALITY)


def _write_copy(entry: FrameEntry, image: Image.Image, directory: Path) -> str:
    """Write a frame's copy and return its file name.

    An upright JPEG is copied byte for byte. Any other frame becomes an upright 8-bit PNG, which
    every labelling tool displays identically.
    """
    if entry.frame.is_upright_jpeg():
        file_name = f"{entry.copy_stem}.jpg"
        shutil.copyfile(entry.frame.file_path, directory / file_name)
    else:
        file_name = f"{entry.copy_stem}.png"
        image.save(directory / file_name, compress_level=3)
    return file_name
