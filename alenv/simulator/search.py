"""A simulated search task: detection of a small obstacle among plants beside a trail."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from alenv.datasets import search
from alenv.errors import validate_integer
from alenv.features.extractors import Extractor
from alenv.simulator import VERSION
from alenv.simulator.rendering import SensorFrame, render_sensors
from alenv.simulator.sprites import SMALL_OBSTACLES
from alenv.simulator.terrain import Camera
from alenv.simulator.world import Lighting, Terrain, World
from alenv.tasks import store
from alenv.tasks.manifest import FixationManifest
from alenv.tasks.registry import GENERATED_PREFIX, validate_grid
from alenv.utils.files import hash_json
from alenv.utils.parallel import map_parallel

_CELL_SIZE = 32  # pixels on a side
_TERRAIN = Terrain(grass_height=0.12, trail_half_width=0.8, bend_scale=0)
_DISTRACTORS = ("dock", "dead dock", "sage", "weeds")  # salient in the glance, but not obstacles


def generate_task(
    grid: Sequence[int] = (6, 8), frames: int = 400, world: int = 0
) -> store.StoredTask:
    """Generate a search task with `rich` features, or load it from the task store if it exists.

    Args:
        grid: The number of rows and columns of cells.
        frames: The number of independent frames, of which every second contains an obstacle.
        world: The seed of the frames.

    Returns:
        The stored task.

    Raises:
        AlenvError: If an argument is out of range.
    """
    grid, extractor = validate_grid(grid), Extractor.from_name("rich")
    validate_integer("frames", frames, 20, 20_000)
    seed = validate_integer("world", world, 0)
    fingerprint = hash_json(["search", VERSION, grid, frames, seed, extractor.cell_settings])

    def write_task(writer: store.TaskWriter) -> FixationManifest:
        encode_frame = partial(_encode_frame, seed=seed, extractor=extractor, grid=grid)
        encoded_frames = map_parallel(encode_frame, range(frames), "Simulating a search")
        return search.write_search_task(writer, encoded_frames, frames, grid, fingerprint)

    task_name = f"{GENERATED_PREFIX}search-{fingerprint}"
    store.ensure_task(task_name, write_task)
    return store.read_task(task_name)


def render_frame(seed: int, index: int, image_size: tuple[int, int]) -> SensorFrame:
    """Render one frame.

    Args:
        seed: The seed of the task.
        index: The index of the frame. A frame with an odd index contains an obstacle.
        image_size: The width and height, in pixels.

    Returns:
        The output of all sensors.
    """
    rng = np.random.default_rng([seed, index, *b"search"])
    world = World.from_terrain(_TERRAIN, rng)
    uniform = world.sample_uniform
    world.add_random_objects("tree", 25, (0, 90), (50, 150))
    for sprite_name in _DISTRACTORS:
        world.add_random_objects(sprite_name, 3, (1, 6), (4, 16))
    if index % 2:
        distance = uniform(3.5, 10)
        sprite_name = SMALL_OBSTACLES[index // 2 % len(SMALL_OBSTACLES)]
        world.add_object(sprite_name, world.sample_signed(0, 0.45 * distance), distance)
    camera = Camera(0, 0, 0, uniform(0.05, 0.25), image_size, uniform(1.6, 2.2))
    lighting = Lighting(uniform(0.85, 1.15), uniform(-0.04, 0.06), uniform(0, 0.7))
    return render_sensors(world, camera, lighting, rng)


def _encode_frame(
    index: int, seed: int, extractor: Extractor, grid: tuple[int, int]
) -> search.SearchFrame:
    frame = render_frame(seed, index, (_CELL_SIZE * grid[1], _CELL_SIZE * grid[0]))
    features = extractor.extract_scene_cells(frame.color, grid)
    cell_labels = search.compute_cell_labels(frame.obstacle_mask, grid)
    return search.build_search_frame(frame.color, features, cell_labels, grid)
