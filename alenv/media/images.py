"""Image decoding with EXIF orientation, resizing and tiling."""

import io
import struct
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from alenv.errors import AlenvError
from alenv.media import files
from alenv.media.files import UnreadableFileError

PATCH_SIZE = 16  # pixels on each side of a patch
MAX_PIXEL_COUNT = 80_000_000
MAX_WORKING_SIDE = 512  # pixels on the longer side of a frame at its working size
Size = tuple[int, int]  # width and height, in pixels
Levels = tuple[float, float]  # the raw intensities that map to black and to white

_PREVIEW_SUBFILE_FLAGS = 0b101  # TIFF's NewSubfileType: reduced resolution, transparency mask
# What Pillow raises for corrupt data. Opening converts most of them, but seeking does not.
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, struct.error)


@dataclass(frozen=True)
class FramePixels:
    """The decoded sensor data of one frame.

    Attributes:
        color: The RGB image, [height, width, 3] uint8.
        channels: Each extra channel, [height, width], by name.
    """

    color: np.ndarray
    channels: Mapping[str, np.ndarray] = field(default_factory=dict)


class Geometry(NamedTuple):
    """The size and orientation of a stored frame.

    Attributes:
        size: The full (width, height) after `orientation` is applied.
        orientation: The EXIF orientation, from 1 (stored upright) to 8.
    """

    size: Size
    orientation: int = 1


class PageInfo(NamedTuple):
    """What the header of one page of an image file says.

    Attributes:
        is_high_bit_depth: True for 16-bit, 32-bit or floating-point grayscale.
        is_16_bit_color: True for RGB with 16 bits per channel.
        is_preview: True for a reduced copy of another page, or its transparency mask.
    """

    is_high_bit_depth: bool = False
    is_16_bit_color: bool = False
    is_preview: bool = False


@contextmanager
def open_image(path: Path, page: int = 0) -> Iterator[Image.Image]:
    """Open an image on disk or in a zip archive.

    Args:
        path: The image file.
        page: The zero-based page of a TIFF, or frame of an animation.

    Yields:
        The image, which Pillow decodes on first access.

    Raises:
        UnreadableFileError: If the image has more than `MAX_PIXEL_COUNT` pixels, or if opening
            it or decoding it inside the `with` block fails.
    """
    try:
        file = io.BytesIO(files.read_bytes(path)) if files.find_parent_archive(path) else path
        with warnings.catch_warnings(action="ignore"), Image.open(file) as image:
            if page:
                _select_page(image, page)
            if image.width * image.height > MAX_PIXEL_COUNT:
                raise _make_pixel_limit_error(path)
            yield image
    except AlenvError:
        raise
    except Image.DecompressionBombError as error:
        raise _make_pixel_limit_error(path) from error
    except (OSError, SyntaxError, ValueError) as error:
        cause = "unknown image format" if isinstance(error, UnidentifiedImageError) else error
        reason = f"cannot be read ({cause})"
        raise UnreadableFileError(path, reason, "Replace or remove it.") from error


def list_pages(path: Path) -> list[PageInfo]:
    """Describe each page of an image file. A corrupt page is listed, and is the last one."""
    pages: list[PageInfo] = []
    try:
        with open_image(path) as image:
            if image.format != "TIFF":  # the frames of an animation share one header
                return [_describe_page(image)] * count_pages(image)
            pages.append(_describe_page(image))
            while image.tag_v2.next:  # type: ignore[attr-defined]
                _select_page(image, len(pages))
                flags = image.getexif().get(ExifTags.Base.NewSubfileType, 0)
                is_preview = isinstance(flags, int) and bool(flags & _PREVIEW_SUBFILE_FLAGS)
                pages.append(_describe_page(image)._replace(is_preview=is_preview))
    except UnreadableFileError:
        pages.append(PageInfo())
    return pages


