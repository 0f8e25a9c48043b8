"""Feature and thumbnail computation during preparation."""

from pathlib import Path

import numpy as np
import pytest

from alenv.datasets.encoding import encode_frames
from alenv.features.cache import FrameCache
from alenv.features.execution import ExecutionPlan
from alenv.media.image_files import ImageFileFrame
from alenv.tasks.store import decode_thumbnail
from tests.fixtures.tasks import make_frame, write_drive


@pytest.mark.parametrize(("batch_size", "expected_batch_sizes"), [(1, [1] * 5), (2, [2, 2, 1])])
def test_each_frame_is_extracted_once_in_batches_of_the_planned_size(
    working_directory, batch_size, expected_batch_sizes
):
    batch_sizes = []

    def compute_batch(batch):
        batch_sizes.append(len(batch))
        return [{"first_row": pixels.color[0]} for pixels in batch]

    write_drive(5)
    frames = [ImageFileFrame(Path(f"images/frame{index}.png")) for index in range(5)]
    plan = ExecutionPlan(worker_count=1, batch_size=batch_size)
    feature_cache = FrameCache(working_directory / "cache", (96, 64), compute_batch, lambda: plan)
    for _ in range(2):  # the second pass reads the cache
        results = list(encode_frames(frames, feature_cache))
        assert batch_sizes == expected_batch_sizes
        assert len(results) == 5
        for index, (views, thumbnail) in enumerate(results):
            assert np.array_equal(views["first_row"], make_frame(index)[0][0])
            width, height = decode_thumbnail(thumbnail).size
            assert width / height == pytest.approx(1.5, abs=0.01)
