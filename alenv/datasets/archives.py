"""Safe extraction of images and annotation files from zip and tar archives."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from alenv.errors import AlenvError
from alenv.media.files import ANNOTATION_SUFFIXES, is_hidden_path

MAX_EXTRACTED_BYTES = 50 * 2**30
MAX_MEMBER_COUNT = 1_000_000


def extract_archive(archive_path: Path, output_directory: Path, member_pattern: str = "") -> Path:
    """Extract the images and annotation files of an archive.

    Args:
        archive_path: A zip or tar file.
        output_directory: The destination, which is created if necessary.
        member_pattern: A regular expression that must occur in a member's path, which is given a
            leading slash.

    Returns:
        `output_directory`.

    Raises:
        AlenvError: If the archive is corrupt, exceeds the size limits, or has a member whose path
            leaves `output_directory`.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    try:
        if zipfile.is_zipfile(archive_path):
            with zipfile.ZipFile(archive_path) as zip_file:
                for entry in zip_file.infolist():  # some Windows tools write backslashes
                    entry.filename = entry.filename.replace("\\", "/")
                entries = {entry.filename: entry for entry in zip_file.infolist()}
                sizes = {name: entry.file_size for name, entry in entries.items()}
                names = _select_members(archive_path, sizes, member_pattern)
                zip_file.extractall(output_directory, [entries[name] for name in names])
        else:
            with tarfile.open(archive_path) as tar_file:
                members = {member.name: member for member in tar_file if member.isfile()}
                sizes = {name: member.size for name, member in members.items()}
                names = _select_members(archive_path, sizes, member_pattern)
                selected = [members[name] for name in names]
                tar_file.extractall(output_directory, selected, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise AlenvError(f"{archive_path} is truncated, or is not a zip or tar archive.") from error
    return output_directory


def _select_members(archive_path: Path, sizes: Mapping[str, int], member_pattern: str) -> list[str]:
    """Validate the members, given their sizes in bytes, and return the names to extract."""
    byte_count = sum(sizes.values())
    if len(sizes) > MAX_MEMBER_COUNT or byte_count > MAX_EXTRACTED_BYTES:
        raise AlenvError(
            f"{archive_path} contains {len(sizes):,} files and {byte_count:,} bytes; the limits "
            f"are {MAX_MEMBER_COUNT:,} files and {MAX_EXTRACTED_BYTES:,} bytes. "
            "Extract it manually and pass the directory."
        )
    # PureWindowsPath parses both kinds of separator, and drive letters.
    paths = {name: PureWindowsPath(name) for name in sizes}
    for name, path in paths.items():
        if path.anchor or ".." in path.parts:
            raise AlenvError(f"{archive_path} has a member outside the archive's root: {name}")
    return [
        name
        for name, path in paths.items()
        if path.suffix.lower() in ANNOTATION_SUFFIXES
        and not is_hidden_path(path.parts)
        and re.search(member_pattern, f"/{name}")
    ]
