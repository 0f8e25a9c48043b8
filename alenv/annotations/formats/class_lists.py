"""The files beside per-frame annotations that name their classes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from alenv.annotations import classes
from alenv.annotations.account import FileStatus
from alenv.annotations.classes import ClassKey, SourceClass
from alenv.annotations.formats.reader import Export
from alenv.errors import AlenvError
from alenv.media import files

_MAX_PARENT_DEPTH = 2  # data.yaml is two directories above labels/train/


def find_class_lists(export: Export, directory: Path, file_names: Sequence[str]) -> list[Path]:
    """Find class lists in `directory` or its first two parents, and mark them as metadata.

    Args:
        export: The export that `directory` belongs to.
        directory: The directory of the annotations.
        file_names: The lowercase names to look for. Files match in any case.

    Returns:
        The files in the nearest directory that has any, in the order of `file_names`.
    """
    for parent in (directory, *directory.parents[:_MAX_PARENT_DEPTH]):
        path_by_name = export.list_directory(parent)
        if paths := [path_by_name[name] for name in file_names if name in path_by_name]:
            export.set_status(paths, FileStatus.METADATA)
            return paths
    return []


def read_class_names(path: Path) -> Mapping[int, str]:
    """Read a text file with one class name per line, and return the names by number from 0.

    Raises:
        AlenvError: If a blank line precedes a name. Some tools count it, and others do not.
    """
    names = [line.strip() for line in files.read_lines(path)]
    while names and not names[-1]:
        names.pop()
    if "" in names:
        raise AlenvError(
            f"{path}, line {names.index('') + 1} is blank, so the numbers of the later classes are "
            "ambiguous. Delete the line, or write a name on it."
        )
    return dict(enumerate(names))


def read_labelmap(path: Path) -> dict[ClassKey, SourceClass]:
    """Read CVAT's labelmap.txt, and return the classes by color and by index from 0.

    Raises:
        AlenvError: If a line is not `name:red,green,blue::`, or two classes have one color.
    """
    class_by_key: dict[ClassKey, SourceClass] = {}
    lines = [line.strip() for line in files.read_lines(path)]
    for index, line in enumerate(line for line in lines if line and not line.startswith("#")):
        name, rgb, *_ = [*line.rsplit(":", 3), ""]
        try:
            class_by_key[index] = classes.create_source_class(name)
            if not rgb:
                continue
            red, green, blue = map(int, rgb.split(","))
            color = classes.format_color([red, green, blue])
        except ValueError:
            raise AlenvError(
                f"{path} contains the line {line[:60]!r}; expected `name:red,green,blue::`."
            ) from None
        if class_by_key.setdefault(color, class_by_key[index]) != class_by_key[index]:
            names = classes.format_class_keys([class_by_key[color], class_by_key[index]])
            raise AlenvError(
                f"{path} gives the color {color} to two classes ({names}); expected one. Change a "
                "color in the tool, and export again."
            )
    return class_by_key
