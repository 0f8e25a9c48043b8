"""Discovery and reading of input files.

A member of a zip archive is addressed by a virtual path such as `export.zip/labels/0001.txt`.
A *location* is a directory, a file or a glob pattern.
"""

import glob
import os
import zlib
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from natsort import natsorted, ns

from alenv.errors import AlenvError
from alenv.utils.files import hash_file

JPEG_SUFFIXES = {".jpg", ".jpeg"}
IMAGE_SUFFIXES = JPEG_SUFFIXES | {".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm"}
ANNOTATION_SUFFIXES = IMAGE_SUFFIXES | {".txt", ".xml", ".json"}
BAG_SUFFIXES = {".bag", ".db3", ".mcap"}  # ROS 1, and the two storage formats of ROS 2
MAX_FILE_COUNT = 200_000
MAX_MEMBER_BYTES = 2**30


class UnreadableFileError(AlenvError):
    """An input file cannot be read or decoded.

    Attributes:
        path: The file.
        reason: The failure, without the path, for example `cannot be read (truncated)`.
        remedy: A sentence that says how to fix it.
    """

    def __init__(self, path: Path, reason: str, remedy: str) -> None:
        super().__init__(path, reason, remedy)  # pickle rebuilds the error from `args`
        self.path, self.reason, self.remedy = path, reason, remedy

    def __str__(self) -> str:
        return f"{self.path} {self.reason}. {self.remedy}"


class NoImagesError(AlenvError):
    """A location exists, but contains no image that is a frame."""


def is_hidden_path(parts: Iterable[str]) -> bool:
    """Return True if any path component in `parts` is hidden or is macOS archive metadata."""
    return any(part == "__MACOSX" or (part.startswith(".") and part.strip(".")) for part in parts)


def to_absolute_path(path: Path) -> Path:
    """Make `path` absolute. Symbolic links stay unresolved: their targets may have other names."""
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100


def normalize_locations(locations: str | Path | Iterable[str]) -> list[str]:
    """Convert one location or an iterable of them to a list, and drop empty strings."""
    candidates = [locations] if isinstance(locations, str | Path) else locations
    return [str(location) for location in candidates if location]


def is_existing_location(location: str) -> bool:
    """Return True if `location` is an existing path or a glob pattern with a match."""
    path = Path(location).expanduser()
    return path.exists() or any(glob.iglob(str(path), recursive=True))  # noqa: PTH207


def find_files(
    location: str | Path, suffixes: Collection[str] | None = IMAGE_SUFFIXES
) -> list[Path]:
    """List the files at a location, recursively, without hidden files.

    Args:
        location: A directory, a file or a glob pattern.
        suffixes: The lowercase suffixes to include, each with its dot, or None for all.

    Returns:
        Absolute paths in natural order.

    Raises:
        AlenvError: If `location` matches no path, or more than `MAX_FILE_COUNT` files.
    """
    paths = _filter_suffixes(_scan_location(location), suffixes)
    return _sort_paths(list(filter(Path.is_file, paths)), location)


def list_location(location: str | Path) -> list[Path]:
    """List everything at `location` that `find_files` considers, whatever its suffix.

    Returns:
        Sorted absolute paths, including broken links and directories that cannot be listed.

    Raises:
        AlenvError: If `location` matches no path.
    """
    paths = _scan_location(location)
    return sorted(
        path for path in paths if not (path.is_dir() and os.access(path, os.R_OK | os.X_OK))
    )


def find_images(location: str | Path) -> list[Path]:
    """List the image files at `location`, as `find_files` does.

    Raises:
        NoImagesError: If there are none. It names the file types that were found instead.
    """
    if paths := find_files(location):
        return paths
    counts = Counter(path.suffix.lower() or "no suffix" for path in list_location(location))
    found = ", ".join(f"{count:,} {suffix}" for suffix, count in counts.most_common(5))
    remedy = f"Expected {', '.join(sorted(IMAGE_SUFFIXES))}."
    if BAG_SUFFIXES & counts.keys():
        remedy = "ROS bags are not supported; extract their images first."
    raise NoImagesError(f"{location} contains no images (files found: {found or 0}). {remedy}")


def hash_container(path: Path) -> str:
    """Return `hash_file(path)`, computed once for all pages or streams of an unchanged file."""
    status = path.stat()
    version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _hash_version(path.absolute(), version)


