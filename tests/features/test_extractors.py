import numpy as np
import pytest

from alenv.features import patch_features
from alenv.features.cell_features import Hog, Rich
from alenv.features.extractors import Extractor
from alenv.media.images import FramePixels, split_into_tiles

NOISE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("rgb", "luv"),
    [((255, 255, 255), (100, 0, 0)), ((0, 0, 0), (0, 0, 0)), ((255, 0, 0), (53.24, 175.01, 37.76))],
)
def test_color_features_equal_cie_luv(rgb, luv):
    assert patch_features.compute_color_features(np.full((1, 16, 16, 3), rgb, np.uint8))[
        0
    ] == pytest.approx([*luv, 0, 0], abs=0.05)


@pytest.mark.parametrize(("band", "frequency"), list(enumerate([0.11, 0.2, 0.32, 0.45])))
@pytest.mark.parametrize("orientation", range(6))
def test_grating_has_most_energy_in_its_band_and_orientation(band, frequency, orientation):
    y, x = np.mgrid[:16, :16]
    angle = orientation * np.pi / 6
    grating = 100 * np.sin(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    assert (
        patch_features.compute_texture_features(grating[None].astype(np.float32)).argmax()
        == 6 * band + orientation
    )


def test_texture_equals_a_loop_over_the_full_spectrum():
    patch, taper = NOISE[:16, :16, 0].astype(np.float32), np.hanning(18)[1:-1]
    window, frequencies = np.outer(taper, taper), np.fft.fftfreq(16)
    power = abs(np.fft.fft2((patch - patch.mean()) * window)) ** 2 / (window**2).sum()
    sectors = [[] for _ in range(24)]
    for row, column in np.ndindex(16, 16):
        frequency = complex(frequencies[column], frequencies[row])
        if 0 < abs(frequency) <= 0.5:
            band = sum(abs(frequency) >= edge for edge in (0.14, 0.26, 0.39))
            orientation = int(np.angle(frequency, deg=True) % 180 + 15.001) // 30 % 6
            sectors[6 * band + orientation].append(power[row, column])
    expected = np.log1p([np.mean(sector) for sector in sectors])
    assert patch_features.compute_texture_features(patch[None])[0] == pytest.approx(
        expected, rel=1e-5
    )


def test_laser_statistics_exclude_beams_with_no_return():
    ranges, heights = (
        np.array([[[0, 0], [4, 4.0]], [[0, 0], [0, 0]]]),
        np.array([[[9, 9], [1, 3.0]]] * 2),
    )
    assert patch_features.compute_laser_features(ranges, heights).tolist() == [
        [2, 1, 0, 0.5],
        [0, 0, 0, 0],
    ]


def test_hog_equals_a_loop_over_the_pixels():
    cell, histogram = NOISE[:12, :12], np.zeros(9)
    y, x = np.gradient(cell @ [0.299, 0.587, 0.114])
    for dy, dx in zip(y.ravel(), x.ravel()):
        degrees = np.degrees(np.arctan2(dy, dx)) % 180
        for index, center in enumerate(range(10, 180, 20)):
            distance = min(abs(degrees - center), 180 - abs(degrees - center))
            histogram[index] += np.hypot(dy, dx) * max(0, 1 - distance / 20)
    assert Hog()(cell[None])[0] == pytest.approx(histogram / 144 + 0.135, rel=1e-4)


@pytest.mark.parametrize("name", ["hog", "rich"])
def test_cell_features_depend_only_on_that_cell(name):
    changed = NOISE.copy()
    changed[:32, :32] = 0
    before, after = (
        Extractor.from_name(name).extract_scene_cells(scene, (2, 3)) for scene in (NOISE, changed)
    )
    assert before[1:] == pytest.approx(after[1:], abs=1e-5)
    assert abs(before[0] - after[0]).max() > 1


def test_views_have_the_paper_sizes_in_row_major_order():
    views = Extractor.from_name("paper").extract_frame_views(
        FramePixels(NOISE, {"infrared": NOISE[..., 0].astype(float)})
    )
    assert {name: view.shape for name, view in views.items()} == {
        "colour": (24, 5),
        "texture": (24, 24),
        "infrared": (24, 2),
    }
    assert views["infrared"][7] == pytest.approx(
        [NOISE[16:32, 16:32, 0].mean(), NOISE[16:32, 16:32, 0].std()]
    )
    assert Rich()(split_into_tiles(NOISE)).shape == (24, 93)
