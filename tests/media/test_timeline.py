"""Each video has one increasing timeline."""

from pathlib import Path

import numpy as np
import pytest

from alenv.media.timeline import Timeline
from tests.fixtures.video import make_panning_frames, write_video
from tests.media.helpers import KEEP_ALL, read_color, scan_location

pytestmark = pytest.mark.usefixtures("working_directory")

FRAMES = make_panning_frames(50, (64, 48))


def list_timestamps(name, **options):
    return np.array([entry.frame.timestamp for entry in scan_location(name, **options).entries])


@pytest.mark.parametrize("name", ["a.avi", "a.264", "a.ts", "a.flv", "a.mkv"])
def test_b_frames_have_the_times_and_the_subsampling_of_mp4(name):
    for path in ("b.mp4", name):
        write_video(path.replace(".264", ".h264"), FRAMES, 25, "libx264", bf="3", b_strategy="0")
    if name == "a.264":
        Path("a.h264").rename(name)
    assert list_timestamps(name, **KEEP_ALL)[:, 0] == pytest.approx(np.arange(50) / 25)
    assert list_timestamps(name) == pytest.approx(list_timestamps("b.mp4"))


def test_joined_transport_streams_continue_the_timeline():
    for name, frames in (("a.ts", FRAMES[:25]), ("b.ts", FRAMES[25:])):
        write_video(name, frames, 25, "libx264", crf="10")
    Path("c.ts").write_bytes(Path("a.ts").read_bytes() + Path("b.ts").read_bytes())
    entries = scan_location("c.ts", **KEEP_ALL).entries
    assert [entry.frame.timestamp.seconds for entry in entries] == pytest.approx(np.arange(50) / 25)
    assert abs(read_color(entries[40]) - FRAMES[40].astype(int)).mean() < 6


@pytest.mark.parametrize(("has_discontinuities", "expected"), [(False, 60), (True, 0.04)])
def test_long_gap_is_a_join_only_in_a_format_with_discontinuities(has_discontinuities, expected):
    timeline = Timeline(5, 0.04, has_discontinuities)
    assert list(map(timeline.add_frame, [5, 65])) == pytest.approx([0, expected])


@pytest.mark.parametrize("seed", range(20))
def test_times_increase_for_any_timestamps(seed):
    rng = np.random.default_rng(seed)
    timestamps = np.cumsum(rng.choice([0.04, 0.04, 0, -0.04, -30, 500], 100)).tolist()
    timeline = Timeline([None, 3.0][seed % 2], 0.04, seed % 4 < 2)
    times = [timeline.add_frame(None if rng.random() < 0.1 else value) for value in timestamps]
    assert times[0] >= 0
    assert (np.diff(times) > 0).all()
