"""`settings.json`: the options of earlier rounds, which are the defaults of the next round."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from alenv.config.component import load_default_spec
from alenv.config.registry import list_config_sources
from alenv.detection.detector import create_extractor
from alenv.detection.output_directory import SETTINGS_FILE, read_struct, write_struct
from alenv.errors import AlenvError
from alenv.features import siglip
from alenv.features.extractors import Extractor
from alenv.media import images, screening
from alenv.media.files import IMAGE_SUFFIXES, to_absolute_path
from alenv.suggest.workspace import infer_format_1_features
from alenv.utils.text import escape_text

DEFAULT_FEATURES = "dinov2"
_FORMAT_VERSION = 1
_NUMBER_OR_COLOR_PATTERN = re.compile(r"\d+|#\w+")


class ClassOptions(Struct, frozen=True):
    """The text of `--obstacle` and of `--ignore`."""

    obstacle: str
    ignore: str = ""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The options of `alenv suggest`, and the values that its first round fixes.

    The attribute names are both the JSON keys and the argparse destinations.

    Attributes:
        frames: The location of the drive.
        k: The number of frames to select.
        masks: The locations of the annotations.
        obstacle: The comma-separated class names, values or colors of obstacles.
        ignore: The comma-separated class names, values or colors to ignore.
        cover: The fraction of a patch that obstacles must cover, or None for the default.
        find: The phrases that describe the obstacles.
        agent: The agent's name, or empty to derive it from `find`.
        parameters: The agent's parameters.
        features: The extractor's name.
        model: The extractor's network, or empty for its default.
        channel: The location of each extra channel's images, by channel name.
        exclude: The path of the exclude list, or empty.
        fps: The maximum number of frames kept per second of video.
        min_change: The difference, in gray levels, below which a frame is a near-duplicate.
        class_name: The first class name in the latest `obstacle` that contained one. It persists
            when `obstacle` changes to a number or a color.
        size: The working (width, height), or None before the first round.
        levels: The black and white levels of high-bit-depth frames, if there are any.
    """

    frames: str = ""
    k: Annotated[int, Meta(ge=0)] = 10
    masks: list[str] = []
    obstacle: str = ""
    ignore: str = ""
    cover: float | None = None
    find: list[str] = []
    agent: str = ""
    parameters: dict[str, Any] = {}
    features: str = DEFAULT_FEATURES
    model: str = ""
    channel: dict[str, str] = {}
    exclude: str = ""
    fps: Annotated[float, Meta(gt=0)] = screening.DEFAULT_FPS
    min_change: Annotated[float, Meta(ge=0)] = screening.DEFAULT_MIN_CHANGE
    class_name: str = ""
    size: images.Size | None = None
    levels: images.Levels | None = None

    @property
    def agent_name(self) -> str:
        """`agent` if it is set; otherwise `prompted` with `find`, and `scout` without."""
        return self.agent or ("prompted" if self.find else "scout")

    @property
    def extractor(self) -> Extractor:
        """The feature extractor that `features` and `model` name."""
        return create_extractor(self.features, self.model)

    @property
    def class_options(self) -> ClassOptions:
        """`obstacle` and `ignore`."""
        return ClassOptions(self.obstacle, self.ignore)

    @property
    def category_name(self) -> str:
        """The name of the obstacle category in pre-labels."""
        return self.class_name or next(iter(self.find), "obstacle")

    @classmethod
    def from_directory(cls, output_directory: Path) -> "Settings":
        """Read the stored settings, or return the defaults if there are none.

        Relative locations are converted to be relative to the working directory.

        Raises:
            AlenvError: If the file is invalid.
        """
        path = output_directory / SETTINGS_FILE
        if not path.exists():
            return cls(features=infer_format_1_features(output_directory) or DEFAULT_FEATURES)
        stored = read_struct(path, cls, _FORMAT_VERSION)
        return stored._map_relative_locations(
            lambda location: os.path.relpath(output_directory / location)
        )

    def write_json(self, staging_directory: Path, output_directory: Path) -> None:
        """Write `settings.json`.

        Args:
            staging_directory: The directory to write into.
            output_directory: The file's final directory. Relative locations are stored relative
                to it, so that a later round can run in any working directory.
        """
        stored = self._map_relative_locations(
            lambda location: os.path.relpath(location, output_directory)
        )
        write_struct(staging_directory / SETTINGS_FILE, stored, _FORMAT_VERSION)

    def apply_overrides(self, overrides: Mapping[str, Any]) -> "Settings":
        """Return a copy with the options of the current command applied.

        A new drive resets `masks`, a new agent resets `parameters`, and a new extractor resets
        `model`. An empty string clears `find` or `masks`.

        Args:
            overrides: New values by attribute name.

        Raises:
            AlenvError: If the result has no `frames`, has `masks` without `obstacle`, or has a
                phrase that names an image file.
        """
        updated = replace(self, **overrides)
        if self.has_different_frames(updated) and "masks" not in overrides:
            updated = replace(updated, masks=[])  # two drives often use the same frame names
        phrases, masks = (list(filter(None, values)) for values in (updated.find, updated.masks))
        for phrase in filter(None, overrides.get("find", ())):
            if Path(phrase).suffix.lower() in IMAGE_SUFFIXES:
                raise AlenvError(
                    f"--find={phrase} names an image; expected words, such as 'traffic cone'. "
                    "To start from an example, label a frame that shows it, and pass --masks."
                )
        phrases = list(siglip.normalize_phrases(phrases)) if phrases else []
        updated = replace(updated, find=phrases, masks=masks)
        inherited = self.parameters if updated.agent_name == self.agent_name else {}
        updated = replace(updated, parameters=inherited | overrides.get("parameters", {}))
        if updated.features != self.features and "model" not in overrides:
            updated = replace(updated, model="")
        if updated.model and Path(updated.model).expanduser().is_dir():
            updated = replace(updated, model=str(to_absolute_path(Path(updated.model))))
        if not updated.frames:
            raise AlenvError("FRAMES is required: a directory, a quoted glob pattern or a video.")
        if updated.masks and not updated.obstacle:
            raise AlenvError(f"--masks={updated.masks[0]} requires --obstacle the first time.")
        keys = (key.strip() for key in updated.obstacle.split(","))
        class_names = [key for key in keys if key and not _NUMBER_OR_COLOR_PATTERN.fullmatch(key)]
        return replace(updated, class_name=class_names[0]) if class_names else updated

    def remove_masks(self, paths: Sequence[Path]) -> "Settings":
        """Return a copy without the locations in `masks` that are at or below one of `paths`."""
        roots = list(map(to_absolute_path, paths))
        masks = [
            location
            for location in self.masks
            if not any(map(to_absolute_path(Path(location)).is_relative_to, roots))
        ]
        return replace(self, masks=masks)

    def check_imports(self, overrides: Mapping[str, Any]) -> None:
        """Check that the current command names every Python module that the settings would import.

        A directory may come from someone else, so a stored name alone never causes an import.

        Args:
            overrides: The attributes that the current command sets.

        Raises:
            AlenvError: If the agent, one of its parameters or the extractor names a module only
                in `settings.json`.
        """
        arguments = [
            f"--{group} {name}"
            for group, name in (("agent", self.agent), ("features", self.features))
            if name and group not in overrides and name not in list_config_sources(group)
        ]
        arguments += [
            f"agent.{key}={value}"
            for key, value in self.parameters.items()
            if key not in overrides.get("parameters", {})
            and not arguments
            and _is_import_parameter(self.agent_name, self.parameters, key)
        ]
        if arguments:
            raise AlenvError(
                f"{SETTINGS_FILE} names Python code, which only the command line may do. If you "
                f"trust it, add: {escape_text(' '.join(arguments)):.200}"
            )

    def has_different_frames(self, other: "Settings") -> bool:
        """Return True if `other.frames` is not the same location as `frames`."""
        return to_absolute_path(Path(self.frames)) != to_absolute_path(Path(other.frames))

    def _map_relative_locations(self, convert: Callable[[str], str]) -> "Settings":
        def convert_location(location: str) -> str:
            is_relative = location and not Path(location).expanduser().is_absolute()
            return convert(location) if is_relative else location

        return replace(
            self,
            frames=convert_location(self.frames),
            masks=list(map(convert_location, self.masks)),
            channel={name: convert_location(location) for name, location in self.channel.items()},
            exclude=convert_location(self.exclude),
        )


def _is_import_parameter(agent_name: str, parameters: Mapping[str, Any], key: str) -> bool:
    """Return True if the value of `key` can name a module: as a `_target_`, or as a part."""
    value = parameters[key]
    if "_target_" in f"{key}{value}" or "${" in str(value):
        return True
    if "." not in str(value) or not isinstance(value, str | dict):
        return False
    *part_path, name = key.split(".")
    spec = load_default_spec("agent", agent_name)
    for depth, part_name in enumerate(part_path, 1):
        if part_name not in spec.part_names:
            return False
        part = parameters.get(".".join(part_path[:depth]), spec.parameters.get(part_name))
        if part not in list(list_config_sources("agent")):
            return True  # only importing the part would show what `name` means
        spec = load_default_spec("agent", part)
    return name in spec.part_names
