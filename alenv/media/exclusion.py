"""The exclude list: a text file with one case-insensitive frame selector per line.

frame_0012.jpg           a file name, optionally with parent directories or without its suffix
monday/garage            a directory
*_blurred.jpg            a glob pattern
drive.mp4@60-1:35.5      a time range of a video; either end may be omitted
drive.mp4 at 3:23.00     one frame, as alenv prints it
stack.tif page 2         a page, or a `stream` of a video, as alenv prints it
# a comment, which may also follow a selector after a space
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from alenv.errors import AlenvError
from alenv.media.files import to_absolute_path
from alenv.media.scan import FrameEntry
from alenv.utils.files import read_text

_TIME = r"(?:\d+:){0,2}(?:\d+\.?\d*|\.\d+)s?"
_SELECTOR_PATTERN = re.compile(
    r"(?P<name>.+?)(?:\s+(?P<part>(?:page|stream) \d+))?"
    rf"(?:(?:\s*@\s*|\s+at\s+)(?=.*\d)(?P<start>{_TIME})?\s*"
    rf"(?:(?P<dash>[-\N{{EN DASH}}])\s*(?P<end>{_TIME})?)?)?",
    re.IGNORECASE,
)
_COMMENT_PATTERN = re.compile(r"\s+#")
_TIME_TOLERANCE_SECONDS = 0.00501  # times are printed to two decimals


@dataclass(frozen=True)
class ExclusionResult:
    """The frames that an exclude list selects.

    Attributes:
        path: The exclude list.
        frame_ids_by_line: The ids of the frames that each line selects, in file order. A key has
            no comment. Its set is empty if the line matched only frames of an earlier drive.
    """

    path: Path
    frame_ids_by_line: dict[str, set[str]]

    @property
    def frame_ids(self) -> set[str]:
        """The ids of the frames that any line selects."""
        return set().union(*self.frame_ids_by_line.values())


def match_exclude_list(
    path: Path,
    entries: Sequence[FrameEntry],
    previously_matched_lines: Collection[str] = (),
) -> ExclusionResult:
    """Match each line of an exclude list against the frames of a drive.

    Args:
        path: The exclude list.
        entries: The frames, including those that subsampling dropped.
        previously_matched_lines: The keys of earlier results. They need not match again.

    Returns:
        The frames that each line selects.

    Raises:
        AlenvError: If `path` is not a UTF-8 text file, or a line is invalid or has never matched.
    """
    if not path.is_file():
        raise AlenvError(f"--exclude={path} is not a file. Restore it, or pass --exclude ''.")
    matcher = _SelectorMatcher(entries, path.parent)
    frame_ids_by_line = {}
    for line_number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if not line or (line.startswith("#") and not matcher.match_selector(line)):
            continue  # a file name may start with `#`
        for selector in _iter_selectors(line):
            matches = matcher.match_selector(selector)
            if matches or selector in previously_matched_lines:
                frame_ids_by_line[selector] = {entry.frame_id for entry in matches}
                break
        else:
            raise AlenvError(
                f"--exclude={path}, line {line_number}: {selector!r:.120} "
                f"{matcher.describe_mismatch(selector)}. Correct or remove the line."
            )
    return ExclusionResult(path, frame_ids_by_line)


class _SelectorMatcher:
    """Finds the entries that a selector names. A relative path may start at `list_directory`."""

    def __init__(self, entries: Sequence[FrameEntry], list_directory: Path) -> None:
        self._list_directory = list_directory
        self._entries_by_name: dict[str, list[FrameEntry]] = defaultdict(list)
        entries_by_file = defaultdict(list)
        for entry in entries:
            entries_by_file[entry.frame.file_path].append(entry)
        for file_path, file_entries in entries_by_file.items():
            for name in _list_file_names(file_path):
                self._entries_by_name[name] += file_entries
        # Kept apart, because a pattern such as `*.png` must not match a video's virtual files.
        self._entries_by_alias: dict[str, list[FrameEntry]] = defaultdict(list)
        for entry in entries:
            if entry.frame.path != entry.frame.file_path:
                self._entries_by_alias[_normalize_name(entry.frame.path.stem)].append(entry)
            self._entries_by_alias[_normalize_name(entry.copy_stem)].append(entry)

    def match_selector(self, selector: str) -> list[FrameEntry]:
        """Return the entries that `selector` names. A literal file name takes precedence."""
        if entries := self._match_name(selector):
            return entries
        fields = _SELECTOR_PATTERN.fullmatch(selector)
        if not fields:
            return []
        entries = self._match_name(fields["name"])
        if fields["part"]:
            entries = [entry for entry in entries if entry.part == fields["part"].lower()]
        if not (fields["start"] or fields["end"]):
            return entries
        start_seconds = _parse_time(fields["start"] or "0")
        end = fields["end"] if fields["dash"] else fields["start"]
        end_seconds = _parse_time(end) if end else math.inf
        return _select_time_range(entries, start_seconds, end_seconds)

    def describe_mismatch(self, selector: str) -> str:
        """Return why `selector` matches no frame, as the predicate of a sentence."""
        name, separator, _ = selector.rpartition("@")
        if not (separator and (entries := self._match_name(name))):
            return "has never matched a frame"
        times = [entry.frame.timestamp for entry in entries if entry.frame.timestamp is not None]
        if not times:
            return "has a time range, but names images without timestamps"
        return (
            "has an invalid or empty time range; expected @START-END in seconds or "
            f"[hours:]minutes:seconds, between 0 and {max(times).format_time()}"
        )

    def _match_name(self, name: str) -> list[FrameEntry]:
        text = name.strip().strip("\"'").replace("\\", "/")
        normalized = _normalize_name(text).removeprefix("./").rstrip("/")
        if not normalized:
            return []
        paths = (Path(text), self._list_directory / text)
        absolute_names = (_normalize_name(to_absolute_path(path).as_posix()) for path in paths)
        for candidate in (normalized, *absolute_names):
            if candidate in self._entries_by_name:
                return self._entries_by_name[candidate]
        alias = re.sub(r"\.(jpg|png)$", "", PurePosixPath(normalized).name)
        if "*" not in text and "?" not in text:
            return self._entries_by_alias.get(alias, [])
        pattern = normalized.replace("[", "[[]")  # brackets are common in names, so are literal
        names = (name for name in self._entries_by_name if fnmatchcase(name, pattern))
        entries = [entry for name in names for entry in self._entries_by_name[name]]
        return list(dict.fromkeys(entries))


def _iter_selectors(line: str) -> Iterator[str]:
    """Yield `line`, then each shorter prefix that ends at a comment: a name may contain ` #`."""
    yield line
    for comment in reversed(list(_COMMENT_PATTERN.finditer(line))):
        yield line[: comment.start()]


def _parse_time(text: str) -> float:
    fields = reversed(text.rstrip("sS").split(":"))
    return sum(float(value) * 60**exponent for exponent, value in enumerate(fields))


def _select_time_range(
    entries: Iterable[FrameEntry], start_seconds: float, end_seconds: float
) -> list[FrameEntry]:
    """Select the frames in the range, or else those that are on screen throughout it."""
    if end_seconds < start_seconds:
        return []
    selected, earlier_entries, later_positions = [], {}, set()
    for entry in entries:
        if (timestamp := entry.frame.timestamp) is None:
            continue
        stream = entry.frame.file_path, entry.part
        if timestamp.seconds < start_seconds - _TIME_TOLERANCE_SECONDS:
            earlier_entries[stream, timestamp.frame_number] = entry
        elif timestamp.seconds <= end_seconds + _TIME_TOLERANCE_SECONDS:
            selected.append(entry)
        else:
            later_positions.add((stream, timestamp.frame_number))
    return selected or [
        entry
        for (stream, frame_number), entry in earlier_entries.items()
        if (stream, frame_number + 1) in later_positions
    ]


def _list_file_names(file_path: Path) -> set[str]:
    """Return every contiguous subpath of `file_path`, with and without the file's suffix."""
    names = set()
    for path in (file_path, file_path.with_suffix("")):
        parts = _normalize_name(path.as_posix()).split("/")
        names |= {
            "/".join(parts[start:end]) for end in range(1, len(parts) + 1) for start in range(end)
        }
    return names - {""}


def _normalize_name(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
