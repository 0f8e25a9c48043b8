"""The annotation files of the public datasets that are in no format that alenv reads for users."""

import base64
import io
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from alenv.annotations.classes import ClassKey, ClassTable, find_class_index
from alenv.annotations.formats.mask_images import MaskAnnotation
from alenv.annotations.model import create_format_error
from alenv.media.images import Geometry, Size, open_image
from alenv.utils.files import read_json

_TRASHCAN_MATERIALS = ("plastic", "metal", "wood", "fabric")
_TRASHCAN_ANIMALS = ("fish", "crab", "eel", "starfish")
_TRASHCAN_TYPOS = {"ee;": "eel", "satrfish": "starfish"}


class _EncodedMask(MaskAnnotation, ABC):
    """A mask whose file must be decoded to an image of indices into `class_keys`."""

    class_keys: ClassVar[Sequence[ClassKey]]

    @abstractmethod
    def decode_indices(self, frame_size: Size) -> Image.Image:
        """Return the 8-bit index image for a frame whose width and height are `frame_size`."""

    def rasterize_classes(
        self, class_tables: Sequence[ClassTable], geometry: Geometry, size: Size
    ) -> list[np.ndarray]:
        """Decode and resize the mask, as `Annotation.rasterize_classes` specifies."""
        image = self.decode_indices(geometry.size).resize(size, Image.Resampling.NEAREST)
        lookup_tables = (
            [find_class_index(frozenset([key]), table) for key in self.class_keys]
            for table in class_tables
        )
        return [np.array(lookup, np.int8)[np.asarray(image)] for lookup in lookup_tables]


class SuimMask(_EncodedMask):
    """A mask of SUIM, whose red, green and blue channels are the three bits of a class number."""

    class_keys = range(8)

    def decode_indices(self, frame_size: Size) -> Image.Image:
        """Threshold each channel at 127. Some masks have extra rows at the bottom, so crop them."""
        with open_image(self.path) as mask:
            bits = np.asarray(mask.convert("RGB").crop((0, 0, *frame_size))) >> 7
        return Image.fromarray(4 * bits[..., 0] + 2 * bits[..., 1] + bits[..., 2])


class TrashCanMask(_EncodedMask):
    """A Supervisely JSON file of TrashCan, with one bitmap for each object."""

    class_keys = (
        *("background", "rov", "plant", "other trash", "other animal", "unknown"),
        *_TRASHCAN_MATERIALS,
        *_TRASHCAN_ANIMALS,
    )

    def decode_indices(self, frame_size: Size) -> Image.Image:
        """Paste the objects onto the background, in file order."""
        image = Image.new("L", frame_size)
        try:
            for entry in read_json(self.path)["objects"]:
                png = zlib.decompress(base64.b64decode(entry["bitmap"]["data"]))
                alpha = Image.open(io.BytesIO(png)).convert("RGBA").getchannel("A")
                left, top = map(round, entry["bitmap"]["origin"])
                index = self.class_keys.index(_get_trashcan_class(entry))
                image.paste(index, (left, top), alpha.point(lambda level: 255 * (level > 0)))
        except (KeyError, TypeError, ValueError, OSError, zlib.error) as error:
            raise create_format_error(self.path, "Supervisely JSON", error) from error
        return image


def _get_trashcan_class(entry: Mapping[str, Any]) -> str:
    """Return an object's class: its `classTitle`, refined by its tags."""
    tags = {tag["name"]: str(tag.get("value")).strip() for tag in entry["tags"]}
    if entry["classTitle"] == "trash":
        return tags["material"] if tags.get("material") in _TRASHCAN_MATERIALS else "other trash"
    if entry["classTitle"] != "bio":
        return entry["classTitle"]
    if "plant" in tags:
        return "plant"
    animal = _TRASHCAN_TYPOS.get(tags.get("animal", ""), tags.get("animal", ""))
    return animal if animal in _TRASHCAN_ANIMALS else "other animal"
