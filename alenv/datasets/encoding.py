"""Converts frames to what a task stores for them: features and a thumbnail."""

from collections.abc import Iterator, Sequence
from functools import partial

from alenv.features.cache import CacheEntries, FrameCache, Views
from alenv.media.images import encode_thumbnail
from alenv.media.source import Frame, ReadableFrame, iter_readable_frames
from alenv.utils.parallel import map_parallel

EncodedFrame = tuple[Views, bytes]  # the feature views of a frame, and its JPEG thumbnail


def cache_features(frames: Sequence[Frame], feature_cache: FrameCache) -> CacheEntries:
    """Compute the features that `feature_cache` lacks, and return the entries of all `frames`."""
    missing = {frame.identity: frame for frame in frames if frame.identity not in feature_cache}
    readable_frames = iter_readable_frames(missing.values(), feature_cache.size)
    feature_cache.compute_entries(readable_frames, len(missing))
    return feature_cache.select_entries([frame.identity for frame in frames])


def encode_frames(frames: Sequence[Frame], feature_cache: FrameCache) -> Iterator[EncodedFrame]:
    """Compute features and thumbnails in parallel.

    If the extractor takes one frame at a time, as on a CPU, one decoding serves both. Otherwise the
    features are first computed in batches.

    Args:
        frames: The frames, from any `FrameSource`.
        feature_cache: Supplies the features that it has, and computes and stores the others.

    Returns:
        A lazy iterator over the results, in the order of `frames`.
    """
    worker_count = -1
    if not all(frame.identity in feature_cache for frame in frames):
        plan = feature_cache.get_execution_plan()  # may load a model, so only on a cache miss
        if plan.batch_size > 1:
            cache_features(frames, feature_cache)
        else:
            worker_count = plan.worker_count
    return map_parallel(
        partial(_encode_frame, feature_cache=feature_cache),
        iter_readable_frames(frames, feature_cache.size),
        "Computing features",
        worker_count,
        item_count=len(frames),
    )


def _encode_frame(frame: ReadableFrame, feature_cache: FrameCache) -> EncodedFrame:
    pixels = frame.read_pixels(feature_cache.size)
    return feature_cache.get_or_compute(frame.identity, pixels), encode_thumbnail(pixels.color)
