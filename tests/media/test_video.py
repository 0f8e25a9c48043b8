"""Video decoding: seeking, rotation and corruption."""

from pathlib import Path

import av
import numpy as np
import pytest

from alenv.media.files import UnreadableFileError
from alenv.media.scan import ScanCache, ScanOptions
from alenv.media.video import VideoSource
from alenv.media.video_decoding import VideoStream
from tests.fixtures.video import make_panning_frames, write_video

pytestmark = pytest.mark.usefixtures("working_directory")


def list_frames(path):
    """Return a `VideoFrame` for every frame, without subsampling."""
    options = ScanOptions(min_change=0, fps=1000, detects_faults=False)
    return [entry.frame for entry in VideoSource(path).scan_frames(ScanCache(), options).entries]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.ts", "libx264"), ("a.h264", "libx264"), ("a:b [1].avi", "mpeg4")],
)
def test_read_batch_matches_sequential_decoding(name, codec):
    path = Path(name)
    write_video(path, make_panning_frames(50, (64, 48)), 25, codec, g="12")
    with av.open(str(path.absolute())) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    frames = list_frames(path)
    assert [frame.timestamp.seconds for frame in frames] == pytest.approx(np.arange(50) / 25)
    assert frames[30].key_frame_number == 24
    frame_numbers = [0, 1, 11, 12, 30, 49, 13, 13, 2]
    batch = VideoSource(path).read_batch([frames[number] for number in frame_numbers])
    for number, pixels in zip(frame_numbers, batch, strict=True):
        assert np.array_equal(pixels.color, expected[number])


def test_full_color_range_and_a_tag_that_is_not_utf_8_are_read():
    planes = np.full((72, 64), 128, np.uint8)
    planes[:48] = np.arange(64) * 4
    with av.open("a.mkv", "w") as container:
        container.metadata["title"] = "cafe"
        stream = container.add_stream("ffv1", 1)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt, context.color_range = 64, 48, "yuv420p", 2
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    Path("a.mkv").write_bytes(Path("a.mkv").read_bytes().replace(b"cafe", b"caf\xe9"))
    color = list_frames(Path("a.mkv"))[0].read_pixels((64, 48)).color
    assert np.array_equal(color[..., 1], planes[:48])


def test_corruption_persists_until_the_next_key_frame():
    write_video("a.avi", make_panning_frames(40), 30, "mpeg4", g="15")
    with av.open("a.avi") as container:
        packet = list(container.demux(video=0))[20]
        offset, byte_count = packet.pos + packet.size // 3, packet.size // 2
    with Path("a.avi").open("r+b") as file:
        file.seek(offset)
        file.write(bytes(byte_count))
    previews = VideoStream(Path("a.avi")).iter_previews()
    corrupt = (preview for preview in previews if preview.thumbnail is None)
    assert [preview.timestamp.frame_number for preview in corrupt] == list(range(20, 30))


def test_invalid_video_raises_an_error_with_its_path():
    Path("a.mp4").write_text("not a video")
    with pytest.raises(UnreadableFileError, match=r"a\.mp4"):
        next(VideoStream(Path("a.mp4")).iter_previews())
