"""Drawing primitives for renderings and contact sheets.

An array of shape [rows, columns] is stretched over the whole image that it is drawn on.
"""

import unicodedata
from functools import cache

import numpy as np
from matplotlib import colormaps, get_data_path
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import minimum_filter

BACKGROUND = (24, 28, 27)
RED, YELLOW, GREEN, GRAY = (255, 60, 50), (255, 215, 0), (90, 220, 110), (150, 150, 150)
Color = tuple[int, int, int]


def create_canvas(width: int, height: int) -> Image.Image:
    """Create an RGB image filled with the background color."""
    return Image.new("RGB", (width, height), BACKGROUND)


def draw_text(
    image: Image.Image, position: tuple[float, float], text: str, color: Color = (235, 235, 235)
) -> None:
    """Draw `text` on `image` in place, with its top left corner at `position` (x, y) in pixels."""
    ImageDraw.Draw(image).text(position, unicodedata.normalize("NFC", text), color, _load_font())


def fit_size(grid: tuple[int, ...], width: int, height: int) -> tuple[int, int]:
    """Return the largest (width, height) within the bounds with the aspect ratio of `grid`."""
    scale = min(width / grid[1], height / grid[0])
    return max(1, round(scale * grid[1])), max(1, round(scale * grid[0]))


def render_features(
    features: np.ndarray, grid: tuple[int, int], size: tuple[int, int]
) -> Image.Image:
    """Render the first three features as RGB, for a task that has no thumbnails.

    Args:
        features: Z-scores of shape [tiles, features].
        grid: The rows and columns of tiles.
        size: The result's width and height in pixels.
    """
    channels = features[:, np.arange(3) % features.shape[1]].reshape(*grid, 3)
    pixels = np.clip(128 + 50 * channels, 0, 255).astype(np.uint8)
    return Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST)


def draw_heatmap(image: Image.Image, scores: np.ndarray) -> Image.Image:
    """Return `image` under a heat map of `scores`, [rows, columns]. Non-finite scores are clear."""
    is_finite = np.isfinite(scores)
    if not is_finite.any():
        return image
    minimum, score_range = scores[is_finite].min(), np.ptp(scores[is_finite]) or 1
    normalized = (np.where(is_finite, scores, minimum) - minimum) / score_range
    rgba = colormaps["inferno"](normalized.astype(float), bytes=True)
    rgba[..., 3] = 175 * is_finite
    return _apply_overlay(image, rgba)


def draw_tint(image: Image.Image, opacity: np.ndarray, color: Color) -> Image.Image:
    """Return `image` blended with `color` by `opacity`, [rows, columns] from 0 to 1."""
    rgba = np.empty((*opacity.shape, 4), np.uint8)
    rgba[..., :3], rgba[..., 3] = color, 255 * opacity
    return _apply_overlay(image, rgba)


def draw_cell_outlines(image: Image.Image, cell_mask: np.ndarray, color: Color) -> Image.Image:
    """Return `image` with a rectangle around each true cell of `cell_mask`, [rows, columns]."""
    result = image.copy()
    context = ImageDraw.Draw(result)
    width, height = result.width / cell_mask.shape[1], result.height / cell_mask.shape[0]
    for row, column in np.argwhere(cell_mask).tolist():
        corners = (column * width, row * height, (column + 1) * width, (row + 1) * height)
        context.rectangle(corners, outline=color, width=2 if width > 9 else 1)
    return result


def draw_mask(image: Image.Image, mask: np.ndarray, color: Color) -> Image.Image:
    """Return `image` with `mask`, [height, width] bool, as a translucent fill and opaque edge."""
    interior = minimum_filter(mask, 3 + 2 * (max(mask.shape) // 600), mode="nearest")
    return draw_tint(image, np.where(interior, 0.25, mask), color)


def _apply_overlay(image: Image.Image, rgba: np.ndarray) -> Image.Image:
    layer = Image.fromarray(rgba).resize(image.size, Image.Resampling.NEAREST)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


@cache
def _load_font() -> ImageFont.FreeTypeFont:
    # Unlike Pillow's default font, Matplotlib's has accented characters.
    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 13)
