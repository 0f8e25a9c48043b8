"""File name normalization, for matching annotation files and channel images to frames."""

import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

_MASK_KEYWORDS = r"masks?|labels?|gt|seg|annotations?"
_PHOTO_KEYWORDS = r"img|image|rgb|leftimg8bit"

# What tools add, in the order of removal: Label Studio's download prefix with Roboflow's suffix,
# and Label Studio's upload prefix.
_TOOL_AFFIXES = re.compile(r"^[0-9a-f]{8}__|\.rf\.\w+$"), re.compile(r"^[0-9a-f]{8}-")
_ROLE_PREFIX = re.compile(rf"^({_MASK_KEYWORDS}|ir|thermal|depth)_")
_TRAILING_WORD = re.compile(r"_?[^\W\d_]+$")
_PHOTO_AFFIX = re.compile(rf"^({_PHOTO_KEYWORDS})_|_({_PHOTO_KEYWORDS})$")
_MASK_AFFIX = re.compile(rf"(^|[_\d])({_MASK_KEYWORDS})$|^({_MASK_KEYWORDS})_")
_MASK_DIRECTORY = re.compile(r"mask|label|annot|seg|truth|(^|_)gt")


def list_frame_names(path: Path) -> tuple[str, str, str]:
    """List the names under which the frame at `path` is matched, from strictest to loosest.

    Returns:
        The lowercase stem; the stem with normalized punctuation, which tools change on upload; and
        that without a prefix or suffix such as `img`.
    """
    stem = _normalize_stem(path)
    normalized = _normalize_punctuation(stem)
    return stem, normalized, _PHOTO_AFFIX.sub("", normalized)


def list_candidate_names(path: Path) -> list[str]:
    """List the frame names that the annotation or channel at `path` may refer to, strictest first.

    `0001_gt_color` may refer to `0001_gt` or `0001`. `mask_0001` and `9a3f01c2-0001` may refer to
    `0001`.
    """
    stem = _normalize_stem(path)
    names = [stem]
    variants = [stem, unquote(stem).lower()]  # Label Studio names files after their URLs
    for affix in _TOOL_AFFIXES:
        variants.append(affix.sub("", variants[-1]))
    for name in map(_normalize_punctuation, dict.fromkeys(variants)):
        names.append(name)
        while (shortened := _TRAILING_WORD.sub("", names[-1])) not in ("", names[-1]):
            names.append(shortened)
        names.append(_ROLE_PREFIX.sub("", name))
    return list(dict.fromkeys(names))


def count_mask_keywords(path: Path) -> int:
    """Count how many of the file name and directory name contain a keyword such as `mask`."""
    file_name = _normalize_punctuation(_normalize_stem(path))
    directory_name = _normalize_punctuation(path.parent.name.lower())
    return bool(_MASK_AFFIX.search(file_name)) + bool(_MASK_DIRECTORY.search(directory_name))


def is_mask_keyword(name: str) -> bool:
    """Return True if all of `name` is a keyword such as `masks` or `SegmentationClass`."""
    return bool(re.fullmatch(rf"{_MASK_KEYWORDS}|segmentation(class|object)?", name.lower()))


def _normalize_stem(path: Path) -> str:
    return unicodedata.normalize("NFC", path.stem).lower()


def _normalize_punctuation(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_")
