"""Escaping of file names and other user text for terminals and tables."""

import re

# Control characters, line and paragraph separators, bidirectional overrides and lone surrogates.
_UNSAFE_CHARACTER_PATTERN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SURROGATE_ESCAPE_OFFSET = 0xDC00


def escape_text(text: str) -> str:
    """Return `text` as one line of valid Unicode, with backslash escapes for unsafe characters.

    A byte of a file name that is not valid UTF-8 is shown as its hexadecimal escape.
    """
    return _UNSAFE_CHARACTER_PATTERN.sub(_escape_character, text)


def _escape_character(match: re.Match[str]) -> str:
    byte = ord(match[0]) - _SURROGATE_ESCAPE_OFFSET
    return f"\\x{byte:02x}" if 0x80 <= byte <= 0xFF else match[0].encode("unicode_escape").decode()
