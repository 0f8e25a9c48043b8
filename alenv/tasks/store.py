"""The on-disk store of prepared tasks.

`tasks/<name>.json` is a task's manifest. It names the task's arrays, which are in a subdirectory of
`arrays/` that the tasks of one dataset share. The manifest is written last and atomically, so an
interrupted preparation leaves the previous task intact.
"""

import io
import re
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from alenv.errors import AlenvError, NotPreparedError
from alenv.tasks.manifest import READABLE_FORMAT_VERSIONS, TaskManifest, parse_manifest
from alenv.utils.files import (
    get_data_directory,
    hash_json,
    open_atomically,
    read_json,
    read_versioned_json,
    write_array,
    write_json,
)

EMBEDDINGS_STEM = "embeddings"  # the optional array of the pool's SigLIP embeddings
_THUMBNAILS_FILE_NAME = "pictures.zip"


@dataclass(frozen=True)
class ThumbnailArchive:
    """The JPEG thumbnails of a task's frames or scenes. Indexing returns an RGB PIL image.

    Attributes:
        path: The zip file, whose members are named `<index>.jpg`.
    """

    path: Path

    def __getitem__(self, index: int) -> Any:
        with _translate_read_errors(self.path):
            return decode_thumbnail(self.read_jpegs([index])[0])

    def read_jpegs(self, indices: Sequence[int] | np.ndarray) -> list[bytes]:
        """Return the encoded thumbnails at `indices`, opening the archive once."""
        with zipfile.ZipFile(self.path) as archive:
            return [archive.read(f"{index}.jpg") for index in indices]


def decode_thumbnail(jpeg: bytes) -> Any:
    """Decode `jpeg` to an RGB PIL image."""
    from PIL import Image

    return Image.open(io.BytesIO(jpeg)).convert("RGB")


