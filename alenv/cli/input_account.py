"""The text of an `InputAccount`, which `suggest`, `predict` and `prepare` print."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from alenv.media.account import InputAccount
from alenv.media.skipped import SkipReason

_MAX_LISTED_COUNT = 5
_OPTIONS = {SkipReason.FRAME_RATE: " (see --fps)"}
# Reasons that are normal for a drive. They are counted, but their inputs are not named.
_ROUTINE_REASONS = {
    SkipReason.NEAR_DUPLICATE,
    SkipReason.FRAME_RATE,
    SkipReason.MASK,
    SkipReason.ANNOTATION,
    SkipReason.OUTPUT,
    SkipReason.PREVIEW,
    SkipReason.NON_VIDEO_STREAM,
}


def format_input_account(account: InputAccount, table_path: Path | None = None) -> Iterator[str]:
    """Yield the lines that describe `account`: none if every input was used as it is.

    Args:
        account: The account.
        table_path: The CSV file that lists every skipped input, if one was written.
    """
    frame_counts, other_counts = Counter[SkipReason](), Counter[SkipReason]()
    for item in account.skipped:
        (frame_counts if item.frame_count else other_counts)[item.reason] += item.frame_count or 1
    if frame_counts:
        total_count = account.skipped_frame_count + account.used_frame_count
        counts = ", ".join(
            f"{count:,} {reason}{_OPTIONS.get(reason, '')}"
            for reason, count in frame_counts.most_common()
        )
        yield f"Skipped {account.skipped_frame_count:,} of {total_count:,} frames: {counts}."
    if other_counts:
        counts = ", ".join(f"{reason} ({count:,})" for reason, count in other_counts.most_common())
        yield f"Not read as frames: {counts}."
    # Whole files come first, so that a run of black frames cannot hide them.
    listed = sorted(
        (item for item in account.skipped if item.reason not in _ROUTINE_REASONS),
        key=lambda item: (item.timestamp is not None, item.frame_count),
    )
    for item in listed[:_MAX_LISTED_COUNT]:
        yield f"  {item.display_name}: {item.description}"
    if len(listed) > _MAX_LISTED_COUNT:
        yield f"  and {len(listed) - _MAX_LISTED_COUNT:,} more"
    if listed and table_path:
        yield f"{table_path} lists every skipped input."
    if account.rescaled:
        path, (black, white) = min(account.rescaled.items())
        yield (
            f"Rescaled {len(account.rescaled):,} files whose values lie outside the shared black "
            f"and white levels, such as {path} ({black:g} to {white:g})."
        )
