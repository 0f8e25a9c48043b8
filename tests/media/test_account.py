"""Every file, page, stream and frame is used or skipped."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from alenv.cli.input_account import format_input_account
from alenv.errors import AlenvError
from alenv.media.account import build_input_account
from alenv.media.files import NoImagesError, find_files, find_images
from alenv.media.image_files import create_image_frames
from alenv.media.scan import ScanCache
from alenv.media.skipped import SkipReason
from alenv.utils.files import hash_file, hash_json
from tests.fixtures.tasks import save_image
from tests.fixtures.video import make_panning_frames, make_texture, write_video
from tests.media.helpers import read_color, save_pages, scan_location, write_streams

pytestmark = pytest.mark.usefixtures("working_directory")

TEXTURES = [make_texture(seed, (64, 48)) for seed in range(6)]


@pytest.mark.parametrize("name", ["d/a.tif", "d/a.png", "d/a.webp"])
def test_every_page_is_a_frame_and_the_first_keeps_the_file_digest(name):
    save_pages(name, TEXTURES[:3], lossless=True)
    entries = scan_location("d").entries
    assert np.array_equal(list(map(read_color, entries)), TEXTURES[:3])
    assert entries[0].frame_id == entries[0].cache_key == hash_file(Path(name))
    assert len({entry.cache_key for entry in entries}) == 3
    assert [entry.frame.path.stem for entry in entries] == ["a", "a_000001", "a_000002"]


def test_reduced_page_is_skipped_and_truncated_page_is_unreadable():
    with TiffImagePlugin.AppendingTiffWriter("a.tif", new=True) as file:
        for texture, subfile_type in zip(TEXTURES, (0, 1, 0, 0)):
            Image.fromarray(texture).save(file, "TIFF", tiffinfo={254: subfile_type})
            file.newFrame()
    account = build_input_account("a.tif", create_image_frames(find_files("a.tif")))
    assert account.used_frame_count == 3
    assert [(item.part, item.reason) for item in account.skipped] == [
        ("page 1", SkipReason.PREVIEW)
    ]
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[: -TEXTURES[0].size - 200])
    entries = scan_location("a.tif").entries
    assert (entries[0].fault, entries[-1].part, bool(entries[-1].fault)) == ("", "page 3", True)


def test_every_video_stream_is_read_and_the_default_one_keeps_its_identity():
    write_streams("a.mkv", [TEXTURES[:3], TEXTURES[3:]], audio=True)
    index = scan_location("a.mkv")
    assert np.array_equal(list(map(read_color, index.entries)), TEXTURES)
    assert [entry.part for entry in index.entries] == [""] * 3 + ["stream 1"] * 3
    digest = hash_file(Path("a.mkv"))
    assert index.entries[2].frame_id == hash_json([digest, 2])
    assert index.entries[2].cache_key == hash_json([digest, 2, None])
    assert len({entry.cache_key for entry in index.entries}) == 6
    assert len({entry.frame.path for entry in index.entries}) == 6
    (skipped,) = index.build_account("a.mkv").skipped
    assert (skipped.part, skipped.reason) == ("stream 2", SkipReason.NON_VIDEO_STREAM)


def test_bag_is_reported_among_images_and_alone():
    save_image(TEXTURES[0], "d/0.png")
    assert not list(format_input_account(scan_location("d").build_account("d")))
    Path("d/log.bag").touch()
    account = scan_location("d").build_account("d")
    assert [item.reason for item in account.skipped] == [SkipReason.ROS_BAG]
    assert any("log.bag" in line for line in format_input_account(account))
    with pytest.raises(NoImagesError, match="ROS"):
        find_images("d/log.bag")


def test_working_size_is_the_commonest_and_fps_requires_timestamps():
    save_image(make_texture(0, (32, 24)), "d/0.png")
    for index in (1, 2):
        save_image(make_texture(index, (512, 288)), f"d/{index}.png")
        frame_index = scan_location("d")
        assert frame_index.working_size == (512, 288)
    frame_index.validate_fps(None)
    with pytest.raises(AlenvError, match="--fps=2"):
        frame_index.validate_fps(2.0)
    write_video("d/a.mkv", TEXTURES)
    scan_location("d").validate_fps(2.0)


def test_dropped_frames_are_restored_by_id():
    frames = make_panning_frames(20, (64, 48))
    write_video("a.mkv", frames)
    cache = ScanCache(Path("scans"))
    scan_location("a.mkv", cache)
    cache.save_scans()
    index = scan_location("a.mkv", ScanCache(Path("scans")))
    (entry,) = index.restore_entries({hash_json([hash_file(Path("a.mkv")), 7]), "unknown"})
    assert entry.is_duplicate
    assert np.array_equal(entry.thumbnail, frames[7])


@pytest.mark.parametrize("seed", range(8))
def test_random_directory_is_fully_accounted_for(seed):
    rng, frame_counts = np.random.default_rng(seed), {}
    choices = [*TEXTURES, 0 * TEXTURES[0], 0 * TEXTURES[0] + 200]
    Path("d").mkdir()
    for index in range(8):
        suffix = rng.choice([".png", ".TIF", ".mkv", ".mp4", ".jpg", ".mcap", ".heic", ".txt", ""])
        path = Path(f"d/{index}{suffix}").absolute()
        arrays = [choices[choice] for choice in rng.integers(8, size=rng.integers(1, 5))]
        if suffix in (".png", ".TIF"):
            arrays = arrays[: 1 if suffix == ".png" else None]
            save_pages(path, arrays)
            frame_counts[path] = len(arrays)
        elif suffix == ".mkv":
            write_streams(path, [arrays, arrays[::-1]], audio=index % 2)
            frame_counts[path] = 2 * len(arrays)
        else:
            path.write_text("?")
            frame_counts[path] = int(suffix in (".mp4", ".jpg"))
    frame_index = scan_location("d", fps=0.5)
    account = frame_index.build_account("d")
    used = [entry for entry in frame_index.usable_entries if not entry.is_duplicate]
    actual_counts = Counter(entry.frame.file_path for entry in used)
    for item in account.skipped:
        actual_counts[item.path] += item.frame_count
    assert dict(actual_counts) == frame_counts
    assert (account.file_count, account.used_frame_count) == (8, len(used))
