"""The per-frame feature cache."""

from pathlib import Path

import numpy as np
import pytest

import alenv
from alenv.features.cache import FrameCache, open_patch_cache
from alenv.features.execution import ExecutionPlan
from alenv.features.extractors import Extractor
from alenv.media.image_files import ImageFileFrame
from alenv.media.images import FramePixels
from alenv.media.source import DecodedFrame
from tests.fixtures.tasks import PREPARE_ARGUMENTS, make_frame, write_drive

PREPARE_COMMAND = (*PREPARE_ARGUMENTS, "--obstacle", "5")
FRAME_SIZE = (96, 64)


@pytest.fixture(autouse=True)
def frames(working_directory, monkeypatch):
    monkeypatch.setenv("ALENV_DATA", str(working_directory / "home"))
    write_drive()
    return [ImageFileFrame(Path(f"images/frame{index}.png")) for index in range(10)]


@pytest.fixture
def extracted_frames(monkeypatch):
    """The frames passed to any extractor. Extraction is interrupted at `interrupt_count` frames."""
    calls = type("Calls", (list,), {"interrupt_count": None})()
    original = Extractor.extract_batch_views

    def extract_batch_views(self, batch):
        if len(calls) == calls.interrupt_count:
            raise KeyboardInterrupt
        calls.extend(batch)
        return original(self, batch)

    monkeypatch.setattr(Extractor, "extract_batch_views", extract_batch_views)
    return calls


def compute_entries(frames, name="paper", size=FRAME_SIZE, **parameters):
    return open_patch_cache(Extractor.from_name(name, **parameters), size).ensure_entries(frames)


def test_interrupted_prepare_resumes_and_shares_its_entries(cli, extracted_frames, frames):
    extracted_frames.interrupt_count = 5
    assert cli(*PREPARE_COMMAND).code == 130
    extracted_frames.interrupt_count = None
    assert cli(*PREPARE_COMMAND).code == 0
    entries = compute_entries(frames)
    assert len(extracted_frames) == 10
    task = alenv.load_task("mine")
    assert np.array_equal(list(entries), np.concatenate([task.pool_features, task.test_features]))
    assert entries.cache.views == task.views
    expected = Extractor.from_name("paper").extract_frame_views(FramePixels(make_frame(3)[0]))
    assert np.array_equal(task.pool_features[3], np.hstack(list(expected.values())))


def test_entries_are_keyed_by_content_settings_and_size(extracted_frames, frames):
    expected = compute_entries(frames)[0]
    renamed = ImageFileFrame(frames[0].path.rename("images/other.png"))
    assert np.array_equal(compute_entries([renamed])[0], expected)
    assert len(extracted_frames) == 10
    assert compute_entries([renamed], size=(48, 32))[0].shape == (6, 29)
    for bins in (9, 4):
        assert compute_entries([renamed], "hog", bins=bins)[0].shape == (24, bins)


def test_truncated_entry_is_recomputed(frames):
    entries = compute_entries(frames[:1])
    expected, path = entries[0], entries.cache.get_path(frames[0].identity)
    path.write_bytes(path.read_bytes()[:300])
    assert np.array_equal(compute_entries(frames[:1])[0], expected)


def test_frames_are_extracted_in_batches_of_the_planned_size(tmp_path):
    extractor, batch_sizes = Extractor.from_name("paper"), []

    def compute_batch(batch):
        batch_sizes.append(len(batch))
        return extractor.extract_batch_views(batch)

    cache = FrameCache(tmp_path, FRAME_SIZE, compute_batch, lambda: ExecutionPlan(1, 3))
    decoded = [DecodedFrame(f"key{index}", FramePixels(make_frame(index)[0])) for index in range(7)]
    cache.compute_entries(iter(decoded), len(decoded))
    assert batch_sizes == [3, 3, 1]
    assert "key7" not in cache
    for frame in decoded:
        expected = extractor.extract_frame_views(frame.pixels)
        assert np.array_equal(cache[frame.identity], np.hstack(list(expected.values())))


def test_cache_is_cleared_when_a_user_extractor_changes_its_output(cli, monkeypatch):
    Path("custom.py").write_text(
        "import os\ndef f(tiles): return tiles.mean(axis=(1, 2)) * float(os.environ['GAIN'])"
    )
    features = []
    for gain in ("1", "2"):
        monkeypatch.setenv("GAIN", gain)
        cli(*PREPARE_COMMAND, "--features", "custom.f")
        features.append(np.array(alenv.load_task("mine-f").pool_features))
    assert np.array_equal(features[1], 2 * features[0])
