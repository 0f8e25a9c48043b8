"""The registry of annotation readers, and reading files and locations through it.

To add a JSON or XML format, write a module like voc.py and add its `FORMAT` to a `DocumentReader`
in `READERS`. For any other file type, add an `AnnotationReader`.
"""

import json
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from alenv.annotations.account import FileStatus
from alenv.annotations.formats import coco, cvat, label_studio, labelme, labelme_xml, voc
from alenv.annotations.formats.mask_images import MaskImageReader, is_label_studio_png
from alenv.annotations.formats.reader import AnnotationReader, DocumentReader, Export
from alenv.annotations.formats.yolo import YoloReader
from alenv.annotations.model import Annotation
from alenv.errors import AlenvError
from alenv.media import files

# Mask images are last, because the other annotations determine which images are copies of frames.
READERS: list[AnnotationReader] = [
    DocumentReader(
        ".json",
        json.loads,
        [coco.FORMAT, labelme.FORMAT, label_studio.FORMAT],
        metadata_file_names={"notes.json"},  # part of Label Studio's YOLO export
    ),
    DocumentReader(".xml", ElementTree.fromstring, [labelme_xml.FORMAT, voc.FORMAT, cvat.FORMAT]),
    YoloReader(),
    MaskImageReader(),
]


def read_export(location: str, is_excluded: Callable[[Path], bool]) -> Export:
    """Read all annotations at a location, in any combination of formats.

    Args:
        location: A directory, a glob, an annotation file or a zip archive.
        is_excluded: Returns True for the files to skip, such as the frames themselves.

    Raises:
        AlenvError: If `location` does not exist, or a recognized file is invalid.
    """
    suffixes = _collect_suffixes()
    export = Export()
    paths: list[Path] = []
    for path in files.find_files(location, None):
        if is_excluded(path):
            export.set_status([path], FileStatus.FRAME)
        else:
            is_archive = path.suffix.lower() == ".zip"
            paths += files.find_archive_members(path, None) if is_archive else [path]
    path_suffixes = [path.suffix.lower() for path in paths]
    for path, suffix in zip(paths, path_suffixes):
        is_supported = suffix in suffixes
        export.set_status(
            [path], FileStatus.UNRECOGNIZED if is_supported else FileStatus.UNSUPPORTED
        )
    for reader in READERS:
        reader_suffixes = reader.suffixes
        reader.read_files(
            [path for path, suffix in zip(paths, path_suffixes) if suffix in reader_suffixes],
            export,
        )
    export.set_status((annotation.path for annotation in export.annotations), FileStatus.USED)
    return export


def read_annotation_file(path: Path) -> Annotation:
    """Read a file that annotates exactly one frame, without any class list beside it.

    Raises:
        AlenvError: If the suffix is unsupported, the file is invalid, or it annotates another
            number of frames.
    """
    for reader in READERS:
        if path.suffix.lower() in reader.suffixes:
            return reader.read_single_file(path)
    raise AlenvError(
        f"{path} has the suffix {path.suffix!r}; expected one of "
        f"{', '.join(sorted(_collect_suffixes()))}."
    )


def create_empty_export_error(location: str, export: Export) -> AlenvError:
    """Create the error for a `location` whose `export` has no annotations."""
    rejected_paths = [
        path
        for path, status in export.file_statuses.items()
        if status in (FileStatus.UNRECOGNIZED, FileStatus.UNSUPPORTED)
    ]
    if any(map(is_label_studio_png, rejected_paths)):
        return AlenvError(
            f"{location} contains Label Studio's PNG export, which does not identify the frame of "
            "a mask. Export the project as JSON."
        )
    example = f" ({rejected_paths[0].name} is not recognized)" if rejected_paths else ""
    format_names = ", ".join(name for reader in READERS for name in reader.format_names)
    return AlenvError(
        f"{location} contains no completed annotations{example}; expected one of: {format_names}."
    )


def _collect_suffixes() -> set[str]:
    return {suffix for reader in READERS for suffix in reader.suffixes}
