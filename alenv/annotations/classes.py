"""Class keys: the names, numbers and colors that identify the classes of an annotation."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set

from alenv.labels import IGNORE
from alenv.utils.text import escape_text

ClassKey = int | str  # a palette index, gray level or class number; a #rrggbb color; or a name
SourceClass = frozenset[ClassKey]  # one class of an annotation file, as all of its keys
ClassTable = Sequence[Set[ClassKey]]  # for each class index, the keys that select that class

NO_CLASS = IGNORE  # class index of a source class that a `ClassTable` does not select
BLACK, WHITE = "#000000", "#ffffff"
BACKGROUND_NAME = "background"
BACKGROUND_NAMES: SourceClass = frozenset({BACKGROUND_NAME, "_background_", "__background__"})

_MAX_FORMATTED_KEY_COUNT = 40


class _ClassName(str):
    """A normalized class name, which also stores the text that it was normalized from."""

    spelling: str


def create_source_class(name: object, number: int | None = None) -> SourceClass:
    """Create a source class from the name and number that an annotation file gives it.

    Args:
        name: The class name, or None. A numeric name replaces `number`.
        number: The class number, if the format has one.

    Raises:
        ValueError: If `name` is empty and `number` is None.
    """
    key = normalize_class_key("" if name is None else str(name))
    if key == "":
        if number is None:
            raise ValueError(f"class name is {name!r}, expected a non-empty string")
        return frozenset([number])
    return frozenset([key] if number is None or isinstance(key, int) else [key, number])


def create_source_classes(name_by_number: Mapping[int, object]) -> dict[int, SourceClass]:
    """Create the classes of a class list. A number that is one class's name selects no other."""
    names = {normalize_class_key(str(name)) for name in name_by_number.values()}
    return {
        number: create_source_class(name, None if name and number in names else number)
        for number, name in name_by_number.items()
    }


def normalize_class_key(text: str) -> ClassKey:
    """Normalize the case, whitespace and Unicode form of `text`, and convert digits to an integer.

    A comma becomes a space, because the class options are split at commas.
    """
    normalized = " ".join(unicodedata.normalize("NFC", text).casefold().replace(",", " ").split())
    if normalized.isdecimal():
        return int(normalized)
    name = _ClassName(normalized)
    name.spelling = get_spelling(text).strip()
    return name


def get_spelling(key: ClassKey) -> str:
    """Return `key` as the user or the annotation file spelled it."""
    return key.spelling if isinstance(key, _ClassName) else str(key)


def get_primary_key(source_class: Set[ClassKey]) -> ClassKey:
    """Return the name of a non-empty class, or else its lowest number, or else its color."""
    return min(source_class, key=lambda key: (not is_name(key), is_color(key), key))


def find_class_index(source_class: SourceClass, class_table: ClassTable) -> int:
    """Return the highest index in `class_table` that selects `source_class`, or `NO_CLASS`."""
    indices = (index for index, keys in enumerate(class_table) if not keys.isdisjoint(source_class))
    return max(indices, default=NO_CLASS)


def format_color(rgb: Iterable[int]) -> str:
    """Format red, green and blue values from 0 to 255 as `#rrggbb`."""
    return "#" + bytes(rgb).hex()


def is_color(key: ClassKey) -> bool:
    """Return True if `key` is a color."""
    return isinstance(key, str) and len(key) == 7 and key.startswith("#")


def is_name(key: ClassKey) -> bool:
    """Return True if `key` is a class name."""
    return isinstance(key, str) and not is_color(key)


def collect_numbers(key_sets: Iterable[Set[ClassKey]]) -> set[int]:
    """Return the numeric keys in `key_sets`."""
    return {key for keys in key_sets for key in keys if isinstance(key, int)}


def collect_colors(key_sets: Iterable[Set[ClassKey]]) -> set[str]:
    """Return the color keys in `key_sets`."""
    return {str(key) for keys in key_sets for key in keys if is_color(key)}


def collect_names(key_sets: Iterable[Set[ClassKey]]) -> set[str]:
    """Return the class names in `key_sets`."""
    return {key for keys in key_sets for key in keys if isinstance(key, str) and is_name(key)}


def format_class_keys(key_sets: Iterable[Set[ClassKey]]) -> str:
    """Format at most 40 keys for a message: names, then numbers, then colors.

    A gray color is omitted if its level is listed.
    """
    key_sets = list(key_sets)
    numbers = collect_numbers(key_sets)
    grays = {format_color([level] * 3) for level in numbers if 0 <= level < 256}
    colors = collect_colors(key_sets) - grays
    keys = [*sorted(collect_names(key_sets)), *sorted(numbers), *sorted(colors)]
    ellipsis = ", ..." if len(keys) > _MAX_FORMATTED_KEY_COUNT else ""
    texts = (escape_text(str(key)) for key in keys[:_MAX_FORMATTED_KEY_COUNT])
    return ", ".join(texts) + ellipsis or "none"
