"""Every registered format gives the same labels, and an invalid file raises `AlenvError`."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv.annotations import shapes
from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.classes import create_source_class
from alenv.annotations.formats import registry
from alenv.annotations.labeled_frames import compute_frame_labels
from alenv.annotations.labeling import load_labeled_drive
from alenv.annotations.model import Shape, ShapeAnnotation
from alenv.errors import AlenvError
from alenv.labels import IGNORE
from alenv.media import files
from alenv.media.images import Geometry
from tests.fixtures import exports
from tests.fixtures.exports import WRITERS, make_frame_names
from tests.fixtures.labels import (
    FRAME_SIZE,
    assert_contains,
    get_load_error,
    load_labeled_test_drive,
    load_partial_labels,
    write_text,
)
from tests.fixtures.tasks import compute_expected_labels, write_drive

FRAME_NAMES = make_frame_names(*range(4))
IS_BUSH_PATCH = np.arange(24) == 23


@pytest.fixture(autouse=True)
def unannotated_drive(working_directory):
    write_drive(4, mask_path=None)


@pytest.mark.parametrize("format_name", WRITERS)
def test_format_gives_expected_binary_labels_from_directory_and_zip(format_name):
    WRITERS[format_name]("masks", FRAME_NAMES)
    drive = load_labeled_test_drive("big rock", ignore="Bush")
    assert (drive.labels == np.where(IS_BUSH_PATCH, IGNORE, compute_expected_labels(4))).all()
    assert drive.labels.dtype == np.int8
    assert drive.warnings == []
    assert (compute_frame_labels(drive.pool, [drive.mapping], FRAME_SIZE)[0] == drive.labels).all()
    shutil.copytree("images", "masks/imgs")
    archive_path = shutil.make_archive("export", "zip", "masks")
    zipped = load_labeled_test_drive("big rock", ignore="Bush", masks=archive_path)
    assert (zipped.labels == drive.labels).all()
    assert [frame.digests for frame in zipped.pool] == [frame.digests for frame in drive.pool]


@pytest.mark.parametrize("format_name", WRITERS)
def test_format_gives_expected_class_indices_with_and_without_background(format_name):
    WRITERS[format_name]("masks", FRAME_NAMES)
    keys_by_class_name = {"stone": ["Big Rock"], "plant": ["bush"]}
    conditions = [compute_expected_labels(4) > 0, IS_BUSH_PATCH]
    for background_name, indices, default in [(None, [0, 1], IGNORE), ("ground", [1, 2], 0)]:
        mapping = ClassMapping.from_classes(keys_by_class_name, background_name=background_name)
        drive = load_labeled_drive("images", "masks", mapping)
        assert (drive.labels == np.select(conditions, indices, default)).all()
        assert drive.mapping.schema == mapping.schema


class CsvBoxReader:
    """An `AnnotationReader` of files that contain one `class,left,top,right,bottom` per line."""

    format_names = ("CSV boxes",)
    suffixes = frozenset({".csv"})

    def read_files(self, paths, export):
        export.annotations += map(self.read_single_file, paths)

    def read_single_file(self, path):
        rows = [line.split(",") for line in files.read_lines(path)]
        boxes = [
            Shape(create_source_class(name), shapes.create_box(edges)) for name, *edges in rows
        ]
        return ShapeAnnotation(path, "CSV boxes", (path,), boxes)


def test_registering_a_reader_is_sufficient_to_support_a_file_type(monkeypatch):
    for index, name in FRAME_NAMES.items():
        rows = [(class_name, *edges) for class_name, edges in exports.list_objects(index)]
        write_text(f"csv/{name}.csv", "\n".join(",".join(map(str, row)) for row in rows))
    with pytest.raises(AlenvError, match=r"'\.csv'"):
        registry.read_annotation_file(Path("csv/frame0.csv"))
    monkeypatch.setattr(registry, "READERS", [CsvBoxReader(), *registry.READERS])
    drive = load_labeled_test_drive("big rock", masks=shutil.make_archive("export", "zip", "csv"))
    assert (drive.labels == compute_expected_labels(4)).all()
    assert registry.read_annotation_file(Path("csv/frame0.csv")).digest in drive.pool[0].digests


def test_single_file_with_several_frames_raises():
    exports.write_coco("masks", FRAME_NAMES)
    with pytest.raises(AlenvError, match=r"instances\.json\b.*\b4\b"):
        registry.read_annotation_file(Path("masks/annotations/instances.json"))


@pytest.mark.parametrize(
    ("format_name", "original", "replacement", "expected_values"),
    [
        ("coco boxes", '"image_id": 2', '"image_id": 9', ["image 9"]),
        ("coco boxes", '"category_id": 2', '"category_id": 7', ["category 7"]),
        ("coco boxes", '"id": 3, "file', '"id": 2, "file', ["4 images", "3 distinct"]),
        ("coco boxes", "[0, 16,", "[NaN, 16,", ["[nan, 16.0"]),
        ("coco boxes", '"width": 96', '"width": 96000000', ["96000000x64", "80,000,000"]),
        ("coco boxes", '"width": 96', '"width": 64', ["64x64", "96x64"]),
        ("coco boxes", "}]}", "}", ["JSON"]),
        ("coco rle", '"counts": [16,', '"counts": [17,', ["6145", "6144"]),
        ("coco compressed rle", '"counts": "', '"counts": "ooo0', ["COCO"]),
        ("voc", "<xmin>0</xmin>", "", ["bndbox/xmin"]),
        ("voc", "<ymin>16", "<ymin>16,5", ["16,5"]),
        ("cvat boxes", "</annotations>", "", ["XML"]),
        ("cvat boxes", "<box", "<spline", ["spline"]),
        ("cvat boxes", "</annotations>", "<track/></annotations>", ["track"]),
        ("coco boxes", '"id": 2, "name"', '"id": 1, "name"', ["2 categories", "1 distinct"]),
        ("cvat masks", "250,50,83", "36,179,83", ["labelmap.txt", "#24b353"]),
        ("labelme polygons", '"polygon"', '"spline"', ["spline"]),
        ("labelme xml", "<polygon>", "<segm/><polygon>", ["mask"]),
        ("labelme masks", '"label": "bush"', '"label": null', ["LabelMe", "None"]),
        ("labelme masks", '"mask": "', '"mask": "AAAA', ["LabelMe"]),
        ("label studio brush", '"original_width": 96', '"original_width": 97', ["24576", "24832"]),
        ("label studio polygons", '"points"', '"vertices"', ["vertices"]),
        ("yolo boxes", "0: bush", "0: [bush", ["data.yaml", "YOLO"]),
        ("yolo keypoints with visibility", "kpt_shape", "shape", ["kpt_shape"]),
        ("cvat masks", "250,50,83", "250;50;83", ["labelmap.txt", "250;50;83"]),
    ],
)
def test_corrupt_export_raises_with_path_and_value(
    format_name, original, replacement, expected_values
):
    WRITERS[format_name]("masks", FRAME_NAMES)
    for path in Path("masks").rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(original.encode(), replacement.encode()))
    assert_contains(get_load_error("big rock"), str(Path("<cwd>/masks")), *expected_values)


def iter_json_entries(node):
    """Yield each container in a JSON document with each of its keys, or first three indices."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 3)):
            yield node, key
            yield from iter_json_entries(node[key])


