"""Subsampling, fault detection and the near-duplicate search on thumbnails."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from alenv.media import screening
from tests.fixtures.video import add_noise, make_panning_frames, make_texture, to_thumbnail


def select_indices(images, frame_rate=None, **options):
    screener = screening.FrameScreener(**options)
    return [
        index
        for index, image in enumerate(images)
        if not screener.check_frame(to_thumbnail(image), frame_rate and index / frame_rate)
    ]


def decode_truncated_jpeg(image):
    """Return the decoded JPEG of `image` after truncating it and appending an end marker."""
    buffer = BytesIO()
    Image.fromarray(image).save(buffer, "JPEG")
    truncated = buffer.getvalue()[: buffer.tell() * 2 // 3] + b"\xff\xd9"
    return np.asarray(Image.open(BytesIO(truncated)))


def test_subsampler_ignores_noise_and_exposure_but_detects_one_changed_patch():
    scene = make_texture(size=(512, 384)) // 2 + 40
    with_obstacle = scene.copy()
    with_obstacle[200:216, 301:317] = 20
    static_frames = [add_noise(scene, seed, 12) for seed in range(3)]
    frames = [*static_frames, scene + 25, with_obstacle, add_noise(with_obstacle, 0)]
    assert select_indices(frames) == [0, 4]
    assert select_indices(static_frames, min_change=0) == [0, 1, 2]


def test_subsampler_measures_drift_from_the_last_kept_frame():
    crossfade = [
        (make_texture(0) * (1 - weight) + make_texture(1) * weight).astype(np.uint8)
        for weight in np.arange(40) / 40
    ]
    assert 5 < len(select_indices(crossfade)) < 20


def test_subsampler_limits_the_frame_rate_except_after_a_scene_cut():
    assert select_indices(make_panning_frames(61), 30) == [0, 15, 30, 45, 60]
    assert select_indices(make_panning_frames(61), 30, fps=1) == [0, 30, 60]
    assert select_indices([make_texture(seed) for seed in range(5)], 30) == [0, 1, 2, 3, 4]


def test_faults_are_distinguished_from_dark_and_letterboxed_frames():
    scene = make_texture()
    repeated_row, green_fill, letterboxed = scene.copy(), scene.copy(), scene.copy()
    repeated_row[60:], green_fill[70:], letterboxed[80:] = scene[60], (0, 135, 0), 128
    night = (scene * np.linspace(0.6, -0.2, 96).clip(0)[:, None, None]).astype(np.uint8)
    for image, expected in (
        (scene, None),
        (night, None),
        (add_noise(np.zeros_like(scene) + 3, 0), "black"),
        (np.full_like(scene, 255), "blank"),
        (decode_truncated_jpeg(scene), "half decoded"),
        (repeated_row, "half decoded"),
        (green_fill, "half decoded"),
    ):
        assert screening.detect_fault(to_thumbnail(image), 0) == expected
    drive = map(to_thumbnail, [letterboxed, letterboxed, repeated_row, 0 * scene])
    baseline_row_count = screening.estimate_baseline_filled_rows(drive)
    assert screening.detect_fault(to_thumbnail(letterboxed), baseline_row_count) is None
    assert screening.detect_fault(to_thumbnail(repeated_row), baseline_row_count) == "half decoded"


def test_near_duplicate_index_matches_brute_force():
    rng, thumbnails = np.random.default_rng(0), []
    for seed in range(40):
        thumbnail = add_noise(to_thumbnail(make_texture(seed % 2)), seed, 3)
        top, left = rng.integers(40, size=2)
        thumbnail[top : top + rng.integers(4), left : left + rng.integers(4)] = 0
        thumbnails.append(thumbnail)
    duplicate_index = screening.NearDuplicateIndex(thumbnails, 10)
    results = [duplicate_index.find_duplicates(index) for index in range(10)]
    for index, duplicates in enumerate(results):
        difference = np.array(thumbnails, float) - thumbnails[index]
        difference -= difference.mean(axis=(1, 2, 3), keepdims=True)
        regions = abs(difference).mean(axis=3).reshape(40, 24, 2, 32, 2)
        is_changed = (regions.mean(axis=(2, 4)) >= 10) | (regions.max(axis=(2, 4)) >= 20)
        assert duplicates == np.flatnonzero(~is_changed.any(axis=(1, 2))).tolist()
    assert 20 < sum(map(len, results)) < 200


@pytest.mark.parametrize("seed", range(12))
def test_new_small_object_is_never_screened_out(seed):
    rng, (width, height) = np.random.default_rng(seed), [(512, 288), (960, 540)][seed % 2]
    background = [0, 3, 128, make_texture(seed, (width, height)) // 3][seed % 4]
    side, thumbnails = rng.choice([16, 32]), []
    for cell in rng.choice(48, 12, replace=False):
        image = np.zeros((height, width, 3), np.uint8) + background
        top = cell // 8 * height // 6 + rng.integers(16)
        left = cell % 8 * width // 8 + rng.integers(16)
        image[top : top + side, left : left + side] = 255
        thumbnails.append(to_thumbnail(image))
    screener = screening.FrameScreener()
    assert list(map(screener.check_frame, thumbnails)) == [None] * 12
    duplicate_index = screening.NearDuplicateIndex(thumbnails, 10)
    assert [duplicate_index.find_duplicates(i, 4) for i in range(12)] == [[i] for i in range(12)]


def test_time_overlay_is_negligible_but_an_object_beside_it_is_not():
    images = [make_texture(size=(256, 192)) for _ in range(6)]
    for second, image in enumerate(images):
        image[8:16, 8:16] = 50 * second
    images[5][96:104, 96:104] = 255
    duplicate_index = screening.NearDuplicateIndex(list(map(to_thumbnail, images)), 10)
    assert duplicate_index.find_duplicates(0, 4) == [0, 1, 2, 3, 4]
    assert duplicate_index.find_duplicates(0) == [0]


def test_no_frame_has_a_fault_without_a_baseline():
    screener = screening.FrameScreener(min_change=0, baseline_row_count=None)
    images = [0 * make_texture(), decode_truncated_jpeg(make_texture())]
    assert [screener.check_frame(to_thumbnail(image)) for image in images] == [None, None]