@dataclass(frozen=True)
class StoredTask:
    """A prepared task whose arrays have not been opened.

    Attributes:
        manifest: The task's metadata, which locates its files.
    """

    manifest: TaskManifest

    @property
    def directory(self) -> Path:
        """The directory of the task's arrays."""
        return get_data_directory() / "arrays" / self.manifest.directory_name

    @property
    def thumbnails(self) -> ThumbnailArchive | None:
        """The thumbnails, or None for a task that was created from arrays."""
        path = self.directory / _THUMBNAILS_FILE_NAME
        return ThumbnailArchive(path) if path.exists() else None

    @property
    def embeddings_path(self) -> Path:
        """The path of the pool's SigLIP embeddings, which need not exist."""
        return self.directory / f"{EMBEDDINGS_STEM}.npy"

    def load_array(self, field_name: str) -> np.ndarray:
        """Memory-map the array that `manifest.arrays` lists under `field_name`."""
        return map_array(self.directory / f"{self.manifest.arrays[field_name]}.npy")

    def has_matches(self, phrases: Sequence[str]) -> bool:
        """Return True if the pool's match scores for `phrases` are stored."""
        return _get_matches_path(self.directory, phrases).is_file()

    def load_matches(self, phrases: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Load the pool's match scores for a description.

        Args:
            phrases: The normalized phrases of the description.

        Returns:
            The scores of the frames, [frames], and of their patches, [frames, patches].

        Raises:
            NotPreparedError: If the file is missing or corrupt.
        """
        path = _get_matches_path(self.directory, phrases)
        with _translate_read_errors(path), np.load(path) as matches:
            return matches["frames"], matches["patches"]


class TaskWriter:
    """Writes the files of one dataset. Arrays can be streamed by row, in constant memory.

    Create one with `open_task_writer`.

    Attributes:
        directory: The new directory that receives the files.
        manifests: The tasks to publish when the writer closes, by name. The caller fills it.
    """

    def __init__(self, directory: Path, open_files: ExitStack) -> None:
        self.directory = directory
        self.manifests: dict[str, TaskManifest] = {}
        self._open_files = open_files
        self._streams: dict[str, tuple[IO[bytes], tuple[int, ...]]] = {}
        self._thumbnails: zipfile.ZipFile | None = None

    def save_array(self, stem: str, array: np.ndarray) -> None:
        """Write `array` to `<stem>.npy`."""
        write_array(self.directory / f"{stem}.npy", array)

    def append_row(self, stem: str, row_count: int, row: np.ndarray) -> None:
        """Append one row to `<stem>.npy`.

        Args:
            stem: The file stem of the array.
            row_count: The final number of rows, which the first call writes into the header.
            row: The row. The first one determines the array's dtype and trailing shape.

        Raises:
            AlenvError: If `row` differs in shape from the first row.
        """
        if stem not in self._streams:
            file = self._open_files.enter_context((self.directory / f"{stem}.npy").open("wb"))
            shape = (row_count, *row.shape)
            header = {"descr": row.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            self._streams[stem] = file, row.shape
        stream, row_shape = self._streams[stem]
        if row.shape != row_shape:
            raise AlenvError(
                f"The features of one image have shape {row.shape}; expected {row_shape}, "
                "the shape for the first image."
            )
        stream.write(row.tobytes())

    def append_thumbnail(self, jpeg: bytes) -> None:
        """Add the thumbnail of the next frame or scene."""
        if self._thumbnails is None:
            archive = zipfile.ZipFile(self.directory / _THUMBNAILS_FILE_NAME, "w")
            self._thumbnails = self._open_files.enter_context(archive)
        self._thumbnails.writestr(f"{len(self._thumbnails.filelist)}.jpg", jpeg)


def list_task_names() -> list[str]:
    """Return the sorted names of all stored tasks, including generated ones."""
    return sorted(path.stem for path in (get_data_directory() / "tasks").glob("[!.]*.json"))


def list_array_directories() -> list[Path]:
    """Return the array directories that manifests refer to, which are completely written."""
    # Read the raw key, so that a manifest of a later format version still protects its arrays.
    names = {read_json(_get_manifest_path(task)).get("folder") for task in list_task_names()}
    return sorted(get_data_directory() / "arrays" / name for name in names if isinstance(name, str))


def has_task(name: str) -> bool:
    """Return True if a manifest is stored under exactly this `name`."""
    return name in list_task_names()


def read_task(name: str) -> StoredTask:
    """Read the manifest of a stored task.

    Args:
        name: The name of the task.

    Returns:
        The task, with no array opened.

    Raises:
        AlenvError: If the manifest is invalid or has an unsupported format version.
        FileNotFoundError: If no task has this name.
    """
    path = _get_manifest_path(name)
    document = read_versioned_json(path, READABLE_FORMAT_VERSIONS)
    try:
        return StoredTask(parse_manifest(document))
    except AlenvError as error:
        raise AlenvError(f"{path} is not a valid task manifest: {error}") from error


def write_manifest(name: str, manifest: TaskManifest) -> None:
    """Write `manifest` atomically, which publishes the task under `name`."""
    write_json(_get_manifest_path(name), manifest.to_json())


def save_matches(
    directory: Path, phrases: Sequence[str], frame_scores: np.ndarray, patch_scores: np.ndarray
) -> None:
    """Write a pool's match scores for a description atomically.

    Args:
        directory: The directory of the task's arrays.
        phrases: The normalized phrases of the description, which determine the file name.
        frame_scores: The score of each pool frame, [frames].
        patch_scores: The score of each patch, [frames, patches].
    """
    with open_atomically(_get_matches_path(directory, phrases)) as file:
        np.savez(file, frames=frame_scores, patches=patch_scores)


def map_array(path: Path) -> np.ndarray:
    """Memory-map a `.npy` file read-only. Raise `NotPreparedError` if it is missing or corrupt."""
    with _translate_read_errors(path):
        return np.asarray(np.load(path, mmap_mode="r"))


def is_task_current(name: str, fingerprint: str) -> bool:
    """Return True if task `name` is stored with `fingerprint` and all its arrays can be opened."""
    try:
        stored = read_task(name)
        for field_name in stored.manifest.arrays:
            stored.load_array(field_name)
    except (AlenvError, FileNotFoundError):
        return False
    return stored.manifest.fingerprint == fingerprint


def check_overwrite(name: str, fingerprint: str, overwrite: bool) -> None:
    """Check that storing a task would not silently replace different data.

    Args:
        name: The name of the new task.
        fingerprint: The fingerprint of the new task.
        overwrite: Whether the user allowed replacing a different task.

    Raises:
        AlenvError: If `overwrite` is false and `name` is stored with another fingerprint.
    """
    if overwrite or not has_task(name):
        return
    stored_fingerprint = read_task(name).manifest.fingerprint
    if stored_fingerprint != fingerprint:
        raise AlenvError(
            f"Task {name} already exists with different data or features (fingerprint "
            f"{stored_fingerprint}, not {fingerprint}). Use another name, or overwrite it with "
            "--replace (in Python, replace=True)."
        )


def validate_task_name(name: str) -> str:
    """Return `name` if it is safe as a file name, and raise `AlenvError` otherwise."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,99}", name):
        raise AlenvError(
            f"Invalid task name {name!r}: expected a letter followed by at most 99 letters, "
            "digits, hyphens and underscores."
        )
    return name


