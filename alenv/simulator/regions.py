"""A simulated region task: short drives through common and rare kinds of terrain."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from alenv.datasets.drives import write_frame_features
from alenv.datasets.encoding import EncodedFrame
from alenv.datasets.regions import RegionLabels, write_region_labels
from alenv.errors import validate_integer
from alenv.features.cell_features import Rich
from alenv.labels import LabelSchema
from alenv.media.images import split_into_tiles
from alenv.simulator import VERSION
from alenv.simulator.drives import MAX_FRAME_COUNT, encode_sensor_frame
from alenv.simulator.rendering import SensorFrame, render_sensors
from alenv.simulator.scenes import SCENE_TERRAINS, add_scene_objects
from alenv.simulator.sprites import SMALL_OBSTACLES
from alenv.simulator.terrain import SURFACES, Camera
from alenv.simulator.world import Lighting, World
from alenv.tasks import store
from alenv.tasks.manifest import RegionManifest
from alenv.tasks.registry import GENERATED_PREFIX, read_prepared_task
from alenv.utils.files import hash_json
from alenv.utils.parallel import map_parallel

FRAME_SIZE = (256, 192)  # width and height in pixels
_FRAMES_PER_DRIVE = 3
_FRAME_SPACING = 1.5  # meters
_RICH_COLOR_COLUMNS = slice(48, 63)

# For each class, the entries of `SURFACES` that it comprises.
_CLASS_SURFACES = {
    "sky": ["sky"],
    "grass": ["grass", "weeds", "dock", "sage", "dead dock"],
    "soil": ["soil"],
    "tree": ["tree", "pine", "bush", "cactus"],
    "road": ["road"],
    "water": ["water"],
    "rock": ["rock"],
    "building": ["barn", "facade"],
    "fence": ["fence"],
    "obstacle": SMALL_OBSTACLES,
}
SCHEMA = LabelSchema(tuple(_CLASS_SURFACES))
_CLASS_BY_SURFACE = {
    surface: index for index, names in enumerate(_CLASS_SURFACES.values()) for surface in names
}
_CLASS_LOOKUP = np.array([_CLASS_BY_SURFACE[surface] for surface in SURFACES], SCHEMA.dtype)

# The terrain of consecutive drives, in a cycle. Water, roads and buildings are in few of them.
_TERRAIN_CYCLE = (
    *("farm", "coast", "meadow", "highway", "forest", "desert", "meadow", "forest", "street"),
    *("meadow", "forest", "desert", "meadow", "forest", "farm", "meadow", "forest", "desert"),
    *("meadow", "forest"),
)
_OBSTACLE_PERIOD = 4  # one drive in this many passes small obstacles

FrameKey = tuple[int, int, int]  # the world's seed; 0 for the pool or 1 for the test set; an index


def generate_task(
    frames: int = 180, test_frames: int = 60, world: int = 0, views: Sequence[str] | None = None
) -> store.StoredTask:
    """Generate a region task with ten classes, or load it from the task store if it exists.

    Args:
        frames: The number of pool frames.
        test_frames: The number of test frames, which come from other drives.
        world: The seed of all the drives.
        views: The views to include, from "colour", "texture", "laser" and "infrared". None includes
            all of them.

    Returns:
        The stored task.

    Raises:
        AlenvError: If an argument is out of range.
    """
    pool_count = validate_integer("frames", frames, 6, MAX_FRAME_COUNT)
    test_count = validate_integer("test_frames", test_frames, 6, MAX_FRAME_COUNT)
    seed = validate_integer("world", world, 0)
    fingerprint = hash_json(["terrain", VERSION, pool_count, test_count, seed])
    frame_keys = [
        (seed, part, index)
        for part, frame_count in enumerate((pool_count, test_count))
        for index in range(frame_count)
    ]
    labels: list[RegionLabels] = []

    def iter_frames() -> Iterator[EncodedFrame]:
        for encoded, frame_labels in map_parallel(_encode_frame, frame_keys, "Simulating terrain"):
            labels.append(frame_labels)
            yield encoded

    def write_task(writer: store.TaskWriter) -> RegionManifest:
        view_columns = write_frame_features(writer, iter_frames(), pool_count, test_count)
        pool, test = labels[:pool_count], labels[pool_count:]
        return write_region_labels(writer, pool, test, SCHEMA, view_columns, fingerprint)

    name = f"{GENERATED_PREFIX}terrain-{fingerprint}"
    store.ensure_task(name, write_task)
    return read_prepared_task(name, views)


def render_frame(frame_key: FrameKey) -> SensorFrame:
    """Render one frame, which is independent of the rendering order."""
    seed, part, index = frame_key
    drive_index, step = divmod(index, _FRAMES_PER_DRIVE)
    world, heading, lighting = _build_drive(seed, part, drive_index)
    rng, z = np.random.default_rng([*frame_key, 1]), step * _FRAME_SPACING
    x = float(world.terrain.get_trail_x(np.array(z, np.float32)))
    camera = Camera(x, z, heading + 0.1 * rng.random(), 0.3 + 0.04 * rng.random(), FRAME_SIZE)
    return render_sensors(world, camera, lighting, rng)


@lru_cache(maxsize=1)
def _build_drive(seed: int, part: int, drive_index: int) -> tuple[World, float, Lighting]:
    """Return the world of one drive, the camera's heading in radians, and the lighting."""
    terrain_name = _TERRAIN_CYCLE[drive_index % len(_TERRAIN_CYCLE)]
    rng = np.random.default_rng([seed, part, drive_index, 0])
    world = World.from_terrain(SCENE_TERRAINS[terrain_name], rng)
    add_scene_objects(world, terrain_name)
    if drive_index % _OBSTACLE_PERIOD == 0:
        for sprite_name in SMALL_OBSTACLES:
            world.add_random_objects(sprite_name, 1, (0.5, 2.5), (5, 11))
    if terrain_name in ("coast", "desert"):
        world.add_random_objects("rock", 4, (1, 3.5), (5, 12))
    uniform = world.sample_uniform
    start_x, end_x = world.terrain.get_trail_x(np.array([0, 8], np.float32)).tolist()
    heading = float(np.arctan2(end_x - start_x, 8)) + uniform(-0.3, 0.2)
    heading += 0.6 if terrain_name == "coast" else 0  # toward the water
    return world, heading, Lighting(uniform(0.85, 1.15), uniform(-0.04, 0.06), uniform(0, 0.8))


def _encode_frame(frame_key: FrameKey) -> tuple[EncodedFrame, RegionLabels]:
    frame = render_frame(frame_key)
    labels = RegionLabels.from_pixels(_CLASS_LOOKUP[frame.surface_ids], SCHEMA)
    # With the paper's 29 features, a linear learner never predicts the rarest classes.
    features = Rich()(split_into_tiles(frame.color))
    views = {
        "colour": features[:, _RICH_COLOR_COLUMNS],
        "texture": np.delete(features, _RICH_COLOR_COLUMNS, axis=1),
    }
    return encode_sensor_frame(frame, views), labels
