"""The mapping from the classes of annotation files to the class indices of a `LabelSchema`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from alenv.annotations.classes import (
    BACKGROUND_NAMES,
    ClassKey,
    format_color,
    get_spelling,
    normalize_class_key,
)
from alenv.annotations.patch_labels import DEFAULT_MIN_COVERAGE
from alenv.errors import AlenvError
from alenv.labels import BINARY_SCHEMA, LabelSchema


@dataclass(frozen=True)
class ClassMapping:
    """Assigns a class index, or `IGNORE`, to each class that annotation files contain.

    A key is a mask value, a class number, a `#rrggbb` color or a case-insensitive class name.

    Attributes:
        class_keys: For each class of `schema`, the keys that select it. A background has none.
        ignore_keys: The keys of the classes to exclude, such as a void class.
        min_coverage: The fraction of a patch that foreground classes must cover to label it.
        schema: The output classes.
        has_background: If True, class 0 is the background, which is the label of every pixel that
            no key selects. If False, every class is foreground, and such pixels are ignored unless
            there is a `default_index`.
        color_alternatives: For each entry of `key_sets`, the color that it denotes if it was typed
            as three numbers, or None. The masks determine which reading applies. May be empty.
        resolved_digest: A digest of the source classes that the names in the keys selected. Class
            list files are not part of an annotation's digest, so fingerprints need this.
        void_keys: The `ignore_keys` that `--classes all` added by convention.
        option_name: The option or parameter that specified `class_keys`, for error messages.
    """

    class_keys: tuple[frozenset[ClassKey], ...]
    ignore_keys: frozenset[ClassKey] = frozenset()
    min_coverage: float = DEFAULT_MIN_COVERAGE
    schema: LabelSchema = BINARY_SCHEMA
    has_background: bool = True
    color_alternatives: tuple[str | None, ...] = ()
    resolved_digest: str = ""
    void_keys: frozenset[ClassKey] = frozenset()
    option_name: str = "--obstacle"

    def __post_init__(self) -> None:
        if len(self.class_keys) != self.schema.class_count:
            raise AlenvError(
                f"class_keys has {len(self.class_keys)} entries; expected one for each of the "
                f"schema's {self.schema.class_count} classes."
            )

    @classmethod
    def from_classes(
        cls,
        keys_by_class_name: Mapping[str, Iterable[ClassKey]],
        ignore_keys: Iterable[ClassKey] = (),
        background_name: str | None = None,
    ) -> "ClassMapping":
        """Create a mapping to any number of classes.

        Args:
            keys_by_class_name: The keys that select each foreground class, in class index order.
            ignore_keys: The keys of the classes to exclude.
            background_name: If set, class 0 has this name and labels the pixels that no key
                selects, and the other classes start at index 1. Otherwise such pixels are ignored.

        Raises:
            AlenvError: If there is no class, or a class has no key.
        """
        class_names = tuple(keys_by_class_name)
        class_keys = tuple(frozenset(keys) for keys in keys_by_class_name.values())
        if not class_keys or not all(class_keys):
            raise AlenvError(
                f"keys_by_class_name is {dict(keys_by_class_name)!r:.200}; expected at least one "
                "class, and at least one key for each class."
            )
        if background_name is not None:
            class_names, class_keys = (background_name, *class_names), (frozenset(), *class_keys)
        return cls(
            class_keys,
            frozenset(ignore_keys),
            schema=LabelSchema(class_names),
            has_background=background_name is not None,
            option_name="keys_by_class_name",
        )

    @classmethod
    def from_obstacle_keys(cls, keys: Iterable[ClassKey]) -> "ClassMapping":
        """Create a mapping to `BINARY_SCHEMA` in which `keys` select the obstacle class."""
        return cls((frozenset(), frozenset(keys)))

    @classmethod
    def from_obstacle_options(
        cls, obstacle: str, ignore: str | None = None, cover: float | None = None
    ) -> "ClassMapping":
        """Create a mapping to `BINARY_SCHEMA` from command line options.

        Args:
            obstacle: The text of `--obstacle`.
            ignore: The text of `--ignore`, if any.
            cover: The value of `--cover`, or None for the default of 0.5.

        Raises:
            AlenvError: If `obstacle` is empty, a color is malformed, a key is repeated, or `cover`
                is not in (0, 1].
        """
        min_coverage = DEFAULT_MIN_COVERAGE if cover is None else cover
        if not 0 < min_coverage <= 1:
            raise AlenvError(f"--cover is {cover}; expected a fraction above 0 and at most 1.")
        obstacle_keys, obstacle_color = _parse_class_keys("--obstacle", obstacle)
        ignore_keys, ignore_color = _parse_class_keys("--ignore", ignore or "")
        if not obstacle_keys:
            raise AlenvError(
                f"--obstacle is {obstacle!r}; expected at least one class name, value or color."
            )
        return cls(
            (frozenset(), obstacle_keys),
            ignore_keys,
            min_coverage,
            color_alternatives=(None, obstacle_color, ignore_color),
        )

    @classmethod
    def from_classes_option(cls, classes: str, ignore: str | None = None) -> "ClassMapping":
        """Create a mapping to any number of classes from command line options.

        Args:
            classes: The text of `--classes`: `all`, or one entry for each class. An entry is a key
                or `NAME=KEY+KEY`. The key `background` also selects the pixels that no other does.
            ignore: The text of `--ignore`, if any.

        Raises:
            AlenvError: If `classes` is empty, an entry is malformed or a class is repeated.
        """
        ignore_keys, ignore_color = _parse_class_keys("--ignore", ignore or "")
        is_all = classes.strip().casefold() == "all"
        entries = [] if is_all else list(map(_parse_class_entry, _split_keys(classes)))
        class_names = tuple(name for name, _ in entries)
        if not is_all and not 0 < len(set(map(normalize_class_key, class_names))) == len(entries):
            raise AlenvError(
                f"--classes is {classes!r}; expected `all`, or distinct class names, values or "
                "colors. Write colors as '#ff0000'."
            )
        return cls(
            tuple(keys for _, keys in entries),
            ignore_keys,
            schema=LabelSchema(class_names),
            has_background=False,
            color_alternatives=(*[None] * len(entries), ignore_color),
            option_name="--classes",
        )

    @property
    def selects_all(self) -> bool:
        """Whether the classes are still to be found in the annotations, as for `--classes all`."""
        return not self.class_keys

    @property
    def default_index(self) -> int | None:
        """The class of the pixels that no key selects, or None if they are ignored."""
        if self.has_background:
            return 0
        indices = (index for index, keys in enumerate(self.class_keys) if keys >= BACKGROUND_NAMES)
        return next(indices, None)

    @property
    def first_foreground_index(self) -> int:
        """The lowest class index that is not the background."""
        return int(self.has_background)

    @property
    def key_sets(self) -> list[frozenset[ClassKey]]:
        """The normalized keys of each class in index order, followed by the ignore keys."""
        return [
            frozenset(normalize_class_key(get_spelling(key)) for key in keys)
            for keys in (*self.class_keys, self.ignore_keys)
        ]

    @property
    def foreground_keys(self) -> frozenset[ClassKey]:
        """The normalized keys of all classes except that of `default_index`."""
        default_index = self.default_index
        return frozenset().union(
            *(keys for index, keys in enumerate(self.key_sets[:-1]) if index != default_index)
        )

    @property
    def settings(self) -> list[Any]:
        """The JSON value that represents this mapping in a fingerprint.

        Default values are omitted. Stored fingerprints depend on this layout.
        """
        key_sets = (*self.class_keys[self.first_foreground_index :], self.ignore_keys)
        settings: list[Any] = [sorted(map(str, keys)) for keys in key_sets]
        if self.min_coverage != DEFAULT_MIN_COVERAGE:
            settings.append(self.min_coverage)
        if self.resolved_digest:
            settings.append(self.resolved_digest)
        if self.schema != BINARY_SCHEMA or not self.has_background:
            settings.append({"classes": self.schema.class_names, "background": self.has_background})
        return settings


def _split_keys(text: str) -> list[str]:
    """Split `text` at commas, and also at spaces unless it contains a class name.

    Several `red,green,blue` triples that spaces separate become colors.
    """
    text = re.sub(r"\s*,\s*", ",", text.strip())
    colors = [_parse_rgb_triple(token) for token in text.split()]
    if len(colors) > 1 and all(colors):
        return list(filter(None, colors))
    has_names = any(
        token[0] != "#" and not token.isdecimal() for token in re.findall(r"[^,\s]+", text)
    )
    return list(filter(None, re.split("," if has_names else r"[,\s]", text)))


def _parse_class_key(option: str, text: str) -> ClassKey:
    key = normalize_class_key(text)
    if str(key).startswith("#") and not re.fullmatch(r"#[0-9a-f]{6}", str(key)):
        raise AlenvError(
            f"{option} contains {key!r}; expected a color such as '#ff0000' or 255,0,0."
        )
    return key


def _parse_class_entry(entry: str) -> tuple[str, frozenset[ClassKey]]:
    """Return the class name and the keys of one entry of `--classes`."""
    name, separator, key_text = (part.strip() for part in entry.partition("="))
    keys = frozenset(
        _parse_class_key("--classes", text)
        for text in (key_text.split("+") if separator else [name])
    )
    if not name or "" in keys:
        raise AlenvError(f"--classes contains {entry!r}; expected KEY or NAME=KEY+KEY.")
    return name, keys | BACKGROUND_NAMES if keys & BACKGROUND_NAMES else keys


def _parse_class_keys(option: str, text: str) -> tuple[frozenset[ClassKey], str | None]:
    """Return the keys in `text`, and the color that `text` may denote instead."""
    keys = [_parse_class_key(option, token) for token in _split_keys(text)]
    color = _parse_rgb_triple(re.sub(r"\s*,\s*", ",", text.strip()))
    if color and len(set(keys)) < 3:  # a triple with a repeated number cannot be a list of keys
        return frozenset([color]), None
    if len(set(keys)) < len(keys):
        raise AlenvError(
            f"{option} is {text!r}, which repeats a value; expected distinct values. "
            "Write colors as '#ff0000'."
        )
    return frozenset(keys), color


def _parse_rgb_triple(text: str) -> str | None:
    """Convert `red,green,blue` to `#rrggbb`. Return None if `text` is not such a triple."""
    if not re.fullmatch(r"[0-9]+,[0-9]+,[0-9]+", text):
        return None
    rgb = [int(number) for number in text.split(",")]
    return format_color(rgb) if max(rgb) < 256 else None
