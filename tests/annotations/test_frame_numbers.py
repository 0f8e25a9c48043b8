"""Exports that identify the frames of a video by their numbers."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv.annotations.collection import collect_annotations, require_annotations_matched
from alenv.annotations.matching import FrameMatcher
from alenv.errors import AlenvError
from tests.fixtures import exports
from tests.fixtures.labels import write_text


def write_video_export(path, object_numbers, frame_count, meta=""):
    box = exports.encode_cvat_box(0, 16, 16, 48)
    tracks = "".join(
        f'<track label="bush"><{box} frame="{number}"/><{box} frame="{number + 1}" outside="1"/>'
        "</track>"
        for number in object_numbers
    )
    task_elements = f"{meta}<stop_frame>{frame_count - 1}</stop_frame>"
    write_text(path, exports.make_cvat_document(tracks, task_elements))


def create_numbered_files(directory, numbers):
    paths = [Path(directory, f"frame_{number:06}.png").absolute() for number in numbers]
    for path in paths:
        write_text(path, "")
    return paths


def find_object_frames(frame_paths, location):
    collection = collect_annotations(FrameMatcher(frame_paths), [str(location)], lambda _: False)
    require_annotations_matched(collection, frame_paths[0])
    return [index for index, [entry] in collection.annotations_by_frame.items() if entry.shapes]


@pytest.mark.parametrize("first_number", [0, 1])
def test_complete_video_is_matched_whether_its_files_count_from_0_or_1(first_number):
    write_video_export("a.xml", [2], 5)
    paths = create_numbered_files("images", range(first_number, first_number + 5))
    assert find_object_frames(paths, "a.xml") == [2]
    assert find_object_frames(paths[1:4], "a.xml") == [1]


@given(st.integers(3, 9), st.integers(0, 1), st.integers(1, 3), st.booleans(), st.data())
def test_object_is_on_its_frame_or_an_error_is_raised(
    tmp_path_factory, frame_count, first_number, step, is_renumbered, data
):
    directory = tmp_path_factory.mktemp("video")
    object_numbers = data.draw(st.sets(st.integers(0, frame_count - 1), min_size=1))
    write_video_export(directory / "a.xml", object_numbers, frame_count)
    extracted_numbers = range(0, frame_count, step)
    file_numbers = range(len(extracted_numbers)) if is_renumbered else extracted_numbers
    paths = create_numbered_files(directory / "images", [first_number + n for n in file_numbers])
    try:
        indices = find_object_frames(paths, directory / "a.xml")
    except AlenvError:
        assert step > 1
        assert first_number or is_renumbered
    else:
        assert {extracted_numbers[i] for i in indices} == object_numbers & set(extracted_numbers)


@pytest.mark.parametrize("format_name", ["cvat boxes", "coco boxes", "yolo boxes", "voc"])
def test_export_with_frame_names_raises_if_the_files_count_from_1(format_name):
    exports.WRITERS[format_name]("masks", exports.make_frame_names(0, 1, pattern="frame_{:06}"))
    with pytest.raises(AlenvError, match="start_number 0"):
        find_object_frames(create_numbered_files("images", [1, 2]), "masks")


def test_numbers_of_uploaded_images_are_not_frame_names():
    write_video_export("a.xml", [1], 2, "<mode>annotation</mode>")
    with pytest.raises(AlenvError, match="CVAT for images"):
        find_object_frames(create_numbered_files("images", range(5)), "a.xml")


def test_frames_of_the_named_video_file_are_matched_by_number():
    write_video_export("a.xml", [3, 4], 9, "<source>b.mp4</source>")
    paths = [Path(f"/{name}.mp4/{name}_{number:06}.png") for name in "ab" for number in (0, 4, 8)]
    assert find_object_frames(paths, "a.xml") == [4]
    write_video_export("c.xml", [3], 9, "<source>c.mp4</source>")
    with pytest.raises(AlenvError, match=r"c\.xml"):
        find_object_frames(paths, "*.xml")
