"""COCO pre-labels."""

import json
from pathlib import Path

import numpy as np
import pytest

from alenv.detection.prelabels import build_coco_prelabels
from tests.fixtures.video import find_obstacle_box, read_copy_paths, read_csv


def test_prelabels_outline_obstacles_and_are_rejected_as_annotations(trained_detector, cli_error):
    prelabels_path, copy_paths = "suggestions/round-01-prelabels.json", read_copy_paths(1)
    coco = json.loads(Path(prelabels_path).read_text())
    assert [image["file_name"] for image in coco["images"]] == [path.name for path in copy_paths]
    boxes = {annotation["image_id"]: annotation["bbox"] for annotation in coco["annotations"]}
    rows = read_csv("suggestions/round-01.csv")
    for image_id, (copy_path, row) in enumerate(zip(copy_paths, rows), 1):
        expected_box = find_obstacle_box(copy_path)
        assert (image_id in boxes) == bool(expected_box) == (float(row["probability"]) > 0.5)
        if image_id in boxes:
            left, top, width, height = boxes[image_id]
            assert [left, top, left + width, top + height] == pytest.approx(expected_box, abs=7)
    assert len(boxes) == 2
    assert "round-01-prelabels.json" in cli_error("suggest", "--masks", prelabels_path)


def test_outline_reaches_the_image_border_and_omits_holes():
    ring = np.ones((3, 4))
    ring[1, 1], ring[:, 3] = 0, 0
    (annotation,) = build_coco_prelabels([("a.png", (80, 30), ring)], 0.5, "pot")["annotations"]
    assert (annotation["bbox"], annotation["area"]) == ([0, 0, 60, 30], 1800)
