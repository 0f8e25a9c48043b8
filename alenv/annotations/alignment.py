"""Aligning an annotation with its frame. Their sizes may differ, but not their aspect ratios."""

from PIL import Image

from alenv.errors import AlenvError
from alenv.media.images import Geometry, Size

_ASPECT_RATIO_TOLERANCE = 0.01  # video encoders pad 1080 rows to 1088
_TRANSPOSITIONS = {  # the EXIF orientations that swap width and height
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def find_required_orientation(size: Size, geometry: Geometry, annotation_name: str) -> int | None:
    """Find the EXIF orientation that aligns an annotation with its upright frame.

    Args:
        size: The annotation's width and height in pixels.
        geometry: The frame's upright size and EXIF orientation.
        annotation_name: Identifies the annotation in the error message.

    Returns:
        None if the annotation matches the upright frame, or the frame's orientation if it matches
        only the frame's stored pixels.

    Raises:
        AlenvError: If the annotation's aspect ratio matches neither.
    """
    if _has_same_aspect_ratio(size, geometry.size):
        return None
    if geometry.orientation in _TRANSPOSITIONS and _has_same_aspect_ratio(
        (size[1], size[0]), geometry.size
    ):
        return geometry.orientation
    raise AlenvError(
        f"{annotation_name} is {size[0]}x{size[1]}; expected the aspect ratio of its frame, "
        f"{geometry.size[0]}x{geometry.size[1]}. Annotate the frame without cropping, padding or "
        "rotating it."
    )


def apply_exif_orientation(image: Image.Image, orientation: int) -> Image.Image:
    """Transpose `image` as the EXIF `orientation`, from 5 to 8, specifies."""
    return image.transpose(_TRANSPOSITIONS[orientation])


def _has_same_aspect_ratio(first: Size, second: Size) -> bool:
    rounding_error = 1 / min(*first, *second)
    relative_error = abs(first[0] * second[1] / (first[1] * second[0]) - 1)
    return relative_error <= _ASPECT_RATIO_TOLERANCE + rounding_error
