"""Contact sheets: a grid of captioned frames in one image."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from alenv.media.images import resize_image
from alenv.media.scan import FrameEntry
from alenv.utils import drawing
from alenv.utils.text import escape_text

MAX_PANEL_COUNT = 200
_TOP_PATCH_COUNT = 8
_MAX_COLUMN_COUNT = 4

# In pixels.
_MAX_PANEL_SIDE = 400
_GAP = 8
_CAPTION_HEIGHT = 22
_CHARACTER_WIDTH = 9


def select_top_patches(scores: np.ndarray) -> np.ndarray:
    """Return a mask, shaped like `scores`, of the eight highest scores and any ties with them.

    NaN counts as the lowest score, and the lowest score is never selected.
    """
    scores = np.nan_to_num(scores, nan=-np.inf)
    cutoff = np.sort(scores, axis=None)[-_TOP_PATCH_COUNT:][0]
    return (scores >= cutoff) & (scores > scores.min())


def render_panel(
    image: Image.Image, patch_mask: np.ndarray | None, color: drawing.Color
) -> Image.Image:
    """Resize a frame to the panel size, and outline some of its patches.

    Args:
        image: The frame.
        patch_mask: [rows, columns] bool, true for the patches to outline; or None.
        color: The color of the outlines.
    """
    panel_size = drawing.fit_size(image.size[::-1], _MAX_PANEL_SIDE, _MAX_PANEL_SIDE)
    panel = resize_image(image, panel_size)
    return panel if patch_mask is None else drawing.draw_cell_outlines(panel, patch_mask, color)


def render_contact_sheet(
    entries: Sequence[FrameEntry], panels: Sequence[Image.Image]
) -> Image.Image:
    """Arrange the first `MAX_PANEL_COUNT` panels in a grid, each below its number and name.

    Args:
        entries: The frame of each panel.
        panels: At least one result of `render_panel`.
    """
    panels = panels[:MAX_PANEL_COUNT]
    width, height = (max(panel.size[axis] for panel in panels) for axis in (0, 1))
    column_step, row_step = width + _GAP, height + _CAPTION_HEIGHT + _GAP
    column_count = min(_MAX_COLUMN_COUNT, len(panels))
    row_count = -(-len(panels) // _MAX_COLUMN_COUNT)
    sheet = drawing.create_canvas(_GAP + column_count * column_step, _GAP + row_count * row_step)
    for index, (entry, panel) in enumerate(zip(entries, panels)):
        row, column = divmod(index, _MAX_COLUMN_COUNT)
        left, top = _GAP + column * column_step, _GAP + row * row_step
        caption = escape_text(_format_caption(entry))[-width // _CHARACTER_WIDTH :]
        drawing.draw_text(sheet, (left, top), f"{index + 1}. {caption}")
        sheet.paste(panel, (left, top + _CAPTION_HEIGHT))
    return sheet


def _format_caption(entry: FrameEntry) -> str:
    path, timestamp = entry.frame.file_path, entry.frame.timestamp
    if timestamp is None:
        return f"{path.parent.name}/{path.name}"
    return f"{path.name} at {timestamp.format_time()}"
