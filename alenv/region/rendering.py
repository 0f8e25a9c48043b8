"""Rendering of a region-query episode: the last pick's image above a chart of the classes."""

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from alenv.envs.metrics import METRICS
from alenv.kernels.linear_model import LinearModel
from alenv.labels import IGNORE
from alenv.query.rendering import draw_panels, render_frame, start_canvas
from alenv.region.episode import RegionEpisode
from alenv.utils import drawing

# Lengths are in pixels.
_CHART_LEFT, _CHART_TOP, _CHART_COLUMN_WIDTH, _CHART_ROW_HEIGHT, _BAR_WIDTH = 8, 318, 196, 18, 50
_CHART_ROWS, _CHART_COLUMNS, _MAX_NAME_LENGTH = 8, 5, 12
_CLASS_OPACITY = 170
_PALETTE = np.concatenate(
    [
        colormaps["tab20"](np.r_[0:20:2, 1:20:2], bytes=True),  # the saturated colors first
        colormaps["tab20b"](np.arange(20).reshape(5, 4).T.ravel(), bytes=True),
    ]
)[:, :3]


def render_episode(episode: RegionEpisode, heatmap: np.ndarray | None) -> np.ndarray:
    """Render the current state of an episode.

    Args:
        episode: The episode.
        heatmap: The agent's scores for the last pick's image, of shape [rows, columns], or None.

    Returns:
        An RGB image of shape [464, 992, 3], in uint8.
    """
    state, settings = episode.state, episode.settings
    canvas = start_canvas(
        f"{episode.task.name}   {episode.spent} of {settings.budget} {settings.labelling_cost}   "
        f"test {METRICS[episode.scorer.metric].title} {episode.score:.3f}"
    )
    if state.pick_count:
        image, region = divmod(state.picks[state.pick_count - 1], episode.layout.region_count)
        frame = render_frame(episode, image)
        labelled_frame = _draw_classes(frame, _collect_revealed_labels(episode, image))
        panels = {"Last pick, with the revealed labels": labelled_frame}
        if episode.model is not None:
            predictions = _predict_classes(episode, image)
            panels["The learner's classes"] = _draw_classes(frame, predictions)
        if heatmap is not None:
            panels["Why this one: the agent's scores"] = drawing.draw_heatmap(frame, heatmap)
        patch_size = np.array(frame.size) / episode.task.grid[::-1]
        corners = (episode.layout.boxes[region].reshape(2, 2) * patch_size).ravel().tolist()
        for panel in panels.values():
            ImageDraw.Draw(panel).rectangle(corners, outline=drawing.YELLOW, width=2)
        draw_panels(canvas, panels)
    _draw_class_chart(canvas, episode)
    return np.array(canvas)


def _collect_revealed_labels(episode: RegionEpisode, image: int) -> np.ndarray:
    """Return the revealed labels of `image`, and `IGNORE` elsewhere, of shape [rows, columns]."""
    state, grid = episode.state, episode.task.grid
    rows, offsets = np.nonzero(state.labels >= 0)
    images, patches = state.problem.get_patch_indices(state.picks[rows], offsets)
    labels = np.full(grid[0] * grid[1], IGNORE)
    labels[patches[images == image]] = state.labels[rows, offsets][images == image]
    return labels.reshape(grid)


def _predict_classes(episode: RegionEpisode, image: int) -> np.ndarray:
    """Return the learner's class for each patch of `image`, of shape [rows, columns]."""
    model, inputs = episode.model, episode.state.problem.inputs(image)
    if isinstance(model, LinearModel):
        return model.decision_function(inputs).argmax(axis=1).reshape(episode.task.grid)
    return np.reshape(model.predict(inputs), episode.task.grid).astype(int)


def _draw_classes(frame: Image.Image, labels: np.ndarray) -> Image.Image:
    """Return `frame` with each patch that has a class tinted in the color of that class."""
    layer = Image.fromarray(_PALETTE[labels % len(_PALETTE)])
    opacity = Image.fromarray(np.where(labels >= 0, _CLASS_OPACITY, 0).astype(np.uint8))
    layer, opacity = (
        part.resize(frame.size, Image.Resampling.NEAREST) for part in (layer, opacity)
    )
    return Image.composite(layer, frame, opacity)


def _draw_class_chart(canvas: Image.Image, episode: RegionEpisode) -> None:
    """Draw a bar of the IoU, the name and the number of revealed labels for the first classes."""
    schema, ious = episode.task.label_schema, episode.metrics["class_iou"]
    counts, context = schema.count_labels(episode.state.labels), ImageDraw.Draw(canvas)
    caption = "Each class's test IoU, and its labelled patches"
    drawing.draw_text(canvas, (_CHART_LEFT, _CHART_TOP - 20), caption, drawing.GRAY)
    for label, name in enumerate(schema.class_names[: _CHART_ROWS * _CHART_COLUMNS]):
        row, column = divmod(label, _CHART_COLUMNS)
        left, top = _CHART_LEFT + column * _CHART_COLUMN_WIDTH, _CHART_TOP + row * _CHART_ROW_HEIGHT
        color, bar_end = tuple(_PALETTE[label].tolist()), left + _BAR_WIDTH * ious.get(name, 0)
        context.rectangle((left, top + 2, left + _BAR_WIDTH, top + 14), outline=color)
        context.rectangle((left, top + 2, bar_end, top + 14), fill=color)
        text = f"{name[:_MAX_NAME_LENGTH]} {counts[label]}".replace("\n", " ")
        drawing.draw_text(canvas, (left + _BAR_WIDTH + 6, top), text)
