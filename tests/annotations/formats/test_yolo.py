"""YOLO files."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv.annotations import shapes
from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.formats.registry import read_annotation_file, read_export
from alenv.annotations.formats.yolo import NormalizedPolygon
from alenv.annotations.labeled_frames import LabeledFrame, compute_frame_labels
from alenv.errors import AlenvError
from alenv.media.image_files import ImageFileFrame
from tests.fixtures import exports
from tests.fixtures.labels import (
    FRAME_SIZE,
    assert_contains,
    get_load_error,
    load_labeled_test_drive,
    write_text,
)
from tests.fixtures.tasks import compute_expected_labels, make_frame, save_image, write_drive


@pytest.mark.parametrize(
    "template", ["{}\n", "\ufeff{}\r\n\r\n", "  {}  \n1 0.9 0.9 0.2 0.2", "{} 0.91"]
)
def test_line_formatting_does_not_affect_labels_and_empty_file_has_no_obstacle(template):
    write_drive(4, mask_path=None)
    write_text("masks/classes.txt", "cup\nlid\npan\npot\n\n")
    for index in range(4):
        line = f"3  {(16 * (index % 3) + 8) / 96}  0.5  {16 / 96}  0.5"
        text = "" if index % 2 else template.format(line)
        Path(f"masks/frame{index}.txt").write_bytes(text.encode())
    assert (load_labeled_test_drive("3").labels == compute_expected_labels(4)).all()


def test_polygon_labels_the_patches_inside_it():
    save_image(make_frame(0)[0], "a.png")
    write_text("a.txt", "3 0 0 1 0 1 0.25 0.5 0.25 0.5 0.5 0 0.5")
    frame = LabeledFrame(ImageFileFrame(Path("a.png")), (Path("a.txt"),))
    labels = compute_frame_labels([frame], [ClassMapping.from_obstacle_options("3")], FRAME_SIZE)
    assert labels.reshape(4, 6).tolist() == [[1] * 6, [1, 1, 1, 0, 0, 0], [0] * 6, [0] * 6]


def test_class_numbers_are_not_treated_as_binary_mask_values():
    write_drive(4, mask_path=None)
    for index in range(4):
        write_text(f"masks/frame{index}.txt", "0 0.5 0.5 0.5 0.5")
    assert [character for character in get_load_error("1") if character.isdigit()] == ["1", "0"]


@given(
    st.lists(st.tuples(st.integers(0, 80), *[st.floats(0, 1)] * 4), max_size=5),
    st.sampled_from([" ", "  ", "\t"]),
    st.sampled_from(["\n", "\r\n", " \n\n", "\r"]),
)
def test_boxes_round_trip(tmp_path_factory, rows, separator, line_ending):
    path = tmp_path_factory.getbasetemp() / "boxes.txt"
    path.write_bytes("".join(separator.join(map(str, row)) + line_ending for row in rows).encode())
    assert [(*keys, *box) for keys, box in read_annotation_file(path).shapes] == rows


@pytest.mark.parametrize(
    "line",
    [
        "0 120 80 30 40",
        "0 0,5 0,5 0,1 0,1",
        "pot .5 .5 .1 .1",
        "0 .5 .5 .1",
        "0 nan .5 .1 .1",
        "0 .5 .5 .1 .1 .5 .5 2",
    ],
)
def test_invalid_line_raises_with_its_line_number(line):
    write_text("b.txt", f"0 .5 .5 .1 .1\n{line}")
    with pytest.raises(AlenvError, match=r"b\.txt, line 2"):
        read_annotation_file(Path("b.txt"))


NEIGHBOR_LINES = ["0 .5 .5 .2 .2", "0 .1 .1 .9 .1 .9 .9 .1 .9", "0 .5 .5 .2 .2 .9 7"]


@pytest.mark.parametrize("neighbor_line", ["", *NEIGHBOR_LINES])
@pytest.mark.parametrize(
    ("line", "expected_region"),
    [
        ("0 0.1 0.5 0.5 0.2 0.9 1.0", NormalizedPolygon([0.1, 0.5, 0.5, 0.2, 0.9, 1.0])),
        ("0 0.1 0.9 0.5 0.8 0.9 1", NormalizedPolygon([0.1, 0.9, 0.5, 0.8, 0.9, 1.0])),
        ("0 0.5 0.5 0.5 0.2 0.9 1", shapes.Box(0.5, 0.5, 0.5, 0.2)),
        ("0 0.5 0.5 0.5 0.2 0.9 2", shapes.Box(0.5, 0.5, 0.5, 0.2)),
        ("0 0.5 0.5 0.5 0.2 0", shapes.Box(0.5, 0.5, 0.5, 0.2)),
        ("0 0 0 1 0 1 1 0 1", NormalizedPolygon([0, 0, 1, 0, 1, 1, 0, 1])),
        ("0 0 0 1 0 1 1 0 1 0.9 1", NormalizedPolygon([0, 0, 1, 0, 1, 1, 0, 1])),
    ],
)
def test_line_has_one_meaning_beside_any_other_file(line, expected_region, neighbor_line):
    write_text("masks/a.txt", line)
    write_text("masks/b.txt", neighbor_line)
    [shape] = read_export("masks", lambda _: False).annotations[0].shapes
    assert shape.region == expected_region


def test_last_vertex_that_may_be_a_track_id_raises_among_tracked_polygons():
    write_text("a.txt", "0 .1 .1 .9 .1 .9 .9 .8 2\n0 .1 .1 .9 .1 .9 .9 .8 1")
    with pytest.raises(AlenvError, match=r"a\.txt, line 2"):
        read_annotation_file(Path("a.txt"))


@pytest.mark.parametrize(
    ("file_name", "text", "expected_values"),
    [
        ("classes.txt", "Big Rock\n", ["frame0.txt, line 1", "classes.txt"]),
        ("classes.txt", "bush\n\nBig Rock\n", ["classes.txt, line 2"]),
        ("data.yaml", "names: " + "[" * 1000 + "]" * 1000, ["data.yaml"]),
        ("data.yaml", "names: coco.names", ["data.yaml", "coco.names"]),
        (
            "data.yaml",
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
            + "names: *a30",
            ["data.yaml", "names"],
        ),
    ],
    ids=["missing name", "blank line", "deep nesting", "scalar", "nested aliases"],
)
def test_invalid_class_list_raises(file_name, text, expected_values):
    write_drive(1, mask_path=None)
    exports.write_yolo("masks", {0: "frame0"})
    Path("masks/data.yaml").unlink()
    write_text(f"masks/{file_name}", text)
    assert_contains(get_load_error("big rock"), *expected_values)


@pytest.mark.parametrize("is_zipped", [False, True])
def test_class_list_is_found_in_any_case_and_must_agree_with_the_others(is_zipped):
    write_drive(1, mask_path=None)
    exports.write_yolo("masks", {0: "frame0"})
    Path("masks/data.yaml").rename("masks/data.YAML")
    location = shutil.make_archive("export", "zip", "masks") if is_zipped else "masks"
    drive = load_labeled_test_drive("big rock", masks=location)
    assert (drive.labels == compute_expected_labels(1)).all()
    write_text("masks/Classes.txt", "Big Rock\nbush")
    assert_contains(get_load_error("big rock"), "data.YAML", "Classes.txt")


@pytest.mark.parametrize(("names", "obstacle"), [("[1, 2]", "2"), ("[1, rock]", "rock")])
def test_numeric_class_name_takes_precedence_over_the_class_number(names, obstacle):
    write_drive(1, mask_path=None)
    exports.write_yolo("masks", {0: "frame0"})
    write_text("masks/data.yaml", f"names: {names}")
    assert (load_labeled_test_drive(obstacle).labels == compute_expected_labels(1)).all()
    assert load_labeled_test_drive("1").labels.nonzero()[1].tolist() == [23]
