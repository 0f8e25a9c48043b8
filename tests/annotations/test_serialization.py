"""The stored form of an annotation."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

from alenv.annotations.class_mapping import ClassMapping
from alenv.annotations.collection import match_annotations
from alenv.annotations.discovery import find_image_frames
from alenv.annotations.labeling import AnnotatedFrame, compute_annotated_labels
from alenv.annotations.model import get_source_path, has_objects
from alenv.annotations.serialization import decode_annotation, encode_annotation, hash_annotation
from alenv.errors import AlenvError
from alenv.media.images import Geometry
from tests.fixtures import exports
from tests.fixtures.exports import WRITERS, make_frame_names
from tests.fixtures.labels import FRAME_SIZE, write_text
from tests.fixtures.tasks import compute_expected_labels, write_drive

STORED_DOCUMENT = {
    "type": "shapes",
    "format": 1,
    "format_name": "CVAT XML",
    "path": "a.xml",
    "candidate_paths": ["a/0.png"],
    "declared_classes": [["Rock"]],
    "shapes": [[["Rock"], "box", [8.0, 32.0, 16.0, 32.0]]],
    "canvas_size": [96, 64],
    "is_layered": True,
    "is_normalized": False,
}


def read_annotations(location="masks"):
    collection = match_annotations(find_image_frames("images"), location)
    return [annotation for [annotation] in collection.annotations_by_frame.values()]


def compute_labels(annotations, mapping):
    frames = [AnnotatedFrame(Path(), Geometry(FRAME_SIZE), [entry]) for entry in annotations]
    return compute_annotated_labels(frames, mapping, FRAME_SIZE)


@pytest.mark.parametrize("format_name", WRITERS)
def test_stored_annotation_keeps_every_class_after_its_export_is_deleted(format_name):
    write_drive(2, mask_path=None)
    WRITERS[format_name]("masks", make_frame_names(0, 1))
    annotations = read_annotations()
    hashes = [(annotation.digest, hash_annotation(annotation)) for annotation in annotations]
    text = json.dumps(list(map(encode_annotation, annotations)))
    shutil.rmtree("masks")
    restored = pickle.loads(pickle.dumps(list(map(decode_annotation, json.loads(text)))))
    assert [(annotation.digest, hash_annotation(annotation)) for annotation in restored] == hashes
    assert json.dumps(list(map(encode_annotation, restored))) == text
    result = compute_labels(restored, ClassMapping.from_classes_option("all"))
    class_names = result.mapping.schema.class_names
    assert sorted(class_names) == ["Big Rock", "background", "bush"]
    expected = compute_expected_labels(2) * class_names.index("Big Rock")
    expected[:, -1] = class_names.index("bush")
    assert (expected == list(result.patch_labels.values())).all()


def test_format_1_is_decoded_and_encoded_unchanged():
    annotation = decode_annotation(STORED_DOCUMENT)
    result = compute_labels([annotation], ClassMapping.from_obstacle_options("rock"))
    assert (result.patch_labels[0] == compute_expected_labels(1)[0]).all()
    assert encode_annotation(annotation) == STORED_DOCUMENT


@pytest.mark.parametrize(
    "change",
    [{"format": 2}, {"shapes": [[["a"], "blob", []]]}, {"shapes": [[["a"], "box", [1, 2]]]}],
)
def test_invalid_or_newer_document_raises(change):
    with pytest.raises(AlenvError):
        decode_annotation(STORED_DOCUMENT | change)


def test_hash_depends_on_class_names_but_not_on_the_path():
    write_drive(1, mask_path=None)
    exports.write_yolo("masks", make_frame_names(0))
    archive_path = Path(shutil.make_archive("export", "zip", "masks"))
    [original], [zipped] = read_annotations(), read_annotations("export.zip")
    assert hash_annotation(zipped) == hash_annotation(original)
    assert get_source_path(zipped) == archive_path
    write_text("masks/data.yaml", "names: [Big Rock, bush]")
    assert hash_annotation(read_annotations()[0]) != hash_annotation(original)


def test_background_mask_has_no_objects():
    write_drive(2)
    assert list(map(has_objects, read_annotations())) == [True, False]