@pytest.mark.parametrize(
    "format_name", ["coco polygons", "coco rle", "labelme masks", "label studio brush"]
)
def test_invalid_json_value_is_accepted_or_raises_only_alenv_error(format_name):
    WRITERS[format_name]("masks", {0: "frame0"})
    [path] = Path("masks").absolute().rglob("*.json")
    original_text = path.read_text()

    @given(st.data(), st.sampled_from([None, -1, 10**12, 0.5, "", "x", [], [[]], {}]))
    def check_mutation(data, invalid_value):
        document = json.loads(original_text)
        entries = list(iter_json_entries(document))
        node, key = entries[data.draw(st.integers(0, len(entries) - 1))]
        node[key] = invalid_value
        path.write_text(json.dumps(document))
        try:
            for annotation in registry.read_export(str(path), lambda _: False).annotations:
                [raster] = annotation.rasterize_classes(
                    [[{"big rock"}]], Geometry(FRAME_SIZE), FRAME_SIZE
                )
                assert raster.shape == (64, 96)
        except AlenvError as error:
            message = str(error)
        else:
            return
        assert path.name in message

    check_mutation()


@pytest.mark.parametrize(
    ("file_name", "content", "expected_values"),
    [
        ("notes.pdf", "", ["masks", "COCO", "YOLO", "mask image"]),
        ("via.json", '{"_via_settings": {}}', ["via.json", "COCO"]),
        ("labels.txt", "frame0.png rock", ["labels.txt", "COCO"]),
        ("export.zip", "PK", ["export.zip"]),
        ("task-1-annotation-1-by-1-tag-rock-0.png", "", ["Label Studio", "PNG", "JSON"]),
        ("other7.txt", "", ["other7.txt", "frame0.png"]),
        ("frame0.txt", "rock 0.5 0.5 0.1 0.1", ["frame0.txt, line 1"]),
    ],
)
def test_location_without_usable_annotations_raises(file_name, content, expected_values):
    write_text(f"masks/{file_name}", content)
    assert_contains(get_load_error("rock", loader=load_partial_labels), *expected_values)


def test_zip_members_are_read_without_extraction(working_directory):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("..\\..\\frame0.txt", "0 0.5 0.5 1 1")
        archive.writestr("__MACOSX/._frame1.txt", b"\xff")
    paths_before = sorted(working_directory.parent.rglob("frame0.txt"))
    patch_labels = load_partial_labels("0", masks="a.zip").patch_labels
    assert {index: row.sum() for index, row in patch_labels.items()} == {0: 24}
    assert sorted(working_directory.parent.rglob("frame0.txt")) == paths_before


def test_export_is_read_once_and_each_frame_stores_only_its_own_shapes(monkeypatch):
    exports.write_coco("masks", FRAME_NAMES)
    read_paths, read_bytes = [], files.read_bytes
    monkeypatch.setattr(
        files, "read_bytes", lambda path: read_paths.append(path) or read_bytes(path)
    )
    drive = load_labeled_test_drive("big rock")
    compute_frame_labels(drive.pool, [drive.mapping], FRAME_SIZE)
    assert [path.name for path in read_paths] == ["instances.json"]
    assert [len(frame.annotations[0].shapes) for frame in drive.pool] == [2, 1] * 2
