"""The `--classes` option: listed classes, and `all`."""

from pathlib import Path

import numpy as np
import pytest

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.diagnostics import UnmappedClassWarning
from alenv.annotations.labeling import load_labeled_drive
from alenv.errors import AlenvError
from alenv.labels import IGNORE
from tests.annotations.helpers import to_palette_mask, to_rgb_mask
from tests.fixtures import exports
from tests.fixtures.labels import assert_contains, get_load_error
from tests.fixtures.tasks import compute_expected_labels, write_drive

IS_ROCK, IS_BUSH = compute_expected_labels(2) > 0, np.arange(24) == 23


def load_classes(classes, ignore=None):
    return load_labeled_drive("images", "masks", ClassMapping.from_classes_option(classes, ignore))


def assert_classes(drive, expected_names, rock_index, bush_index, default_index):
    assert list(drive.mapping.schema.class_names) == expected_names
    expected = np.select([IS_ROCK, IS_BUSH], [rock_index, bush_index], default_index)
    assert (drive.labels == expected).all()


def add_bush(mask, value):
    return np.where(exports.make_box_mask(80, 48, 96, 64), np.uint8(value), mask)


@pytest.mark.parametrize(
    ("classes", "ignore", "expected_names", "expected_indices"),
    [
        ("BIG ROCK, bush", None, ["BIG ROCK", "bush"], (0, 1, IGNORE)),
        ("2,1", None, ["Big Rock", "bush"], (0, 1, IGNORE)),
        ("big rock,background", None, ["big rock", "background"], (0, 1, 1)),
        ("big rock,ground=background", "bush", ["big rock", "ground"], (0, IGNORE, 1)),
        ("background,object=big rock+1", None, ["background", "object"], (1, 1, 0)),
        ("all", None, ["background", "bush", "Big Rock"], (2, 1, 0)),
        ("ALL", "background", ["bush", "Big Rock"], (1, 0, IGNORE)),
        ("all", "1", ["background", "Big Rock"], (1, IGNORE, 0)),
    ],
)
def test_classes_of_shapes(classes, ignore, expected_names, expected_indices):
    write_drive(2, mask_path=None)
    exports.write_coco("masks", exports.make_frame_names(0, 1))
    drive = load_classes(classes, ignore)
    assert_classes(drive, expected_names, *expected_indices)
    is_bush_unmapped = classes == "big rock,background"
    assert drive.warnings == [UnmappedClassWarning({"bush"}, "background")] * is_bush_unmapped


@pytest.mark.parametrize(
    ("convert", "classes", "expected_names", "expected_indices"),
    [
        (lambda mask: add_bush(mask, 10), "all", ["0", "5", "10"], (1, 2, 0)),
        (lambda mask: add_bush(mask, 10), "10,5,0", ["10", "5", "0"], (1, 0, 2)),
        (lambda mask: add_bush(mask, 10), "rock=5,soil=0", ["rock", "soil"], (0, IGNORE, 1)),
        (lambda mask: add_bush(mask // 5, 255), "all", ["0", "1"], (1, IGNORE, 0)),
        (lambda mask: add_bush(mask * 25, 255), "all", ["0", "125", "255"], (1, 2, 0)),
        (lambda mask: mask // 5 * 255, "all", ["0", "255"], (1, 0, 0)),
        (to_palette_mask, "all", ["0", "5"], (1, 0, 0)),
        (to_rgb_mask, "all", ["#005a00", "#ff0000"], (1, 0, 0)),
        (to_rgb_mask, "255,0,0 0,90,0", ["#ff0000", "#005a00"], (0, 1, 1)),
    ],
)
def test_classes_of_masks(convert, classes, expected_names, expected_indices):
    write_drive(2, convert=convert)
    drive = load_classes(classes)
    assert_classes(drive, expected_names, *expected_indices)
    is_unmapped = [isinstance(warning, UnmappedClassWarning) for warning in drive.warnings]
    assert is_unmapped == [True] * (IGNORE in expected_indices)


@pytest.mark.parametrize(
    ("first_convert", "second_convert"),
    [
        (to_palette_mask, lambda mask: to_palette_mask(mask).convert("RGB")),
        (lambda mask: mask // 5, lambda mask: mask // 5 * 255),
    ],
)
def test_all_finds_one_class_in_two_encodings(first_convert, second_convert):
    write_drive(4, convert=first_convert)
    write_drive(2, convert=second_convert)
    assert (load_classes("all").labels == compute_expected_labels(4)).all()


def test_all_ignores_and_reports_the_void_class_of_labelme():
    write_drive(2, mask_path=None)
    exports.write_labelme("masks", exports.make_frame_names(0, 1))
    for path in Path("masks").iterdir():
        path.write_text(path.read_text().replace("bush", "__ignore__"))
    drive = load_classes("all")
    assert_classes(drive, ["background", "Big Rock"], 1, IGNORE, 0)
    assert drive.warnings == [UnmappedClassWarning({"__ignore__"}, None)]


@pytest.mark.parametrize("classes", ["", "rock,Rock", "1,1", "a=", "=1", "#ff00,1"])
def test_malformed_option_raises(classes):
    with pytest.raises(AlenvError, match="--classes"):
        ClassMapping.from_classes_option(classes)


@pytest.mark.parametrize(
    ("classes", "ignore", "expected_values"),
    [
        ("big rock,2", None, ["--classes", "big rock", "2"]),
        ("a=1,b=1+2", None, ["--classes", "1"]),
        ("bush,big rock", "bush", ["--classes", "--ignore", "bush"]),
        ("bush,big rocks", None, ["--classes", "big rocks"]),
        ("bush,mud", None, ["mud"]),
        ("all", "1,2", ["--classes", "0 classes"]),
    ],
)
def test_conflicting_or_unknown_class_raises(classes, ignore, expected_values):
    write_drive(2, mask_path=None)
    exports.write_coco("masks", exports.make_frame_names(0, 1))
    message = get_load_error(classes, ignore, loader=load_classes)
    assert_contains(message, *expected_values)
    assert "obstacle" not in message