@contextmanager
def open_task_writer(name: str, overwrite: bool = False) -> Iterator[TaskWriter]:
    """Write a dataset's files, and publish its tasks if the block ends without an exception.

    Args:
        name: The name of the dataset, which is locked for the duration of the block.
        overwrite: Whether stored tasks with different fingerprints may be replaced.

    Yields:
        A writer. Add each task to its `manifests`.

    Raises:
        AlenvError: If `name` is invalid, or `check_overwrite` fails for one of the tasks.
    """
    with lock_name(validate_task_name(name)):
        _remove_unreferenced_arrays(name)  # a killed process may have left some
        directory = get_data_directory() / "arrays" / f"{name}.{uuid.uuid4().hex[:8]}"
        directory.mkdir(parents=True)
        try:
            with ExitStack() as open_files:
                writer = TaskWriter(directory, open_files)
                yield writer
            for task_name, manifest in writer.manifests.items():
                check_overwrite(task_name, manifest.fingerprint, overwrite)
            for task_name, manifest in writer.manifests.items():
                write_manifest(task_name, replace(manifest, directory_name=directory.name))
        finally:
            _remove_unreferenced_arrays(name)


def ensure_task(name: str, write_task: Callable[[TaskWriter], TaskManifest]) -> None:
    """Generate a task unless it is already stored.

    Args:
        name: The name of the task.
        write_task: Writes the task's arrays with the writer, and returns its manifest.
    """
    if has_task(name):
        return
    with lock_name(name):
        if not has_task(name):  # another process may have generated it while this one waited
            with open_task_writer(name) as writer:
                writer.manifests[name] = write_task(writer)


def lock_name(name: str) -> AbstractContextManager:
    """Return the blocking, reentrant inter-process lock for `name`."""
    from filelock import FileLock  # slow to import, and `alenv list` takes no lock

    lock_directory = get_data_directory() / "locks"
    lock_directory.mkdir(parents=True, exist_ok=True)
    return FileLock(lock_directory / name, is_singleton=True)


def _remove_unreferenced_arrays(name: str) -> None:
    """Delete the array directories of dataset `name` that no manifest refers to."""
    referenced = list_array_directories()
    for directory in (get_data_directory() / "arrays").glob(f"{name}.*"):
        if directory not in referenced:
            shutil.rmtree(directory, ignore_errors=True)


def _get_manifest_path(name: str) -> Path:
    return get_data_directory() / "tasks" / f"{name}.json"


def _get_matches_path(directory: Path, phrases: Sequence[str]) -> Path:
    return directory / f"matches-{hash_json(list(phrases))}.npz"


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    """Raise `NotPreparedError` if the block fails to read `path`."""
    try:
        yield
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise NotPreparedError(
            f"{path} is missing or corrupt. If its task was replaced while in use, repeat the "
            "command; otherwise prepare the task again."
        ) from error
