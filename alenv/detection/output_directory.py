"""File names, locking and atomic publishing for the output directories of suggest and predict."""

import logging
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from filelock import FileLock, Timeout

from alenv.errors import AlenvError
from alenv.media.files import to_absolute_path
from alenv.reporting.tables import format_csv
from alenv.utils.files import hash_file, read_versioned_json, write_atomically, write_json
from alenv.utils.text import escape_text

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Written by `alenv suggest`.
HISTORY_FILE = "offered.json"
SETTINGS_FILE = "settings.json"
LABELS_FILE = "labelled.json"
DETECTOR_FILE = "detector.json"
PROGRESS_FIGURE_FILE = "progress.png"
LABELS_SHEET_FILE = "labelled.jpg"
STORE_DIRECTORY = "alenv-store"  # the frames and annotations of a project
INDEX_DIRECTORY = ".index"
ROUND_PATTERN = re.compile(r"round-(\d+)")  # the prefix of each file of a round

# Written by `alenv predict`.
PREDICTIONS_FILE = "predictions.csv"
MASKS_DIRECTORY = "masks"
OVERLAYS_DIRECTORY = "overlays"

# Written by both.
SKIPPED_FILE = "skipped.csv"
COMMITTED_DIRECTORY = ".ready"  # complete outputs that are not yet moved into the output directory
_STAGING_DIRECTORY = ".partial"
_LOCK_FILE = ".lock"
_DELETION_SUFFIX = ".deleted"  # a staged `NAME.deleted` deletes the output `NAME`
_FILE_MANAGER_FILES = {".DS_Store", "Thumbs.db"}
_MANIFEST_FORMAT_VERSION = 1


@dataclass(frozen=True)
class OutputSet:
    """The outputs that each run of a command replaces or deletes.

    A manifest in the output directory lists the files that the last run wrote. Any other file under
    one of `names` belongs to the user, and is never replaced or deleted.

    Attributes:
        command: The subcommand's name.
        names: The names of the files and directories.
        list_unrecorded_files: Returns the POSIX paths, relative to an output directory, that a
            release without manifests wrote there.
        editable_names: The files that are replaced even if their content has changed.
    """

    command: str
    names: tuple[str, ...]
    list_unrecorded_files: Callable[[Path], Collection[str]]
    editable_names: tuple[str, ...] = ()

    def check_ownership(self, output_directory: Path) -> None:
        """Raise `AlenvError` if a run would replace or delete a file that it did not write."""
        manifest_path = output_directory / self._manifest_name
        has_manifest = manifest_path.exists()
        digests = (
            read_versioned_json(manifest_path, _MANIFEST_FORMAT_VERSION) if has_manifest else {}
        )
        recorded_names = digests if has_manifest else self.list_unrecorded_files(output_directory)
        for name, path in self._find_files(output_directory).items():
            if name not in recorded_names or path.is_symlink():
                reason = f"`alenv {self.command}` did not write"
            elif (
                has_manifest
                and name not in self.editable_names
                and hash_file(path) != digests[name]
            ):
                reason = f"has changed since `alenv {self.command}` wrote it"
            else:
                continue
            raise _create_ownership_error(output_directory, name, reason)

    def stage_manifest(self, staging_directory: Path) -> None:
        """Record the staged outputs, and mark the others for deletion."""
        paths = self._find_files(staging_directory)
        digests = {name: hash_file(path) for name, path in paths.items()}
        write_struct(staging_directory / self._manifest_name, digests, _MANIFEST_FORMAT_VERSION)
        for name in self.names:
            if not (staging_directory / name).exists():
                (staging_directory / f"{name}{_DELETION_SUFFIX}").touch()

    @property
    def _manifest_name(self) -> str:
        return f".alenv-{self.command}.json"

    def _find_files(self, directory: Path) -> dict[str, Path]:
        roots = [directory / name for name in self.names]
        return {
            path.relative_to(directory).as_posix(): path
            for root in roots
            for path in (root, *sorted(root.rglob("*")))
            if (path.is_symlink() or path.is_file()) and path.name not in _FILE_MANAGER_FILES
        }


@contextmanager
def lock_directory(output_directory: Path) -> Iterator[None]:
    """Create and lock an output directory, waiting for any other process that holds the lock.

    Outputs of a killed process are published if they were committed, and deleted otherwise. If the
    block raises `AlenvError` before it writes an output, a new directory or lock file is removed.

    Args:
        output_directory: The directory to lock.

    Raises:
        AlenvError: If `output_directory` is a file, or a file of the user has a staging name.
    """
    if output_directory.exists() and not output_directory.is_dir():
        raise AlenvError(f"--out={output_directory} is a file; expected a directory.")
    is_new, lock_path = not output_directory.exists(), output_directory / _LOCK_FILE
    staging_names = (_STAGING_DIRECTORY, COMMITTED_DIRECTORY)
    existing_names = [name for name in staging_names if (output_directory / name).exists()]
    is_first_lock = not lock_path.exists()
    if is_first_lock and existing_names:  # a killed process would have left its lock file
        raise _create_ownership_error(output_directory, existing_names[0], "alenv did not write")
    output_directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logger.warning("Waiting for another process to release the lock on %s.", output_directory)
        lock.acquire()
    try:
        # The previous lock holder may have failed and removed the directory.
        output_directory.mkdir(parents=True, exist_ok=True)
        _publish_outputs(output_directory)
        yield
    except AlenvError:
        internal_names = {_LOCK_FILE, INDEX_DIRECTORY}
        if is_new and {path.name for path in output_directory.iterdir()} <= internal_names:
            shutil.rmtree(output_directory, ignore_errors=True)
        elif is_first_lock:
            with suppress(OSError):  # Windows cannot delete an open file
                lock_path.unlink()
        raise
    finally:
        lock.release()


