"""The conversion of raw intensities to 8 bits."""

from pathlib import Path

import numpy as np
import pytest

from alenv.media.images import read_raw_values
from alenv.utils.files import hash_file
from tests.fixtures.tasks import save_image
from tests.fixtures.video import make_texture, write_video
from tests.media.helpers import (
    KEEP_ALL,
    read_color,
    save_16_bit_color,
    scan_location,
    write_streams,
)

pytestmark = pytest.mark.usefixtures("working_directory")


def make_thermal_frame(seed, offset=29_000, gain=2):
    return offset + gain * make_texture(seed, (64, 48))[..., 0].astype(np.uint16)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm", "a.mkv"])
def test_10_bit_color_is_stretched_and_full_range_color_is_unchanged(name):
    def save_values(values):
        if name == "a.mkv":
            write_streams(name, [[values]], pixel_format="gbrp16le")
        else:
            save_16_bit_color(name, values)
            assert np.array_equal(read_raw_values(Path(name)), values)

    texture = make_texture().astype(np.uint16)
    texture[0], texture[1] = 0, 255
    save_values(texture * 4 + 1)
    (entry,) = scan_location(name).entries
    assert abs(read_color(entry) - texture.astype(int)).max() <= 1
    assert entry.frame.levels
    assert entry.cache_key != hash_file(Path(name))
    save_values(texture * 257)
    (entry,) = scan_location(name).entries
    assert entry.frame.levels is None
    assert abs(read_color(entry) - texture.astype(int)).max() <= 1


@pytest.mark.parametrize("offset", [1000, 29_400, 40_000])
@pytest.mark.parametrize("name", ["d/0.png", "d/0.mkv"])
def test_drive_outside_the_stored_levels_is_rescaled(name, offset):
    values = make_thermal_frame(0, offset)
    write_video(name, [values]) if name.endswith("mkv") else save_image(values, name)
    index = scan_location("d", levels=(29_000, 29_510))
    assert index.levels == (29_000, 29_510)
    assert abs(read_color(index.entries[0])[..., 0] - (values - offset) / 2).max() <= 1
    assert index.build_account("d").rescaled == {Path(name).absolute(): (offset, offset + 510)}


def test_single_video_frame_outside_the_levels_is_rescaled():
    write_video("a.mkv", [make_thermal_frame(0), make_thermal_frame(0, 50_000)])
    first, second = scan_location("a.mkv", **KEEP_ALL).entries
    assert np.array_equal(read_color(first), read_color(second))
    assert (first.rescaled_levels, second.rescaled_levels) == (None, (50_000, 50_510))


def test_warm_target_on_even_ground_is_kept():
    for index in range(4):
        values = np.full((288, 512), 29_000, np.uint16)
        values[60 * index : 60 * index + 16, 100:116] = 29_500
        save_image(values, f"d/{index}.png")
    assert not scan_location("d").build_account("d").skipped


@pytest.mark.parametrize("seed", range(10))
def test_no_single_file_changes_how_the_others_are_read(seed):
    rng, suffix = np.random.default_rng(seed), "mkv" if seed % 2 else "png"

    def save_values(values, stem):
        path = f"d/{stem}.{suffix}"
        write_video(path, [values]) if seed % 2 else save_image(values, path)

    for index in range(1, 4):
        save_values(make_thermal_frame(index), index)
    before = scan_location("d")
    offset, gain = [(1, 250), (5, 1), (60_000, 4)][rng.integers(3)]
    save_values(make_thermal_frame(0, offset, gain)[: rng.integers(16, 48)], rng.choice([0, 9]))
    after = scan_location("d")
    assert (after.levels, after.working_size) == (before.levels, before.working_size)
    assert {entry.cache_key for entry in before.entries} < {e.cache_key for e in after.entries}
    assert min(read_color(entry).std() for entry in after.entries) > 20
