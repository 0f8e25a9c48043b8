"""Mask images, with the class lists and frame lists that CVAT and LabelMe write beside them."""

import hashlib
import io
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from alenv.annotations import classes
from alenv.annotations.account import FileStatus
from alenv.annotations.alignment import apply_exif_orientation, find_required_orientation
from alenv.annotations.classes import BLACK, NO_CLASS, WHITE, ClassKey, ClassTable, SourceClass
from alenv.annotations.formats import class_lists
from alenv.annotations.formats.reader import Export, group_by_directory
from alenv.annotations.model import (
    Annotation,
    collect_classes,
    create_empty_raster,
    create_format_error,
    create_frame_list_entry,
)
from alenv.annotations.name_matching import count_mask_keywords
from alenv.annotations.photo_detection import select_uniform_images
from alenv.errors import AlenvError
from alenv.media import files, images

FORMAT_NAME = "mask image"
PALETTE_FORMAT = "palette mask"
COLOR_FORMAT = "color mask"
GRAYSCALE_FORMAT = "grayscale mask"
PANOPTIC_FORMAT = "panoptic mask"

BINARY_FOREGROUND_KEYS: SourceClass = frozenset({1, 255, WHITE})  # equivalent in binary masks

_FORMAT_BY_MODE = {"P": PALETTE_FORMAT, "RGB": COLOR_FORMAT, "RGBA": COLOR_FORMAT}
_LOSSY_SUFFIXES = files.JPEG_SUFFIXES | {".webp"}
_MAX_VALUE_COUNT = 4096
_BINARY_LEVELS = {0, 1, 255, 257, 65535}
# The directories in which exports store copies of the frames, instance masks and previews.
_FRAME_DIRECTORY = re.compile(r"(jpeg)?images", re.IGNORECASE)
_PREVIEW_DIRECTORY = re.compile(r"segmentationobject.*|.*visualization", re.IGNORECASE)
_LABEL_STUDIO_PNG = re.compile(r"task-\d+-annotation-\d+-by-")


