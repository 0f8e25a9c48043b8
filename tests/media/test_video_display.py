"""Video frames are read as a player shows them."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from alenv.utils.files import hash_file, hash_json
from tests.fixtures.video import make_texture, to_thumbnail
from tests.media.helpers import read_color, scan_location, set_display_matrix, write_streams

pytestmark = pytest.mark.usefixtures("working_directory")

TEXTURE = make_texture(size=(64, 48))
SIGNS = [(1, 1), (1, -1), (-1, 1), (-1, -1)]


def has_plain_identity(entry):
    return entry.cache_key == hash_json([hash_file(entry.frame.file_path), 0, None])


@pytest.mark.parametrize(
    "matrix", [*((x, 0, 0, y) for x, y in SIGNS), *((0, x, y, 0) for x, y in SIGNS)]
)
def test_display_matrix_moves_every_pixel_and_only_mirroring_changes_the_identity(matrix):
    write_streams("a.mov", [[TEXTURE]], "png", "rgb24")
    set_display_matrix("a.mov", *matrix)
    (entry,) = scan_location("a.mov").entries
    xx, xy, yx, yy = matrix
    y, x = np.indices(TEXTURE.shape[:2])
    rows, columns = xy * x + yy * y, xx * x + yx * y
    assert np.array_equal(read_color(entry)[rows - rows.min(), columns - columns.min()], TEXTURE)
    assert abs(entry.thumbnail - to_thumbnail(read_color(entry)).astype(int)).mean() < 6
    assert has_plain_identity(entry) == (xx * yy - xy * yx > 0)


def test_non_square_pixels_are_stretched_before_rotation():
    write_streams("a.mov", [[TEXTURE]], "png", "rgb24", sample_aspect_ratio=Fraction(3, 2))
    (entry,) = scan_location("a.mov").entries
    assert (entry.size, has_plain_identity(entry)) == ((96, 48), False)
    assert abs(entry.frame.read_pixels((64, 48)).color - TEXTURE.astype(int)).mean() < 5
    set_display_matrix("a.mov", 0, 1, -1, 0)
    assert scan_location("a.mov").entries[0].size == (48, 96)


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_video_of_an_sdr_image_is_read_as_that_image(transfer):
    expected = TEXTURE * 0.7 + 20
    bt709_to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    nits = 203 * (expected / 255) ** 2.4 @ np.transpose(bt709_to_bt2020)
    if transfer == 16:
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        luminance = nits @ [0.2627, 0.678, 0.0593] / 1000
        scene = nits / 1000 * luminance[..., None] ** (-0.2 / 1.2)
        highlights = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), highlights)
    values = (signal * 65_535).round().astype(np.uint16)
    write_streams("a.mkv", [[values]], "ffv1", "gbrp12le", color_trc=transfer, color_primaries=9)
    (entry,) = scan_location("a.mkv").entries
    assert abs(signal * 255 - expected).mean() > 10
    assert abs(read_color(entry) - expected).mean() < 1.5
    assert not has_plain_identity(entry)
    assert entry.frame_id == hash_json([hash_file(Path("a.mkv")), 0])
