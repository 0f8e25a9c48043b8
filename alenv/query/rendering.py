"""Rendering of an image-query episode: panels for the last pick above thumbnails of all picks."""

import numpy as np
from PIL import Image

from alenv.envs.metrics import METRICS
from alenv.labels import IGNORE, is_positive
from alenv.query.episode import Episode
from alenv.query.image_episode import ImageQueryEpisode
from alenv.query.learners import compute_logits
from alenv.query.logistic import compute_sigmoid
from alenv.utils import drawing

# Sizes are (width, height), and all lengths are in pixels.
_CANVAS_SIZE, _PANEL_SIZE, _THUMBNAIL_SIZE = (992, 464), (320, 240), (92, 69)
_MARGIN, _THUMBNAIL_GAP = 8, 6
_TITLE_TOP, _CAPTION_TOP, _PANEL_TOP, _THUMBNAIL_TOP = 6, 32, 52, 306
_THUMBNAIL_COLUMNS, _THUMBNAIL_ROWS = 10, 2


def render_episode(episode: ImageQueryEpisode, heatmap: np.ndarray | None) -> np.ndarray:
    """Render the current state of an episode.

    Args:
        episode: The episode.
        heatmap: The agent's scores for the last pick, of shape [rows, columns], or None.

    Returns:
        An RGB image of shape [464, 992, 3], in uint8.
    """
    state, model, grid = episode.state, episode.model, episode.task.grid
    picks, labels = state.picks[: state.pick_count], state.labels.reshape(-1, *grid)
    score_text = f"test {METRICS[episode.scorer.metric].title} {episode.score:.3f}"
    title = f"{episode.task.name}   {len(picks)} of {len(state.picks)} images   {score_text}"
    canvas = start_canvas(title)
    if not len(picks):
        return np.array(canvas)
    frame = render_frame(episode, picks[-1])
    panels = {"Last pick, with its obstacles": _draw_labels(frame, labels[len(picks) - 1])}
    if model is not None:
        logits = compute_logits(model, state.problem.inputs(picks[-1]))
        opacity = 0.8 * compute_sigmoid(logits).reshape(grid)
        panels["The learner's chance of an obstacle"] = drawing.draw_tint(
            frame, opacity, drawing.RED
        )
    if heatmap is not None:
        panels["Why this one: the agent's scores"] = drawing.draw_heatmap(frame, heatmap)
    draw_panels(canvas, panels)
    recent_picks = range(len(picks))[-_THUMBNAIL_COLUMNS * _THUMBNAIL_ROWS :]
    for position, pick_index in enumerate(recent_picks):
        row, column = divmod(position, _THUMBNAIL_COLUMNS)
        thumbnail = render_frame(episode, picks[pick_index], _THUMBNAIL_SIZE)
        left = _MARGIN + column * (_THUMBNAIL_SIZE[0] + _THUMBNAIL_GAP)
        top = _THUMBNAIL_TOP + row * (_THUMBNAIL_SIZE[1] + _THUMBNAIL_GAP)
        canvas.paste(_draw_labels(thumbnail, labels[pick_index]), (left, top))
    return np.array(canvas)


def start_canvas(title: str) -> Image.Image:
    """Create the canvas of an image-query or region-query rendering, with its title."""
    canvas = drawing.create_canvas(*_CANVAS_SIZE)
    drawing.draw_text(canvas, (_MARGIN, _TITLE_TOP), title)
    return canvas


def draw_panels(canvas: Image.Image, panels: dict[str, Image.Image]) -> None:
    """Draw up to three results of `render_frame` in a row, each below its caption."""
    for column, (caption, panel) in enumerate(panels.items()):
        left = _MARGIN + column * (_PANEL_SIZE[0] + _MARGIN)
        drawing.draw_text(canvas, (left, _CAPTION_TOP), caption, drawing.GRAY)
        canvas.paste(panel, (left, _PANEL_TOP))


def render_frame(
    episode: Episode, image: int, max_size: tuple[int, int] = _PANEL_SIZE
) -> Image.Image:
    """Return the stored thumbnail of `image`, or a rendering of its inputs if there is none."""
    task = episode.task
    size = drawing.fit_size(task.grid, *max_size)
    if task.thumbnails:
        return task.thumbnails[int(episode.frames[image])].resize(size)
    return drawing.render_features(episode.state.problem.inputs(image), task.grid, size)


def _draw_labels(frame: Image.Image, labels: np.ndarray) -> Image.Image:
    """Outline obstacle patches in red, and tint ignored and pending patches gray."""
    tinted = drawing.draw_tint(frame, 0.6 * (labels <= IGNORE), drawing.GRAY)
    return drawing.draw_cell_outlines(tinted, is_positive(labels), drawing.RED)
