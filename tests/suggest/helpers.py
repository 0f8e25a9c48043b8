"""Small drives with the same file names, and exports with two classes, for the project's tests."""

import json
import os
from itertools import count
from pathlib import Path

import numpy as np

from alenv.suggest.rounds import run_round
from tests.fixtures.tasks import save_image

CLASS_NAMES = ("rock", "bush")
FIRST_OPTIONS = {"features": "paper", "agent": "random", "k": 0}
OUTPUT_DIRECTORY = Path("suggestions")
WIDTH, HEIGHT = 64, 48

_seconds = count(10**9)


def write_frames(directory, first_seed, frame_count=4):
    """Write `0.png`, `1.png` and so on. Each seed gives other content."""
    for index in range(frame_count):
        blocks = np.random.default_rng(first_seed + index).integers(40, 220, (12, 16, 3), np.uint8)
        save_image(blocks.repeat(4, axis=0).repeat(4, axis=1), f"{directory}/{index}.png")


def get_patch_box(patch):
    """Return the [left, top, width, height] of a row-major patch index."""
    return [16 * (patch % 4), 16 * (patch // 4), 16, 16]


def write_export(path, boxes_by_name, class_names=CLASS_NAMES):
    """Write a COCO file, newer than every earlier one, from `{file name: {class: patch}}`."""
    images, annotations = [], []
    for image_id, (name, boxes) in enumerate(boxes_by_name.items(), 1):
        images.append({"id": image_id, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for class_name, patch in boxes.items():
            ids = {"image_id": image_id, "category_id": 1 + class_names.index(class_name)}
            annotations.append({"id": len(annotations), **ids, "bbox": get_patch_box(patch)})
    categories = [{"id": number, "name": name} for number, name in enumerate(class_names, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    write_file(path, json.dumps(document))


def write_voc_file(path, class_name, patch):
    left, top, width, height = get_patch_box(patch)
    box = f"<xmin>{left}</xmin><ymin>{top}</ymin>"
    box += f"<xmax>{left + width}</xmax><ymax>{top + height}</ymax>"
    write_file(
        path,
        f"<annotation><filename>{Path(path).stem}.png</filename><size><width>{WIDTH}</width>"
        f"<height>{HEIGHT}</height></size><object><name>{class_name}</name><bndbox>{box}</bndbox>"
        "</object></annotation>",
    )


def write_mask(path, values_by_patch):
    patches = np.zeros(12, np.uint8)
    patches[list(values_by_patch)] = list(values_by_patch.values())
    save_image(patches.reshape(3, 4).repeat(16, axis=0).repeat(16, axis=1), path)


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    os.utime(path, (next(_seconds),) * 2)


def run_project(is_complete=False, forgotten_paths=(), **overrides):
    """Run a round, which selects no frame unless `k` is set."""
    paths = list(map(Path, forgotten_paths))
    return run_round(FIRST_OPTIONS | overrides, OUTPUT_DIRECTORY, False, is_complete, paths)


def get_obstacle_patches(result):
    """Return the obstacle patches of each training frame, by its first location: `monday/0`."""
    frames = json.loads((OUTPUT_DIRECTORY / "alenv-store/frames.json").read_text())["frames"]
    inputs, patches = result.inputs, {}
    for index in inputs.labeled_indices:
        path = Path(frames[inputs.pool[index].frame_id]["origin"]["path"])
        labels = inputs.get_patch_labels(index)
        patches[f"{path.parent.name}/{path.stem}"] = np.flatnonzero(labels == 1).tolist()
    return patches


def import_patches(**arguments):
    """Run a round, and return the result of `get_obstacle_patches`."""
    return get_obstacle_patches(run_project(**arguments))
