"""Simulated scenes for fixation: eight classes of outdoor environment, with random camera poses."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from alenv.datasets.scenes import write_scene_task
from alenv.errors import validate_integer
from alenv.features.extractors import Extractor
from alenv.media.images import encode_thumbnail
from alenv.simulator import VERSION
from alenv.simulator.rendering import render_sensors
from alenv.simulator.terrain import Camera
from alenv.simulator.world import Lighting, Terrain, World
from alenv.tasks import store
from alenv.tasks.manifest import FixationManifest
from alenv.tasks.registry import GENERATED_PREFIX, validate_grid
from alenv.utils.files import hash_json
from alenv.utils.parallel import map_parallel

SCENE_SIZE = 160  # pixels on a side
_SAND_COLOR = (0.8, 0.69, 0.5)

# The keys are the class names. They also seed the scenes.
SCENE_TERRAINS = {
    "coast": Terrain(
        trail_half_width=0,
        soil_color=_SAND_COLOR,
        soil_roughness=0.03,
        bare_soil_threshold=0.5,
        shore_offset=2,
        bend_scale=0.2,
        hill_height=6,
    ),
    "desert": Terrain(
        trail_half_width=0,
        soil_color=_SAND_COLOR,
        bare_soil_threshold=-1.8,
        green_grass_color=(0.5, 0.48, 0.28),
        hill_height=16,
    ),
    "farm": Terrain(grass_height=0.15, trail_half_width=1.3, bend_scale=0.4),
    "forest": Terrain(
        grass_height=0.2,
        trail_half_width=0.6,
        bare_soil_threshold=0.3,
        soil_color=(0.33, 0.25, 0.16),
        green_grass_color=(0.17, 0.3, 0.1),
    ),
    "highway": Terrain(grass_height=0.1, trail_half_width=5, is_paved=True, bend_scale=0.15),
    "meadow": Terrain(grass_height=0.5, trail_half_width=0, bare_soil_threshold=3),
    "mountain": Terrain(
        grass_height=0.08,
        trail_half_width=0,
        bare_soil_threshold=0.3,
        soil_color=(0.46, 0.43, 0.39),
        hill_height=90,
    ),
    "street": Terrain(
        trail_half_width=4,
        is_paved=True,
        bare_soil_threshold=-9,
        soil_color=(0.56, 0.55, 0.53),
        soil_roughness=0.03,
        bend_scale=0,
    ),
}
# For each class: the sprite name, maximum count, lateral offset range and z range of its objects.
_SCENE_OBJECTS: dict[str, list[tuple[str, int, tuple[float, float], tuple[float, float]]]] = {
    "coast": [("rock", 14, (1, 25), (4, 40))],
    "desert": [("cactus", 30, (1, 40), (6, 70)), ("rock", 30, (0, 25), (4, 50))],
    "farm": [("tree", 20, (6, 60), (20, 110))],
    "forest": [
        ("pine", 50, (2, 25), (5, 45)),
        ("tree", 30, (2.5, 25), (5, 45)),
        ("bush", 14, (2, 12), (4, 25)),
    ],
    "highway": [("tree", 40, (12, 60), (15, 150))],
    "meadow": [("weeds", 30, (0, 10), (3, 22)), ("tree", 25, (0, 90), (40, 150))],
    "mountain": [("pine", 40, (15, 80), (0, 80)), ("rock", 30, (3, 25), (0, 25))],
    "street": [("tree", 3, (5, 6), (10, 50))],
}


def generate_task(
    grid: Sequence[int] = (4, 4), per_class: int = 100, world: int = 0
) -> store.StoredTask:
    """Generate a fixation task with `hog` features, or load it from the task store if it exists.

    Args:
        grid: The number of rows and columns of cells.
        per_class: The number of scenes of each class.
        world: The seed of the scenes.

    Returns:
        The stored task.

    Raises:
        AlenvError: If an argument is out of range.
    """
    grid, extractor = validate_grid(grid), Extractor.from_name("hog")
    validate_integer("per_class", per_class, 2, 10_000)
    seed = validate_integer("world", world, 0)
    fingerprint = hash_json(["scenes", VERSION, grid, per_class, seed, extractor.cell_settings])
    scene_keys = [(name, seed, index) for name in SCENE_TERRAINS for index in range(per_class)]
    labels = [class_name for class_name, _, _ in scene_keys]

    def write_task(writer: store.TaskWriter) -> FixationManifest:
        encode_scene = partial(_encode_scene, extractor=extractor, grid=grid)
        encoded_scenes = map_parallel(encode_scene, scene_keys, "Simulating scenes")
        return write_scene_task(writer, encoded_scenes, labels, grid, fingerprint)

    task_name = f"{GENERATED_PREFIX}scenes-{fingerprint}"
    store.ensure_task(task_name, write_task)
    return store.read_task(task_name)


def render_scene(class_name: str, seed: int, index: int) -> np.ndarray:
    """Render one scene.

    Args:
        class_name: A key of `SCENE_TERRAINS`.
        seed: The seed of the task.
        index: The index of the scene within its class.

    Returns:
        An RGB image of shape [SCENE_SIZE, SCENE_SIZE, 3], uint8.
    """
    rng = np.random.default_rng([seed, index, *class_name.encode()])
    world = World.from_terrain(SCENE_TERRAINS[class_name], rng)
    add_scene_objects(world, class_name)
    uniform = world.sample_uniform
    x = float(world.terrain.get_trail_x(np.array(0, np.float32))) + uniform(-1, 1)
    # Coast and mountain scenes face the water or the slopes. Every class consumes these samples.
    base_heading = {"coast": 0.8, "mountain": world.sample_signed(0.7, 1.2)}.get(class_name, 0)
    heading = base_heading + uniform(-0.8, 0.8)
    camera = Camera(x, 0, heading, uniform(0.25, 0.75), (SCENE_SIZE, SCENE_SIZE), uniform(1.4, 2.2))
    lighting = Lighting(
        uniform(0.8, 1.15), uniform(-0.04, 0.08), uniform(0, 0.9), uniform(400, 1500)
    )
    return render_sensors(world, camera, lighting, rng).color


def _encode_scene(
    scene_key: tuple[str, int, int], extractor: Extractor, grid: tuple[int, int]
) -> tuple[np.ndarray, bytes]:
    """Render one scene, and return its cell features and thumbnail."""
    image = render_scene(*scene_key)
    return extractor.extract_scene_cells(image, grid), encode_thumbnail(image)


def add_scene_objects(world: World, class_name: str) -> None:
    """Add the random objects of `class_name`, a key of `SCENE_TERRAINS`, ahead of z = 0."""
    uniform = world.sample_uniform
    if class_name == "farm":
        world.add_building("barn", world.sample_signed(3, 12), uniform(14, 40))
        world.add_fence(world.sample_signed(2.2, 4), 0, 45)
    elif class_name == "street":
        for z in range(-4, 90, 13):
            for side in (-1, 1):
                world.add_building("facade", side * uniform(6.5, 9), z, uniform(0.6, 1.5))
    for sprite_name, max_count, offset_range, z_range in _SCENE_OBJECTS[class_name]:
        count = round(max_count * uniform(0.3, 1))
        world.add_random_objects(sprite_name, count, offset_range, z_range)