@contextmanager
def stage_outputs(output_directory: Path, output_set: OutputSet) -> Iterator[Path]:
    """Write a set of outputs atomically: either all of them are published, or none.

    Args:
        output_directory: A directory that `lock_directory` has locked.
        output_set: The earlier outputs to replace or delete.

    Yields:
        An empty staging directory. If the block succeeds, its contents move into
        `output_directory` and replace any entries with the same names, except that
        `STORE_DIRECTORY` is merged.

    Raises:
        AlenvError: If a file that alenv did not write would be replaced or deleted.
    """
    output_set.check_ownership(output_directory)
    staging_directory = output_directory / _STAGING_DIRECTORY
    staging_directory.mkdir()
    try:
        yield staging_directory
        output_set.stage_manifest(staging_directory)
        output_set.check_ownership(output_directory)  # the block may have run for hours
        _write_to_disk([*staging_directory.rglob("*"), staging_directory])
        # This rename is the commit point: if the process dies after it, the next one publishes.
        staging_directory.rename(output_directory / COMMITTED_DIRECTORY)
        _write_to_disk([output_directory])
    finally:
        _publish_outputs(output_directory)


def make_output_predicate(output_directory: Path) -> Callable[[Path], bool]:
    """Create a test for the images that alenv wrote: sheets, copies, stores and predictions.

    Args:
        output_directory: The current command's directory. Any other output directory is
            recognized by its `HISTORY_FILE` or `PREDICTIONS_FILE`.

    Returns:
        A predicate on absolute paths.
    """

    @cache
    def is_output_name(directory: Path, name: str) -> bool:
        if ROUND_PATTERN.match(name) or name in (PROGRESS_FIGURE_FILE, LABELS_SHEET_FILE):
            is_current = directory == to_absolute_path(output_directory)
            return is_current or (directory / HISTORY_FILE).exists()
        is_prediction_name = name in (MASKS_DIRECTORY, OVERLAYS_DIRECTORY)
        is_prediction = is_prediction_name and (directory / PREDICTIONS_FILE).exists()
        return is_prediction or name == STORE_DIRECTORY

    def is_output(path: Path) -> bool:
        return any(is_output_name(prefix.parent, prefix.name) for prefix in (path, *path.parents))

    return is_output


def read_struct(path: Path, struct_type: type[T], format_version: int) -> T:
    """Read a versioned JSON file and validate every field.

    Args:
        path: The file.
        struct_type: The msgspec type of the content, without the `format` key.
        format_version: The expected value of the `format` key.

    Raises:
        AlenvError: If the file has another format or does not match `struct_type`.
    """
    document = read_versioned_json(path, format_version, allow_raw_bytes=True)
    try:
        return msgspec.convert(document, struct_type)
    except msgspec.ValidationError as error:
        raise AlenvError(f"{path} is invalid ({error}). Restore or delete it.") from None


def write_struct(path: Path, value: Any, format_version: int) -> None:
    """Write the struct or dict `value` to `path` as JSON, with `format_version` as its `format`."""
    write_json(path, {"format": format_version, **msgspec.to_builtins(value)})


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write `rows`, if there are any, to `path` as UTF-8 CSV with one line for each row."""
    escaped_rows = [
        {key: escape_text(value) if isinstance(value, str) else value for key, value in row.items()}
        for row in rows
    ]
    if escaped_rows:
        write_atomically(path, format_csv(escaped_rows))


def _create_ownership_error(output_directory: Path, name: str, reason: str) -> AlenvError:
    return AlenvError(
        f"--out={output_directory} contains {escape_text(name)}, which {reason}. "
        "Move it, or use another directory."
    )


def _write_to_disk(paths: Iterable[Path]) -> None:
    """Flush files and directories to disk, so that a commit survives a power failure."""
    for path in paths:
        is_directory = path.is_dir()
        # Windows and some network file systems cannot sync a directory.
        with suppress(OSError) if is_directory else nullcontext():
            descriptor = os.open(path, os.O_RDONLY if is_directory else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _publish_outputs(output_directory: Path) -> None:
    """Delete uncommitted outputs, and move committed ones into `output_directory`."""
    shutil.rmtree(output_directory / _STAGING_DIRECTORY, ignore_errors=True)
    committed_directory = output_directory / COMMITTED_DIRECTORY
    if not committed_directory.is_dir():
        return
    for path in sorted(committed_directory.iterdir()):
        is_deletion = path.suffix == _DELETION_SUFFIX and not path.name.startswith(".")
        destination = output_directory / (path.stem if is_deletion else path.name)
        if path.name == STORE_DIRECTORY:
            _merge_directory(path, destination)
            continue
        if destination.is_dir():
            shutil.rmtree(destination)
        if is_deletion:
            destination.unlink(missing_ok=True)
            path.unlink()
        else:
            path.replace(destination)
    committed_directory.rmdir()


def _merge_directory(source: Path, destination: Path) -> None:
    """Move the content of `source` into `destination`. After a kill, another call completes it."""
    destination.mkdir(exist_ok=True)
    for path in sorted(source.iterdir()):
        if path.is_dir():
            _merge_directory(path, destination / path.name)
        else:
            path.replace(destination / path.name)
    source.rmdir()
