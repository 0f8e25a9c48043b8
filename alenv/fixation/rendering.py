"""Rendering of a fixation episode: the scene, the revealed cells, the path and a score heatmap."""

from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw

from alenv.agent import Observation
from alenv.fixation.problem import compute_cell_positions, path
from alenv.labels import is_positive
from alenv.tasks.fixation_task import FixationTask
from alenv.utils import drawing

_PANEL_SIZE, _MARGIN = 320, 8  # pixels


def render_episode(
    task: FixationTask,
    scene_index: int,
    observation: Observation,
    prediction: int,
    heatmap: np.ndarray | None,
) -> np.ndarray:
    """Render the current step of an episode.

    Args:
        task: The episode's task.
        scene_index: The index of the scene in `task`.
        observation: The current observation.
        prediction: The predicted class index. Unused if no cell is revealed.
        heatmap: The scores from which the last cell was selected, of shape [rows, columns], or
            None to leave the right panel empty.

    Returns:
        An RGB image of shape [384, 672, 3], uint8.
    """
    canvas, revealed_cells = drawing.create_canvas(672, 384), path(observation)
    label = task.labels[scene_index]
    title = f"{task.name}   {len(revealed_cells)} cells seen   class: {task.classes[label]}"
    drawing.draw_text(canvas, (_MARGIN, 6), title)
    if revealed_cells:
        color = drawing.GREEN if prediction == label else drawing.RED
        drawing.draw_text(canvas, (_MARGIN, 32), f"Predicted: {task.classes[prediction]}", color)
    scene_image = render_scene(task, scene_index)
    if task.cell_labels is None:
        panel = draw_path(scene_image, task.grid, revealed_cells)
    else:
        panel = draw_path(scene_image, task.grid, revealed_cells, observation["glance"])
        obstacle_cells = is_positive(task.cell_labels[scene_index].reshape(task.grid))
        panel = drawing.draw_cell_outlines(panel, obstacle_cells, drawing.RED)
    canvas.paste(panel, (_MARGIN, 54))
    if heatmap is not None:
        candidate_scores = heatmap.astype(float)
        candidate_scores.flat[revealed_cells[:-1]] = np.nan
        left = _PANEL_SIZE + 3 * _MARGIN
        drawing.draw_text(canvas, (left, 32), "Why this one: the agent's scores", drawing.GRAY)
        canvas.paste(drawing.draw_heatmap(scene_image, candidate_scores), (left, 54))
    return np.array(canvas)


def render_scene(task: FixationTask, scene_index: int) -> Image.Image:
    """Render a full scene from its thumbnail, or from its features if the task has no thumbnails.

    Args:
        task: The scene's task.
        scene_index: The index of the scene in `task`.

    Returns:
        An image with square cells for a search task, and a square image otherwise.
    """
    size = (_PANEL_SIZE, _PANEL_SIZE)
    if task.is_search:
        size = drawing.fit_size(task.grid, *size)
    if task.thumbnails:
        return task.thumbnails[scene_index].resize(size)
    features = task.features[scene_index]
    z_scores = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-20)
    return drawing.render_features(z_scores, task.grid, size)


def draw_path(
    image: Image.Image,
    grid: tuple[int, int],
    revealed_cells: list[int],
    glance: np.ndarray | None = None,
) -> Image.Image:
    """Connect and number the revealed cells, and cover the others.

    Args:
        image: The full scene.
        grid: The number of rows and columns.
        revealed_cells: Cell indices in the order in which they were revealed.
        glance: Grayscale pixels of shape [cells, 8, 8], from 0 to 1, that replace the unrevealed
            cells. If None, those cells are darkened.

    Returns:
        A new image of the same size.
    """
    is_hidden = np.ones(grid, bool)
    is_hidden.flat[revealed_cells] = False
    if glance is None:
        output = drawing.draw_tint(image, 0.72 * is_hidden, drawing.BACKGROUND)
    else:
        gray = np.block([list(row) for row in glance.reshape(*grid, *glance.shape[1:])])
        glance_image, mask = (
            Image.fromarray(pixels).resize(image.size, Image.Resampling.NEAREST)
            for pixels in ((255 * gray).astype(np.uint8), is_hidden)
        )
        output = Image.composite(glance_image.convert("RGB"), image, mask)
    centers = ((compute_cell_positions(grid)[revealed_cells] + 0.5) / grid)[:, ::-1] * image.size
    draw = ImageDraw.Draw(output)
    for start, end in pairwise(centers.tolist()):
        draw.line([*start, *end], drawing.YELLOW, width=2)
    for step, (x, y) in enumerate(centers.tolist(), 1):
        draw.circle((x, y), 10, drawing.YELLOW)
        drawing.draw_text(output, (x - 4 * len(str(step)), y - 8), str(step), drawing.BACKGROUND)
    return output
