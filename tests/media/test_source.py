"""The `FrameSource` protocol: mixed sources, and a container format that is added from outside."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from alenv.media import registry
from alenv.media.frame_index import build_frame_index
from alenv.media.image_files import ImageFileFrame, ImageFileSource
from alenv.media.images import FramePixels, Geometry, resize_image
from alenv.media.scan import FrameEntry, ScanCache, ScanOptions, SourceScan
from alenv.media.source import DecodedFrame, Timestamp, iter_readable_frames, read_frames
from alenv.media.video import VideoSource
from alenv.utils.files import hash_file, hash_json
from tests.fixtures.tasks import make_frame, write_drive
from tests.fixtures.video import (
    PAPER_ARGUMENTS,
    count_frames,
    read_copy_paths,
    read_csv,
    run_predict,
    run_suggest,
    to_thumbnail,
    write_coco_export,
    write_video,
)

FRAME_SIZE = (96, 64)


@dataclass(frozen=True)
class ArrayFrame:
    """A frame of an `.npy` file of shape [frames, height, width, 3]."""

    file_path: Path
    timestamp: Timestamp
    identity: str
    geometry = Geometry(FRAME_SIZE)
    channels = {}
    levels = rescaled_levels = None
    page, page_count = 0, 1

    @property
    def path(self):
        return self.file_path / f"{self.timestamp.frame_number}.png"

    @property
    def pixel_digests(self):
        return [self.identity]

    @property
    def source(self):
        return ArraySource(self.file_path)

    def read_pixels(self, size):
        return next(self.source.read_batch([self], size))

    def is_upright_jpeg(self):
        return False


@dataclass(frozen=True)
class ArraySource:
    path: Path
    supports_random_access = False

    def sample_intensities(self):
        return []

    def scan_frames(self, cache, options):
        entries = []
        for number, image in enumerate(np.load(self.path)):
            frame_id = hash_json([hash_file(self.path), number])
            frame = ArrayFrame(self.path, Timestamp(number / 2, number), frame_id)
            entries.append(FrameEntry(frame, frame_id, frame_id, FRAME_SIZE, to_thumbnail(image)))
        return SourceScan(entries)

    def read_batch(self, frames, size=None):
        images = np.load(self.path)
        for frame in frames:
            image = Image.fromarray(images[frame.timestamp.frame_number])
            yield FramePixels(np.asarray(resize_image(image, size or FRAME_SIZE)))


def test_frames_of_mixed_sources_are_read_and_prefetched_in_order(working_directory):
    write_drive(2, mask_path=None)
    write_video("clip.mkv", [make_frame(index)[0] for index in (2, 3, 4)], 1)
    image_frames = [ImageFileFrame(Path(f"images/frame{index}.png")) for index in range(2)]
    sources = [ImageFileSource(image_frames), VideoSource(Path("clip.mkv"))]
    entries = build_frame_index(sources, ScanCache(), ScanOptions()).entries
    order = [2, 4, 0, 3, 1]
    frames = [entries[index].frame for index in order]
    expected = [make_frame(index)[0] for index in order]
    assert np.array_equal([pixels.color for pixels in read_frames(frames)], expected)
    prefetched = list(iter_readable_frames(frames, FRAME_SIZE))
    assert np.array_equal([frame.read_pixels(FRAME_SIZE).color for frame in prefetched], expected)
    assert [frame.identity for frame in prefetched] == [entries[index].cache_key for index in order]
    is_decoded = [isinstance(frame, DecodedFrame) for frame in prefetched]
    assert is_decoded == [True, True, False, True, False]


def test_registered_container_format_works_in_suggest_and_predict(cli, monkeypatch, saved_figures):
    monkeypatch.setitem(registry.CONTAINER_SOURCES, ".npy", ArraySource)
    np.save("drive.npy", [make_frame(index)[0] for index in range(6)])
    run_suggest(cli, "drive.npy", "-k", 6, "--agent", "random", *PAPER_ARGUMENTS)
    write_coco_export(read_copy_paths(1), "export.json")
    assert count_frames(cli, "-k", 0, "--masks", "export.json", "--obstacle", "pot") == (6, 6, 3, 0)
    run_predict(cli, "drive.npy")
    top_rows = read_csv("predictions/predictions.csv")[:3]
    assert {row["seconds"] for row in top_rows} == {"0.000", "1.000", "2.000"}