@dataclass(frozen=True)
class MaskAnnotation:
    """An `Annotation` that is an image whose pixel values encode classes.

    Attributes:
        path: The image file.
        candidate_paths: The paths that may identify the frame, most reliable first.
        class_by_key: Additional keys of the class with each color or number. Colors have priority.
        declared_classes: The classes of the class list, whether or not they occur.
        has_segment_ids: Whether pixel values are only ids, which `class_by_key` maps to classes.
        is_binary: Whether all of the masks are binary, so that 1, 255 and white are one class.
        format_name: The pixel encoding. Set by `load_classes`.
        classes: The classes that occur. Set by `load_classes`.
        is_orientation_known: Whether the file has its own EXIF orientation. Set by `load_classes`.
        content: The file's bytes, if the annotation was stored. `path` then need not exist.
    """

    path: Path
    candidate_paths: tuple[Path, ...]
    class_by_key: Mapping[ClassKey, SourceClass] = field(default_factory=dict)
    declared_classes: frozenset[SourceClass] = frozenset()
    has_segment_ids: bool = False
    is_binary: bool = False
    format_name: str = FORMAT_NAME
    classes: frozenset[SourceClass] = frozenset()
    is_orientation_known: bool = False
    content: bytes | None = field(default=None, repr=False)

    @property
    def video_position(self) -> None:
        """Always None: a mask identifies its frame by name."""
        return None

    @property
    def shape_classes(self) -> list[SourceClass]:
        """The classes that occur, except that of transparent pixels."""
        return list(filter(None, self.classes))

    @property
    def is_raster(self) -> bool:
        """Always True."""
        return True

    @property
    def is_empty(self) -> bool:
        """Always False: only the class mapping determines which pixel values are background."""
        return False

    @property
    def digest(self) -> str:
        """A hash of the file's bytes."""
        return hashlib.sha256(self.read_content()).hexdigest()[:32]

    def read_content(self) -> bytes:
        """Return the bytes of the image file."""
        return files.read_bytes(self.path) if self.content is None else self.content

    def load_classes(self) -> "MaskAnnotation":
        """Decode the image, and return a copy with its encoding, classes and orientation flag."""
        if self.format_name != FORMAT_NAME:
            return self
        with self._open_image() as image:
            if (page_count := images.count_pages(image)) > 1:
                raise AlenvError(
                    f"{self.path} has {page_count} pages; expected 1. Save one mask for each page, "
                    "named as its frame."
                )
            encoding = _FORMAT_BY_MODE.get(image.mode, GRAYSCALE_FORMAT)
            has_orientation = images.get_geometry(image).orientation != 1
            class_by_code = self._map_pixel_codes(_normalize_mode(image))
        return replace(
            self,
            format_name=PANOPTIC_FORMAT if self.has_segment_ids else encoding,
            classes=frozenset(class_by_code.values()),
            is_orientation_known=has_orientation,
        )

    def as_binary(self) -> "MaskAnnotation":
        """Return a copy in which the pixel values 1, 255 and white are one class."""
        return replace(self, is_binary=True, classes=frozenset(map(_add_binary_keys, self.classes)))

    def rasterize_classes(
        self, class_tables: Sequence[ClassTable], geometry: images.Geometry, size: images.Size
    ) -> list[np.ndarray]:
        """Resize the mask and map its pixel values, as `Annotation.rasterize_classes` specifies."""
        with self._open_image() as image:
            ImageOps.exif_transpose(image, in_place=True)
            orientation = find_required_orientation(image.size, geometry, str(self.path))
            mask = _normalize_mode(
                apply_exif_orientation(image, orientation) if orientation else image
            )
            class_by_code = self._map_pixel_codes(mask)
            mask = mask.resize(size, Image.Resampling.NEAREST)
        codes = np.asarray(mask)
        if mask.mode == "RGBA":
            codes = codes.view(np.uint32)[..., 0]
        rasters = [create_empty_raster(len(table), size) for table in class_tables]
        for raster, table in zip(rasters, class_tables):
            for code, source_class in class_by_code.items():
                if (class_index := classes.find_class_index(source_class, table)) != NO_CLASS:
                    raster[codes == code] = class_index
        return rasters

    @contextmanager
    def _open_image(self) -> Iterator[Image.Image]:
        if self.content is None:
            with images.open_image(self.path) as image:
                yield image
            return
        try:
            with Image.open(io.BytesIO(self.content)) as image:
                yield image
        except OSError as error:
            raise create_format_error(self.path, self.format_name, error) from error

    def _map_pixel_codes(self, mask: Image.Image) -> dict[int, SourceClass]:
        """Return the class of each pixel code in `mask`, which `_normalize_mode` returned."""
        value_counts = mask.getcolors(_MAX_VALUE_COUNT)
        if value_counts is None or _is_lossy(self.path):
            raise AlenvError(
                f"{self.path} is a JPEG, a WebP or a photo with over {_MAX_VALUE_COUNT:,} colors; "
                "expected a lossless mask. Save masks as PNG."
            )
        class_by_code = {}
        for code, keys in _map_pixel_keys(mask, [value for _, value in value_counts]).items():
            lookup_keys: list[ClassKey] = [
                *classes.collect_colors([keys]),
                *sorted(classes.collect_numbers([keys])),
            ]
            matches = (self.class_by_key[key] for key in lookup_keys if key in self.class_by_key)
            listed_class = next(matches, frozenset())
            source_class = listed_class if self.has_segment_ids else keys | listed_class
            class_by_code[code] = _add_binary_keys(source_class) if self.is_binary else source_class
        return class_by_code