def find_archive_members(archive_path: Path, suffixes: Collection[str] | None) -> list[Path]:
    """List the members of a zip archive, as `find_files` lists a directory.

    Args:
        archive_path: The zip file.
        suffixes: The lowercase suffixes to include, each with its dot, or None for all.

    Returns:
        Virtual paths below `archive_path`, in natural order.

    Raises:
        AlenvError: If the archive is invalid, or has more than `MAX_FILE_COUNT` such members.
    """
    _, members = _open_archive(archive_path)
    return _sort_paths(_filter_suffixes(members, suffixes), archive_path)


def find_parent_archive(path: Path) -> Path | None:
    """Return the zip file that contains the virtual path `path`, or None for an ordinary path."""
    if ".zip" not in str(path).lower():
        return None
    archives = (parent for parent in path.parents if parent.suffix.lower() == ".zip")
    return next(filter(Path.is_file, archives), None)


def is_existing_file(path: Path) -> bool:
    """Return True if `path` is a file on disk or a member of a zip archive."""
    archive_path = find_parent_archive(path)
    return path in _open_archive(archive_path)[1] if archive_path else path.is_file()


def read_bytes(path: Path) -> bytes:
    """Read a file on disk or a member of a zip archive.

    Raises:
        UnreadableFileError: If the member is corrupt, encrypted or over `MAX_MEMBER_BYTES`.
    """
    archive_path = find_parent_archive(path)
    if not archive_path:
        return path.read_bytes()
    archive, members = _open_archive(archive_path)
    if (byte_count := members[path].file_size) > MAX_MEMBER_BYTES:
        reason = f"has {byte_count:,} bytes; the limit for a zip member is {MAX_MEMBER_BYTES:,}"
        raise UnreadableFileError(path, reason, "Extract the archive first.")
    try:
        return archive.read(members[path])
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UnreadableFileError(path, "is corrupt or encrypted", "Export it again.") from error


def read_lines(path: Path) -> list[str]:
    """Read the lines of a UTF-8 file on disk or in a zip archive.

    Raises:
        UnreadableFileError: If the file is not valid UTF-8.
    """
    try:
        return read_bytes(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UnreadableFileError(path, "is not UTF-8 text", "Save it as UTF-8.") from error


def split_member_path(name: str) -> list[str]:
    """Split a POSIX or Windows path into its components, without its root or any `..`."""
    path = PureWindowsPath(name)  # splits at both separators
    return [part for part in path.parts if part not in ("..", path.anchor)]


@lru_cache(maxsize=16)
def _hash_version(path: Path, version: object) -> str:
    return hash_file(path)


def _scan_location(location: str | Path) -> set[Path]:
    """Return the absolute paths of the files and directories at `location`, at any depth."""
    root = Path(location).expanduser()
    if root.is_dir():
        matches = [root / name for name in glob.iglob("**", root_dir=root, recursive=True)]  # noqa: PTH207
    elif root.is_file():
        matches = [root]
    else:
        matches = list(map(Path, glob.iglob(str(root), recursive=True)))  # noqa: PTH207
        if not matches:
            raise AlenvError(
                f"{location} matches no path. Expected a directory, a file or a glob pattern."
            )
        directories = [path for path in matches if path.is_dir()]
        matches += [path for directory in directories for path in _scan_location(directory)]
    return {to_absolute_path(path) for path in matches if "__MACOSX" not in path.parts}


def _filter_suffixes(paths: Iterable[Path], suffixes: Collection[str] | None) -> list[Path]:
    return [path for path in paths if suffixes is None or path.suffix.lower() in suffixes]


def _sort_paths(paths: Collection[Path], location: str | Path) -> list[Path]:
    if len(paths) > MAX_FILE_COUNT:
        raise AlenvError(
            f"{location} contains {len(paths):,} files; the limit is {MAX_FILE_COUNT:,}."
        )
    return natsorted(sorted(paths), alg=ns.PATH | ns.IGNORECASE)


def _open_archive(archive_path: Path) -> tuple[ZipFile, dict[Path, ZipInfo]]:
    status = archive_path.stat()
    return _index_archive(archive_path, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=16)
def _index_archive(archive_path: Path, version: object) -> tuple[ZipFile, dict[Path, ZipInfo]]:
    """Open and index an archive once per `version`, instead of once per member that is read."""
    try:
        archive = ZipFile(archive_path)
    except BadZipFile as error:
        reason = "is not a valid zip archive"
        raise UnreadableFileError(archive_path, reason, "Export it again.") from error
    members = {}
    for member in archive.infolist():
        parts = split_member_path(member.filename)
        if parts and not member.is_dir() and not is_hidden_path(parts):
            members[archive_path.joinpath(*parts)] = member
    return archive, members
