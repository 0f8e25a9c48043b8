"""The annotation files of TrashCan. `test_public.py` covers those of SUIM."""

import json

import pytest

from alenv.datasets.mask_encodings import TrashCanMask
from alenv.errors import AlenvError
from alenv.media.images import Geometry
from tests.fixtures.datasets import make_supervisely_object


def rasterize_objects(path, objects, class_name):
    path.write_text(json.dumps({"objects": objects}))
    mask = TrashCanMask(path, (path,))
    return mask.rasterize_classes([[{class_name}]], Geometry((48, 48)), (48, 48))[0] == 0


@pytest.mark.parametrize(
    ("title", "tags", "expected_class"),
    [
        ("trash", {"material": "wood"}, "wood"),
        ("trash", {"material": "rubber"}, "other trash"),
        ("trash", {"animal": "fish"}, "other trash"),
        ("rov", {"material": "plastic"}, "rov"),
        ("unknown", {"material": "metal"}, "unknown"),
        ("bio", {"plant": None}, "plant"),
        ("bio", {"animal": " crab"}, "crab"),
        ("bio", {"animal": "ee;"}, "eel"),
        ("bio", {"animal": "satrfish"}, "starfish"),
        ("bio", {"animal": "jellyfish"}, "other animal"),
    ],
)
def test_object_has_its_class_at_its_rounded_origin(tmp_path, title, tags, expected_class):
    objects = [make_supervisely_object(title, tags, [2.6, 5])]
    is_selected = rasterize_objects(tmp_path / "a.json", objects, expected_class)
    assert is_selected[5:37, 3:19].all()
    assert is_selected.sum() == 32 * 16


def test_invalid_bitmap_is_an_error_that_names_the_file(tmp_path):
    entry = make_supervisely_object("rov", {}, [0, 0])
    entry["bitmap"]["data"] = "AAAA"
    with pytest.raises(AlenvError, match=r"a\.json"):
        rasterize_objects(tmp_path / "a.json", [entry], "rov")