class MaskImageReader:
    """The `AnnotationReader` of mask images, and of the frame lists in CVAT's mask export."""

    format_names = (FORMAT_NAME,)
    suffixes = frozenset({*files.IMAGE_SUFFIXES, ".txt"})

    def read_files(self, paths: Sequence[Path], export: Export) -> None:
        """Add the masks to `export`, skipping the images that are copies of frames."""
        image_paths = []
        for path in paths:
            if path.suffix.lower() in files.IMAGE_SUFFIXES:
                image_paths.append(path)
            elif path.parent.match("ImageSets/Segmentation"):
                export.annotations += _read_frame_list(path)
        annotation_paths = {annotation.path for annotation in export.annotations}
        image_paths = [path for path in image_paths if not is_label_studio_png(path)]
        # An image with the same stem as an annotation file beside it is the annotated frame.
        used_stems = {path.with_suffix("") for path in annotation_paths}
        mask_paths = _select_masks(
            [path for path in image_paths if path.with_suffix("") not in used_stems],
            has_other_annotations=bool(export.annotations),
        )
        for path in set(image_paths).difference(mask_paths):
            is_preview = _PREVIEW_DIRECTORY.fullmatch(path.parent.name)
            export.set_status([path], FileStatus.PREVIEW if is_preview else FileStatus.FRAME)
        if export.annotations:
            mask_paths = [path for path in mask_paths if not _is_lossy(path)]
        for directory, directory_paths in group_by_directory(mask_paths).items():
            class_by_key = _read_nearest_class_list(export, directory)
            declared_classes = frozenset(keys | {key} for key, keys in class_by_key.items())
            export.annotations += [
                MaskAnnotation(path, (path,), class_by_key, declared_classes)
                for path in directory_paths
            ]

    def read_single_file(self, path: Path) -> Annotation:
        """Return the mask at `path`, without decoding it."""
        return MaskAnnotation(path, (path,))


def is_label_studio_png(path: Path) -> bool:
    """Return True if `path` is from Label Studio's PNG export, whose names identify no frame."""
    return bool(_LABEL_STUDIO_PNG.match(path.name))


def is_binary_foreground(source_class: SourceClass) -> bool:
    """Return True if `source_class` may be the foreground of a binary mask.

    Black never is, although some palettes give it the index 1.
    """
    return bool(source_class & BINARY_FOREGROUND_KEYS) and BLACK not in source_class


def has_only_binary_masks(masks: Sequence[Annotation]) -> bool:
    """Return True if the only levels are 0, 1 and 255, and no mask has both 1 and 255."""
    return classes.collect_numbers(collect_classes(masks)) <= _BINARY_LEVELS and all(
        sum(map(is_binary_foreground, mask.classes)) < 2 for mask in masks
    )


def _is_lossy(path: Path) -> bool:
    return path.suffix.lower() in _LOSSY_SUFFIXES


def _select_masks(image_paths: Sequence[Path], has_other_annotations: bool) -> list[Path]:
    """Return the images that are masks, and not an export's copies of the frames."""
    candidates = [
        path
        for path in image_paths
        if not _FRAME_DIRECTORY.fullmatch(path.parent.name)
        and not _PREVIEW_DIRECTORY.fullmatch(path.parent.name)
    ]
    if has_other_annotations:
        mask_paths = select_uniform_images(candidates)
    else:
        # A file that is named as a mask is selected even if it is a photo or lossy, so that
        # decoding it raises an error with its path.
        mask_paths = set(filter(count_mask_keywords, candidates))
        mask_paths |= select_uniform_images(
            path for path in candidates if not _is_lossy(path) and path not in mask_paths
        )
        mask_paths = mask_paths or select_uniform_images(image_paths)
    return [path for path in image_paths if path in mask_paths]


def _read_frame_list(path: Path) -> list[Annotation]:
    """Read CVAT's list of a task's frames. CVAT may write no mask for an empty frame."""
    stems = filter(None, map(str.strip, files.read_lines(path)))
    return [create_frame_list_entry(path, f"{stem}.png") for stem in stems]


