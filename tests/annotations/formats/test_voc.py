"""Pascal VOC files."""

from pathlib import Path

import pytest

from alenv.annotations.formats.registry import read_annotation_file
from tests.annotations.helpers import rasterize_rock_mask
from tests.fixtures import exports
from tests.fixtures.labels import (
    assert_contains,
    assert_frames_labeled,
    get_load_error,
    load_partial_labels,
    write_text,
)
from tests.fixtures.tasks import write_drive


def test_polygon_takes_precedence_over_box_and_zero_size_means_frame_size():
    corners = enumerate(exports.list_corners(10, 10, 29, 29), 1)
    polygon = "".join(f"<x{i}>{x}</x{i}><y{i}>{y}</y{i}>" for i, (x, y) in corners)
    text = (
        "<annotation><size><width>0</width><height>0</height></size><object><name>rock</name>"
        f"<bndbox/><polygon>{polygon}</polygon></object></annotation>"
    )
    assert (rasterize_rock_mask((".xml", text)) == exports.make_box_mask(10, 10, 30, 30)).all()


def test_digest_is_stable():
    """The fingerprints of the public datasets depend on this digest."""
    exports.write_voc("masks", {0: "frame0"})
    assert read_annotation_file(Path("masks/Annotations/frame0.xml")).digest == "1c26757803432912"


@pytest.mark.parametrize(
    ("list_path", "line"),
    [("Segmentation/default.txt", "frame1"), ("Main/wet_default.txt", "frame1  1")],
)
def test_cvat_export_raises_if_a_frame_without_objects_is_not_listed_as_empty(list_path, line):
    write_drive(2, mask_path=None)
    exports.write_voc("masks", {0: "frame0"})
    write_text("masks/Annotations/frame1.xml", "<annotation><segmented>0</segmented></annotation>")
    write_text("masks/ImageSets/Main/default.txt", "frame0\nframe1\n")
    assert_frames_labeled(load_partial_labels("big rock"), [0, 1])  # not an export of CVAT
    write_text("masks/labelmap.txt", "background:0,0,0::\nBig Rock:1,2,3::\nbush:4,5,6::")
    message = get_load_error("big rock", loader=load_partial_labels)
    assert_contains(message, "frame1.xml", "CVAT for images")
    write_text(f"masks/ImageSets/{list_path}", line)
    assert_frames_labeled(load_partial_labels("big rock"), [0, 1])
