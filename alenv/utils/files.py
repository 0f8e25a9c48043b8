"""The data directory, atomic writes, JSON files and content hashes."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
from platformdirs import user_data_path

from alenv.errors import AlenvError


def get_data_directory() -> Path:
    """Return the root of prepared tasks and caches: $ALENV_DATA, or the user's data directory."""
    return Path(os.environ.get("ALENV_DATA") or user_data_path("alenv")).expanduser().absolute()


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary binary file that replaces `path` when the block ends without an error.

    A reader sees either the old file or the complete new one, and a failure leaves no file behind.

    Raises:
        OSError: If writing fails. Its `filename` is set, also when the disk is full.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with temporary_path.open("wb") as file:
            yield file
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with open_atomically(path) as file:
        file.write(text.encode("utf-8", errors="surrogateescape"))


def write_array(path: Path, array: np.ndarray) -> None:
    """Write `array` to `path` atomically, in the `.npy` format."""
    with open_atomically(path) as file:
        # On a real file object NumPy calls C's fwrite, and reports a full disk without its errno.
        np.save(SimpleNamespace(write=file.write), array)


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` atomically, as indented JSON."""
    text = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
    # A path that is not UTF-8 contains lone surrogates, whose backslash form is a JSON escape.
    write_atomically(path, text.encode(errors="backslashreplace").decode())


def read_json(path: Path, allow_raw_bytes: bool = False) -> Any:
    """Parse a JSON file.

    Args:
        path: The file.
        allow_raw_bytes: Whether to decode bytes that are not UTF-8 as `os.fsdecode` does. Release
            0.2.0 stored such paths unescaped.

    Raises:
        AlenvError: If the file is truncated, malformed or nested too deeply.
    """
    try:
        content = path.read_bytes()
        return json.loads(content.decode(errors="surrogateescape") if allow_raw_bytes else content)
    except (ValueError, RecursionError) as error:
        raise AlenvError(f"{path} is not valid JSON ({error}).") from error


def read_versioned_json(
    path: Path, supported_formats: int | tuple[int, ...], allow_raw_bytes: bool = False
) -> dict[str, Any]:
    """Parse a JSON object after checking its `format` key.

    Args:
        path: The file.
        supported_formats: The format number or numbers that the caller can read.
        allow_raw_bytes: As in `read_json`.

    Returns:
        The object. It keeps its `format` key only if several formats are supported.

    Raises:
        AlenvError: If the file is not a JSON object of a supported format.
    """
    document = read_json(path, allow_raw_bytes)
    formats = supported_formats if isinstance(supported_formats, tuple) else (supported_formats,)
    actual_format = document.get("format") if isinstance(document, dict) else None
    if actual_format not in formats:
        expected = " and ".join(map(str, formats))
        raise AlenvError(
            f"{path} has format {actual_format!r}; this version of alenv reads {expected}."
        )
    return {key: value for key, value in document.items() if key != "format" or len(formats) > 1}


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a byte order mark.

    Raises:
        AlenvError: If the file has another encoding.
    """
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise AlenvError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def hash_json(value: Any) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of `value` serialized with sorted keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def hash_file(path: Path) -> str:
    """Return 32 hexadecimal digits of the SHA-256 of the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def make_slug(text: str) -> str:
    """Return a safe file name for `text`, with a hash suffix if any character had to change."""
    slug = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:60]
    return slug if slug and slug == text else f"{slug or 'x'}-{hash_json(text)[:6]}"
