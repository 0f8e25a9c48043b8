"""Parsing and matching of the exclude list."""

from pathlib import Path

import pytest

from alenv.errors import AlenvError
from alenv.media.exclusion import match_exclude_list
from tests.fixtures.tasks import save_image
from tests.fixtures.video import make_panning_frames, make_texture, write_video
from tests.media.helpers import save_pages, scan_location


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    directory = tmp_path_factory.mktemp("frames")
    for seed, name in enumerate(["day/a.png", "day/b #2.png", "c@1-2.png"]):
        save_image(make_texture(seed), directory / name)
    save_pages(directory / "stack.tif", [make_texture(3), make_texture(4)])
    write_video(directory / "drive.mkv", make_panning_frames(16), 4)
    index = scan_location(directory)
    assert index.dropped_entries
    return [*index.entries, *index.dropped_entries]


def match_text(text, entries, directory, previously_matched_lines=()):
    (directory / "list.txt").write_text(text, encoding="utf-8")
    return match_exclude_list(directory / "list.txt", entries, previously_matched_lines)


def list_stems(frame_numbers):
    return {f"drive_{number:06}" for number in frame_numbers}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("drive.mkv@0:01-0:02.5", list_stems(range(4, 11))),
        ("DRIVE @ 1s \N{EN DASH} 0:00:02.5  # private", list_stems(range(4, 11))),
        ("drive.mkv@3-", list_stems(range(12, 16))),
        ("drive.mkv@-0.25", list_stems([0, 1])),
        ("drive.mkv@1.05-1.1", list_stems([4])),
        ("drive.mkv at 0:00.75", list_stems([3])),
        ("drive_000005.png", list_stems([5])),
        ("a", {"a"}),
        ("day\\a.png\t# a comment", {"a"}),
        ("b #2.png # a comment", {"b #2"}),
        ("c@1-2.png", {"c@1-2"}),
        ("day/", {"a", "b #2"}),
        ("*.png", {"a", "b #2", "c@1-2"}),
        ("stack.tif", {"stack", "stack_000001"}),
        ("stack.tif page 0", {"stack"}),
    ],
)
def test_line_selects_its_frames(line, expected, entries, tmp_path):
    frame_ids = match_text(f"# header\n\n{line}\n", entries, tmp_path).frame_ids
    assert {entry.frame.path.stem for entry in entries if entry.frame_id in frame_ids} == expected


@pytest.mark.parametrize(
    "line", ["typo.png", "drive.mkv@2-1", "drive.mkv@1-x", "drive.mkv@", "drive.mkv@9-10", "a@1-2"]
)
def test_invalid_or_unmatched_line_is_an_error(line, entries, tmp_path):
    with pytest.raises(AlenvError, match="line 2"):
        match_text(f"a.png\n{line}", entries, tmp_path)


def test_line_that_matched_before_need_not_match_again(entries, tmp_path):
    result = match_text("monday # a new comment", entries, tmp_path, {"monday"})
    assert result.frame_ids_by_line == {"monday": set()}


def test_every_printed_name_selects_exactly_its_frame(entries, tmp_path):
    for entry in entries:
        for line in (entry.display_name, str(Path("round-01", f"{entry.copy_stem}.png"))):
            assert match_text(line, entries, tmp_path).frame_ids == {entry.frame_id}
