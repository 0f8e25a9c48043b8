"""Conversion of a decoded video frame to the RGB image that a player shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from av.sidedata.sidedata import SideDataContainer

from alenv.media import images, tone_mapping
from alenv.media.images import Levels, Size

_MAX_ASPECT_RATIO = 8  # a more extreme sample aspect ratio is invalid metadata


@dataclass(frozen=True)
class DisplayTransform:
    """What a player does to a decoded frame, in the order of the attributes.

    Attributes:
        transfer: The H.273 code of the transfer function.
        primaries: The H.273 code of the color primaries.
        stored_size: The decoded (width, height).
        display_width: The width with square pixels.
        is_transposed: Whether rows and columns are swapped.
        steps: The direction of the (rows, columns) afterwards: 1, or -1 if they are reversed.
    """

    transfer: int
    primaries: int
    stored_size: Size
    display_width: int
    is_transposed: bool
    steps: tuple[int, int]

    @classmethod
    def from_frame(cls, stream: Any, av_frame: Any) -> "DisplayTransform":
        """Read the transform of a PyAV frame that `stream` has just decoded."""
        aspect_ratio = float(stream.sample_aspect_ratio or 1)
        if not 1 / _MAX_ASPECT_RATIO <= aspect_ratio <= _MAX_ASPECT_RATIO:
            aspect_ratio = 1
        # `av_frame.side_data` would create a reference cycle, which delays freeing the pixels.
        side_data = SideDataContainer(av_frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        matrix = np.eye(3) if side_data is None else np.frombuffer(bytes(side_data), np.int32)
        # The matrix maps (x, y) to (xx * x + yx * y, xy * x + yy * y).
        (xx, xy), (yx, yy) = matrix.reshape(3, 3)[:2, :2].tolist()
        is_transposed = abs(xy) > abs(xx)
        row_factor, column_factor = (xy, yx) if is_transposed else (yy, xx)
        return cls(
            int(stream.codec_context.color_trc),
            int(stream.codec_context.color_primaries),
            (av_frame.width, av_frame.height),
            max(1, round(av_frame.width * aspect_ratio)),
            is_transposed,
            (-1 if row_factor < 0 else 1, -1 if column_factor < 0 else 1),
        )

    @property
    def size(self) -> Size:
        """The displayed (width, height)."""
        return self._get_transposed_size((self.display_width, self.stored_size[1]))

    @property
    def is_tone_mapped(self) -> bool:
        """True if the frame has a high dynamic range."""
        return self.transfer in (tone_mapping.PQ_TRANSFER, tone_mapping.HLG_TRANSFER)

    @property
    def geometry_tag(self) -> str:
        """A description of any mirroring or stretching. It is empty for a mere rotation."""
        is_mirrored = (self.steps[0] != self.steps[1]) != self.is_transposed
        is_stretched = self.display_width != self.stored_size[0]
        return "mirrored" * is_mirrored + f"width={self.display_width}" * is_stretched

    def convert_frame(
        self, av_frame: Any, levels: Levels | None, size: Size | None = None
    ) -> np.ndarray:
        """Apply the transform.

        Args:
            av_frame: The PyAV frame.
            levels: The black and white levels, if the frame has raw intensities.
            size: The output (width, height). The default is `self.size`.

        Returns:
            [height, width, 3] uint8.
        """
        width, height = self._get_transposed_size(size or self.size)

        def convert_frame_format(pixel_format: str) -> np.ndarray:
            # PyAV 15 and 16 ignore the frame's own color range unless it is passed.
            options = {"interpolation": "AREA", "src_color_range": av_frame.color_range}
            return av_frame.reformat(width, height, pixel_format, **options).to_ndarray()

        if levels:
            values = convert_frame_format(get_raw_format(av_frame.format) or "gray16le")
            pixels = np.asarray(images.scale_to_uint8(values, levels).convert("RGB"))
        elif self.is_tone_mapped:
            pixels = tone_mapping.apply_tone_mapping(
                convert_frame_format("rgb48le"), self.transfer, self.primaries
            )
        else:
            pixels = convert_frame_format("rgb24")
        if self.is_transposed:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(pixels[:: self.steps[0], :: self.steps[1]])

    def _get_transposed_size(self, size: Size) -> Size:
        return (size[1], size[0]) if self.is_transposed else size


def get_raw_format(pixel_format: Any) -> str | None:
    """Return the 16-bit format in which to read raw intensities, or None for ordinary video.

    Args:
        pixel_format: A PyAV `VideoFormat`, or None.
    """
    bit_count = pixel_format.components[0].bits if pixel_format else 0
    if bit_count > 8 and pixel_format.name.startswith("gray"):
        return "gray16le"
    return "rgb48le" if bit_count == 16 and pixel_format.is_rgb else None
