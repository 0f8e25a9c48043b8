"""The file layouts of the public scene datasets. conf/dataset names one function for each.

Each function takes the paths of all the dataset's files, and returns the scenes among them.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from alenv.datasets.scenes import Scene, build_scenes
from alenv.media.files import JPEG_SUFFIXES

_SCENES8_CLASS_PATTERN = re.compile(
    r"(coast|forest|highway|inside_?city|mountain|open_?country|street|tall_?building)(_|$)"
)
_RSSCN7_DIRECTORY_NAMES = frozenset(
    ("aGrass", "bField", "cIndustry", "dRiverLake", "eForest", "fResident", "gParking")
)


def find_scenes8_scenes(paths: Sequence[Path]) -> list[Scene]:
    """Find the scenes at `<class>/<name>.jpg` or `<class>_<name>.jpg`."""
    match_class = _SCENES8_CLASS_PATTERN.match
    return build_scenes(
        (match[1].replace("_", ""), path)
        for path in paths
        if path.suffix.lower() in JPEG_SUFFIXES
        and (match := match_class(path.parent.name.lower()) or match_class(path.name.lower()))
    )


def find_ucmerced_scenes(paths: Sequence[Path]) -> list[Scene]:
    """Find the scenes at `<class>/<class><number>.tif`."""
    return build_scenes((path.parent.name, path) for path in paths if path.suffix.lower() == ".tif")


def find_rsscn7_scenes(paths: Sequence[Path]) -> list[Scene]:
    """Find the scenes at `<letter><Class>/<name>.jpg`."""
    return build_scenes(
        (path.parent.name[1:].lower(), path)
        for path in paths
        if path.parent.name in _RSSCN7_DIRECTORY_NAMES and path.suffix.lower() in JPEG_SUFFIXES
    )