def _read_nearest_class_list(export: Export, directory: Path) -> dict[ClassKey, SourceClass]:
    """Read CVAT's labelmap.txt or LabelMe's class_names.txt, if either is near `directory`."""
    paths = class_lists.find_class_lists(export, directory, ["labelmap.txt", "class_names.txt"])
    if not paths:
        return {}
    if paths[0].name.lower() == "labelmap.txt":
        return class_lists.read_labelmap(paths[0])
    return dict[ClassKey, SourceClass](
        classes.create_source_classes(class_lists.read_class_names(paths[0])).items()
    )


def _add_binary_keys(source_class: SourceClass) -> SourceClass:
    if is_binary_foreground(source_class):
        return source_class | BINARY_FOREGROUND_KEYS
    return source_class


def _normalize_mode(mask: Image.Image) -> Image.Image:
    """Convert `mask` to palette indices, integers, or RGBA with an alpha of 0 or 255."""
    if mask.mode == "P":
        return mask
    if mask.mode == "F" and (np.asarray(mask) % 1).any():
        raise ValueError("it has fractional pixel values, expected integers")
    if images.is_high_bit_depth(mask):
        return mask.convert("I")
    if mask.mode in ("1", "L"):
        return _binarize_antialiased_mask(mask.convert("L"))
    red, green, blue, alpha = mask.convert("RGBA").split()
    if red == green == blue:
        red = green = blue = _binarize_antialiased_mask(red)
    return Image.merge("RGBA", (red, green, blue, alpha.point(lambda level: 255 * (level > 0))))


def _binarize_antialiased_mask(mask: Image.Image) -> Image.Image:
    """Threshold an anti-aliased binary mask at 127.

    Return `mask` unchanged if it has fewer than four levels from 32 to 223, or if a uniform 3x3
    region has a level from 9 to 246, which indicates a class and not an edge.
    """
    if np.count_nonzero(mask.histogram()[32:224]) < 4:
        return mask
    levels = np.asarray(mask)
    uniform_levels = levels[ndimage.minimum_filter(levels, 3) == ndimage.maximum_filter(levels, 3)]
    if ((uniform_levels > 8) & (uniform_levels < 247)).any():
        return mask
    return mask.point(lambda level: 255 * (level > 127))


def _map_pixel_keys(mask: Image.Image, pixel_values: list[Any]) -> dict[int, SourceClass]:
    """Return the class keys of each of `pixel_values`, by pixel code.

    A pixel code is the value itself, or an RGBA value packed into 32 bits.
    """
    if mask.mode == "I":  # an editor that converts 8 bits to 16 multiplies by 257
        scale = 257 if all(value % 257 == 0 for value in pixel_values) else 1
        return {value: frozenset({value, value // scale}) for value in pixel_values}
    if mask.mode == "RGBA":
        return {
            int.from_bytes(rgba, sys.byteorder): _get_color_keys(rgba)
            for rgba in pixel_values
            if rgba[3]
        }
    sample = mask.crop((0, 0, len(pixel_values), 1))  # a crop keeps the palette and transparency
    sample.putdata(pixel_values)
    color_keys = [_get_color_keys(rgba) for rgba in np.asarray(sample.convert("RGBA"))[0].tolist()]
    # PNG optimizers convert gray levels to a palette of distinct grays. Only such a palette keeps
    # its gray levels as keys.
    palette = np.reshape(mask.getpalette() or [], (-1, 3))
    if (palette != palette[:, :1]).any() or len(set(color_keys)) < len(color_keys):
        color_keys = [frozenset(classes.collect_colors([keys])) for keys in color_keys]
    return {value: keys | {value} for value, keys in zip(pixel_values, color_keys)}


def _get_color_keys(rgba: Sequence[int]) -> SourceClass:
    """Return a pixel's color, and its level if it is gray. A transparent pixel has no keys."""
    red, green, blue, alpha = rgba
    gray_level = [red] if red == green == blue else []
    return frozenset([classes.format_color(rgba[:3]), *gray_level] if alpha else [])