def count_pages(image: Image.Image) -> int:
    """Return the number of pages or animation frames. A JPEG's embedded images do not count."""
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def get_geometry(image: Image.Image) -> Geometry:
    """Return the upright size and EXIF orientation of `image`. An invalid orientation is 1."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    orientation = orientation if orientation in range(1, 9) else 1
    # Pillow reports a TIFF's size after rotation, and any other format's before it.
    is_transposed = orientation >= 5 and image.format != "TIFF"
    return Geometry((image.height, image.width) if is_transposed else image.size, orientation)


def read_working_size(path: Path) -> Size:
    """Return the working size, as `compute_working_size` defines it, of the image at `path`."""
    with open_image(path) as image:
        return compute_working_size(get_geometry(image).size)


def choose_working_size(sizes: Iterable[Size]) -> Size:
    """Return the commonest working size of frames with the full `sizes`; of ties, the largest."""
    counts = Counter(map(compute_working_size, sizes))
    return max(counts, key=lambda size: (counts[size], size[0] * size[1], size))


def compute_working_size(size: Size) -> Size:
    """Scale `size` down to at most `MAX_WORKING_SIDE`, and round each side to whole patches."""
    width, height = size
    scale = min(1, MAX_WORKING_SIDE / max(width, height)) / PATCH_SIZE
    return max(1, round(width * scale)) * PATCH_SIZE, max(1, round(height * scale)) * PATCH_SIZE


def get_patch_grid(size: Size) -> tuple[int, int]:
    """Return the (rows, columns) of patches in a frame whose (width, height) is `size`."""
    return size[1] // PATCH_SIZE, size[0] // PATCH_SIZE


def is_high_bit_depth(image: Image.Image) -> bool:
    """Return True if `image` is 16-bit, 32-bit or floating-point grayscale."""
    return image.mode[0] in "IF"


def read_rgb_image(
    path: Path, size: Size, levels: Levels | None = None, page: int = 0
) -> np.ndarray:
    """Decode an image as upright RGB.

    Args:
        path: The image file.
        size: The output (width, height).
        levels: The black and white levels of a high-bit-depth image. The default for integer
            images is the 16-bit range.
        page: The zero-based page.

    Returns:
        [height, width, 3] uint8.

    Raises:
        UnreadableFileError: If decoding fails, or the image is floating-point and `levels` is None.
    """
    with open_image(path, page) as image:
        if image.mode == "F" and not levels:
            reason = "has floating-point pixels of unknown range"
            raise UnreadableFileError(path, reason, "Save it with 8 or 16 bits per pixel.")
        # Pillow's conversion would clip grayscale values, and drop the low byte of color values.
        if is_high_bit_depth(image) or (levels and _is_16_bit_color(image)):
            image = scale_to_uint8(read_raw_values(path, page), levels or (0, 65535))
        else:
            ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(
            resize_image(image if image.mode == "RGB" else image.convert("RGB"), size)
        )


def read_raw_values(path: Path, page: int = 0) -> np.ndarray:
    """Decode a high-bit-depth page upright, as [height, width] or [height, width, 3] in its units.

    Raises:
        UnreadableFileError: If decoding fails.
    """
    with open_image(path, page) as image:
        if not _is_16_bit_color(image):
            return np.asarray(ImageOps.exif_transpose(image))
    # Pillow has no 16-bit color mode, and keeps one byte of each value. Each byte order gives one.
    planes = []
    for byte_order in "BL":
        with open_image(path, page) as image:
            is_high_byte = byte_order == _set_byte_order(image, byte_order)
            plane = np.asarray(ImageOps.exif_transpose(image))[..., :3].astype(np.uint16)
        planes.append(plane << 8 if is_high_byte else plane)
    return planes[0] | planes[1]


def scale_to_uint8(values: np.ndarray, levels: Levels) -> Image.Image:
    """Map raw intensities linearly to 8 bits.

    Args:
        values: [height, width] or [height, width, 3]. NaN and infinity become black.
        levels: The values that map to 0 and to 255. Values outside them are clipped.

    Returns:
        An image of mode `L` or `RGB`.
    """
    black, white = levels
    gray = (values.astype(float) - black) / ((white - black) / 255)
    return Image.fromarray(np.nan_to_num(gray, posinf=0).round().clip(0, 255).astype(np.uint8))


def read_channel(path: Path, size: Size, page: int = 0) -> np.ndarray:
    """Decode a thermal or depth image in its own units.

    Cameras store a missing value as NaN or infinity. Resizing averages only the finite values.

    Args:
        path: The image file.
        size: The output (width, height).
        page: The zero-based page.

    Returns:
        [height, width] float32, with NaN where no finite value contributes.
    """
    with open_image(path, page) as image:
        values = np.asarray(ImageOps.exif_transpose(image).convert("F"))
    is_finite = np.isfinite(values)
    weighted_sum = np.asarray(resize_image(Image.fromarray(np.where(is_finite, values, 0)), size))
    if is_finite.all():
        return weighted_sum
    weight = np.asarray(resize_image(Image.fromarray(is_finite.astype(np.float32)), size))
    return np.divide(weighted_sum, weight, out=np.full_like(weighted_sum, np.nan), where=weight > 0)


def split_into_tiles(
    pixels: np.ndarray, height: int = PATCH_SIZE, width: int = PATCH_SIZE
) -> np.ndarray:
    """Split an image into tiles in row-major order. A partial last row or column is dropped.

    Args:
        pixels: [image height, image width, ...].
        height: The tile height, in pixels.
        width: The tile width, in pixels.

    Returns:
        [rows * columns, height, width, ...].
    """
    row_count, column_count = pixels.shape[0] // height, pixels.shape[1] // width
    channel_shape = pixels.shape[2:]
    cropped = pixels[: row_count * height, : column_count * width]
    blocks = cropped.reshape(row_count, height, column_count, width, *channel_shape)
    return blocks.swapaxes(1, 2).reshape(-1, height, width, *channel_shape)


def encode_thumbnail(color: np.ndarray) -> bytes:
    """Encode [height, width, 3] uint8 as the small JPEG that a task stores for rendering."""
    image = Image.fromarray(color)
    buffer = io.BytesIO()
    image.reduce(2 if max(image.size) > 384 else 1).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def resize_image(image: Image.Image, size: Size) -> Image.Image:
    """Resize to (width, height): with a box filter if neither side grows, otherwise bilinearly."""
    is_downscale = image.width >= size[0] and image.height >= size[1]
    return image.resize(size, Image.Resampling.BOX if is_downscale else Image.Resampling.BILINEAR)


def _select_page(image: Image.Image, page: int) -> None:
    try:
        image.seek(page)
    except _DECODING_ERRORS as error:
        raise OSError(f"page {page} is missing or corrupt") from error


def _describe_page(image: Image.Image) -> PageInfo:
    return PageInfo(is_high_bit_depth(image), _is_16_bit_color(image))


def _get_raw_mode(tile: Any) -> str:
    """Return Pillow's name for the stored layout of a tile, such as `RGB;16B`."""
    if tile.codec_name == "ppm" and tuple(tile.args) == ("RGB", 65535):
        return "RGB;16B"
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _is_16_bit_color(image: Any) -> bool:
    """Return True if `image`, which is not loaded yet, stores RGB with 16 bits per channel."""
    layouts = ("RGB;16", "RGBA;16", "RGBX;16")
    return bool(image.tile) and _get_raw_mode(image.tile[0])[:-1] in layouts


def _set_byte_order(image: Any, byte_order: str) -> str:
    """Make Pillow decode 16-bit color as `B` (big-endian) or `L`. Return the actual order."""
    raw_mode = _get_raw_mode(image.tile[0])
    new_mode = raw_mode[:-1] + byte_order
    image.tile = [
        tile._replace(
            codec_name="raw" if tile.codec_name == "ppm" else tile.codec_name,
            args=new_mode
            if tile.codec_name == "ppm" or isinstance(tile.args, str)
            else (new_mode, *tile.args[1:]),
        )
        for tile in image.tile
    ]
    return sys.byteorder[0].upper() if raw_mode.endswith("N") else raw_mode[-1]


def _make_pixel_limit_error(path: Path) -> UnreadableFileError:
    reason = f"has more than the limit of {MAX_PIXEL_COUNT:,} pixels"
    return UnreadableFileError(path, reason, "Scale it down.")
