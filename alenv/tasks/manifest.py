"""The typed contents of a stored task's JSON file, and its conversion from and to JSON."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from alenv.errors import AlenvError, validate_choice

FORMAT_VERSION = 2
READABLE_FORMAT_VERSIONS = (1, FORMAT_VERSION)

# Format 1 stored these parameters of the logistic learner as top-level keys, with these defaults.
_FORMAT_1_LEARNER_DEFAULTS = {"components": None, "C": 1.0}


@dataclass(frozen=True, kw_only=True)
class TaskManifest(ABC):
    """The metadata that every stored task has. Field names are JSON keys, except as noted.

    Attributes:
        kind: The task type, which selects the subclass when a manifest is parsed.
        grid: The rows and columns of patches or cells in an image.
        arrays: For each array field of the task, the stem of its `.npy` file.
        fingerprint: A hash of the source data and settings, which identifies the task in records.
        directory_name: The subdirectory of `arrays/` that contains the files. The store sets it
            when it writes the manifest. Its JSON key is `folder`.
    """

    kind: ClassVar[str]
    grid: tuple[int, int]
    arrays: Mapping[str, str]
    fingerprint: str = ""
    directory_name: str = ""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The JSON entries that define the task together with the contents of its arrays."""

    @property
    def fingerprint_settings(self) -> dict[str, Any]:
        """The entries that `save_task` hashes into the fingerprint."""
        return self.settings

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object of this manifest in the current format."""
        return {
            "format": FORMAT_VERSION,
            "folder": self.directory_name,
            **self.settings,
            "arrays": self.arrays,
            "fingerprint": self.fingerprint,
        }


@dataclass(frozen=True, kw_only=True)
class QueryManifest(TaskManifest):
    """The manifest of a `QueryTask`.

    Attributes:
        views: The feature columns of each sensor view.
        learner: The name of the default learner, and its parameter overrides.
        draw: How a seed samples its pool; see `QueryTask.draw_pool`.
        find: The phrases of the task's description. They are not part of the fingerprint.
        only_views: Whether loading drops the feature columns that are in none of `views`.
    """

    kind: ClassVar[str] = "query"
    views: Mapping[str, Sequence[int]]
    learner: tuple[str, Mapping[str, Any]]
    draw: Mapping[str, int | float]  # an int must stay an int, because 400.0 hashes differently
    find: tuple[str, ...] = ()
    only_views: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        """The kind, grid, learner, views and pool sampling."""
        return {
            "kind": self.kind,
            "grid": list(self.grid),
            "learner": list(self.learner),
            "views": self.views,
            "draw": self.draw,
        }

    @property
    def fingerprint_settings(self) -> dict[str, Any]:
        """`settings` in format 1 if that can express them, so that old fingerprints stay valid."""
        settings = self.settings
        learner_name, overrides = self.learner
        if learner_name != "logistic":
            return settings
        del settings["learner"]
        return {**settings, **_FORMAT_1_LEARNER_DEFAULTS, **overrides}

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object of this manifest, without the optional keys that are unset."""
        optional = {"find": list(self.find), "only_views": self.only_views}
        return super().to_json() | {key: value for key, value in optional.items() if value}


@dataclass(frozen=True, kw_only=True)
class RegionManifest(TaskManifest):
    """The manifest of a `RegionTask`.

    Attributes:
        classes: The name of each class, in index order.
        views: The feature columns of each sensor view.
        learner: The name of the default learner, and its parameter overrides.
        draw: How a seed samples its pool, as in `QueryManifest`.
        only_views: Whether loading drops the feature columns that are in none of `views`.
    """

    kind: ClassVar[str] = "region"
    classes: tuple[str, ...]
    views: Mapping[str, Sequence[int]]
    learner: tuple[str, Mapping[str, Any]]
    draw: Mapping[str, int | float]
    only_views: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        """The kind, grid, classes, learner, views and pool sampling."""
        return {
            "kind": self.kind,
            "grid": list(self.grid),
            "classes": list(self.classes),
            "learner": list(self.learner),
            "views": self.views,
            "draw": self.draw,
        }

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object of this manifest, with `only_views` if it is set."""
        return super().to_json() | ({"only_views": True} if self.only_views else {})


@dataclass(frozen=True, kw_only=True)
class FixationManifest(TaskManifest):
    """The manifest of a `FixationTask`.

    Attributes:
        balanced: Whether a seed samples the same number of scenes from each class.
        classes: The name of each class. If empty, the values of the `labels` array are the names.
    """

    kind: ClassVar[str] = "fixation"
    balanced: bool
    classes: tuple[str, ...] = ()

    @property
    def settings(self) -> dict[str, Any]:
        """The kind, grid and balancing, and the class names if they are set."""
        settings = {"kind": self.kind, "grid": list(self.grid), "balanced": self.balanced}
        return settings | {"classes": list(self.classes)} if self.classes else settings


_MANIFEST_TYPES: dict[str, type[TaskManifest]] = {
    QueryManifest.kind: QueryManifest,
    RegionManifest.kind: RegionManifest,
    FixationManifest.kind: FixationManifest,
}


def parse_manifest(document: Mapping[str, Any]) -> TaskManifest:
    """Convert a task's JSON object to a manifest.

    Args:
        document: The JSON object, whose `format` is one of `READABLE_FORMAT_VERSIONS`.

    Returns:
        An instance of the subclass that the object's `kind` selects.

    Raises:
        AlenvError: If `kind` is unknown, or a key is missing or has the wrong type.
    """
    import msgspec  # imported late, because `alenv list` parses no manifest

    manifest_type = _MANIFEST_TYPES[validate_choice("kind", document.get("kind"), _MANIFEST_TYPES)]
    for key in ("folder", "fingerprint"):  # optional in the class, but required in a file
        if not isinstance(document.get(key), str):
            raise AlenvError(f"{key} must be a string; got {document.get(key)!r}.")
    fields = {**document, "directory_name": document["folder"]}
    if document["format"] == 1 and "C" in document:
        fields["learner"] = _migrate_format_1_learner(document)
    try:
        return msgspec.convert(fields, manifest_type, strict=False)
    except msgspec.ValidationError as error:
        raise AlenvError(f"{error}.") from error


def _migrate_format_1_learner(document: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the learner name and overrides that correspond to a format 1 query task."""
    if "dinov2" in document.get("views", ()):
        return "wide", {}
    return "logistic", {
        key: document[key]
        for key, default in _FORMAT_1_LEARNER_DEFAULTS.items()
        if document.get(key, default) != default
    }
