"""Simulated drives for image query, modeled on Table I of the obstacle paper."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np

from alenv.annotations.patch_labels import compute_patch_labels
from alenv.datasets.drives import DEFAULT_POOL_SAMPLING, write_frame_features, write_patch_labels
from alenv.datasets.encoding import EncodedFrame
from alenv.errors import AlenvError, validate_choice, validate_integer
from alenv.features.cache import Views
from alenv.features.patch_features import (
    PaperFeatures,
    compute_channel_features,
    compute_laser_features,
)
from alenv.labels import is_positive
from alenv.media.images import encode_thumbnail, get_patch_grid, split_into_tiles
from alenv.simulator import VERSION
from alenv.simulator.rendering import SensorFrame, render_sensors
from alenv.simulator.sprites import SMALL_OBSTACLES
from alenv.simulator.terrain import Camera
from alenv.simulator.world import Lighting, Terrain, World
from alenv.tasks import store
from alenv.tasks.manifest import QueryManifest
from alenv.tasks.registry import GENERATED_PREFIX, read_prepared_task
from alenv.utils.files import hash_json
from alenv.utils.parallel import map_parallel

FRAME_SIZE = (320, 240)  # width and height in pixels
MAX_FRAME_COUNT = 100_000
_OBSTACLE_VISIBILITY_LENGTH = 7.0  # meters of driving during which a small obstacle fills a patch
_FARM_OBSTACLE_SPACING = 80  # meters between the small obstacles of a farm, at rarity 1
_ROAD_SEGMENT_LENGTH = 40.0  # meters of a farm road with one type of roadside object

# For each name, the terrain and the distance between frames in meters.
DRIVE_TERRAINS = {
    "course": (Terrain(grass_height=0.24, trail_half_width=0.7), 0.85),
    "meadow": (
        Terrain(
            grass_height=0.42,
            trail_half_width=0,
            bare_soil_threshold=1.2,
            bend_scale=1.6,
            dry_grass_color=(0.6, 0.56, 0.3),
        ),
        0.55,
    ),
    "farm": (Terrain(grass_height=0.3, trail_half_width=1.4), 0.8),
}


@dataclass(frozen=True)
class SimulatedDrive:
    """A deterministic sequence of frames along a trail.

    Attributes:
        terrain_name: A key of `DRIVE_TERRAINS`.
        frame_count: The number of frames.
        rarity: The approximate fraction of frames that contain an obstacle.
        seed: The world's seed and the index of the drive.
    """

    terrain_name: str
    frame_count: int
    rarity: float
    seed: tuple[int, int]

    def render_frame(self, frame_index: int) -> SensorFrame:
        """Render the frame `frame_index`, which is independent of the rendering order."""
        world, rng = _build_world(self), np.random.default_rng([*self.seed, frame_index])
        _, frame_spacing = DRIVE_TERRAINS[self.terrain_name]
        z, phase = frame_index * frame_spacing, world.terrain.origin[0]
        x, lookahead_x = world.terrain.get_trail_x(np.array([z, z + 6], np.float32)).tolist()
        heading = np.arctan2(lookahead_x - x, 6) + 0.05 * np.sin(z / 7 + phase)
        camera = Camera(x, z, float(heading), 0.24 + 0.02 * rng.random(), FRAME_SIZE)
        drift = np.sin(z / np.array([23.0, 57.0, 83.0]) + phase * np.arange(1, 4)).round(4).tolist()
        lighting = Lighting(1 + 0.15 * drift[0], 0.05 * drift[1], 0.4 + 0.3 * drift[2])
        return render_sensors(world, camera, lighting, rng)


def generate_task(
    terrain: str = "course",
    frames: int = 436,
    test_frames: int = 558,
    rarity: float = 0.1,
    world: int = 0,
    views: Sequence[str] | None = None,
    find: str | Sequence[str] | None = None,
) -> store.StoredTask:
    """Generate a query task from two drives, or load it from the task store if it exists.

    Args:
        terrain: A key of `DRIVE_TERRAINS`.
        frames: The number of frames in the pool's drive.
        test_frames: The number of frames in the test drive.
        rarity: The approximate fraction of frames that contain an obstacle.
        world: The seed of both drives.
        views: The views to include, from "colour", "texture", "laser" and "infrared". None includes
            all of them.
        find: A text description of the obstacle class, as for a prepared task.

    Returns:
        The stored task.

    Raises:
        AlenvError: If an argument is out of range, or the test drive contains no obstacle.
    """
    validate_choice("terrain", terrain, DRIVE_TERRAINS)
    if not (isinstance(rarity, Real) and 0 < rarity <= 1):
        raise AlenvError(f"rarity must be a fraction above 0 and at most 1, not {rarity!r}.")
    pool_frame_count = validate_integer("frames", frames, 20, MAX_FRAME_COUNT)
    seed = validate_integer("world", world, 0)
    test_frame_count = validate_integer("test_frames", test_frames, 20, MAX_FRAME_COUNT)
    pool_drive = SimulatedDrive(terrain, pool_frame_count, rarity, (seed, 0))
    test_drive = SimulatedDrive(terrain, test_frame_count, rarity, (seed, 1))
    fingerprint = hash_json(["drive", VERSION, terrain, frames, test_frames, float(rarity), world])
    name = f"{GENERATED_PREFIX}{terrain}-{fingerprint}"
    store.ensure_task(name, lambda writer: _write_task(writer, pool_drive, test_drive, fingerprint))
    return read_prepared_task(name, views, find)


def _write_task(
    writer: store.TaskWriter,
    pool_drive: SimulatedDrive,
    test_drive: SimulatedDrive,
    fingerprint: str,
) -> QueryManifest:
    pool_count, test_count = pool_drive.frame_count, test_drive.frame_count
    frame_keys = [
        (drive, index) for drive in (pool_drive, test_drive) for index in range(drive.frame_count)
    ]
    labels = []

    def iter_frames() -> Iterator[EncodedFrame]:
        description = f"Simulating the {pool_drive.terrain_name}"
        for encoded_frame, patch_labels in map_parallel(_encode_frame, frame_keys, description):
            labels.append(patch_labels)
            yield encoded_frame

    views = write_frame_features(writer, iter_frames(), pool_count, test_count)
    pool_labels, test_labels = np.split(np.array(labels), [pool_count])
    if not is_positive(test_labels).any():
        raise AlenvError(
            f"The test drive has no obstacle patch with test_frames={test_count} and "
            f"rarity={test_drive.rarity}. Increase one of them."
        )
    return QueryManifest(
        grid=get_patch_grid(FRAME_SIZE),
        arrays=write_patch_labels(writer, "obstacles", pool_labels, test_labels),
        fingerprint=fingerprint,
        views=views,
        learner=("logistic", {}),
        draw=DEFAULT_POOL_SAMPLING,
    )


def _encode_frame(frame_key: tuple[SimulatedDrive, int]) -> tuple[EncodedFrame, np.ndarray]:
    """Render one frame, and return its views and thumbnail, and its patch labels."""
    drive, frame_index = frame_key
    frame = drive.render_frame(frame_index)
    features = PaperFeatures().extract_patch_features(frame.color[None])
    features = features.reshape(-1, features.shape[-1])
    views = {name: features[:, columns] for name, columns in PaperFeatures.views.items()}
    return encode_sensor_frame(frame, views), compute_patch_labels(frame.obstacle_mask)


def encode_sensor_frame(frame: SensorFrame, camera_views: Views) -> EncodedFrame:
    """Return `camera_views` with the laser and infrared views of `frame`, and its thumbnail."""
    views = dict(camera_views)
    views["laser"] = compute_laser_features(
        split_into_tiles(frame.laser_range), split_into_tiles(frame.laser_height)
    )
    views["infrared"] = compute_channel_features(split_into_tiles(frame.infrared))
    views = {name: view.astype(np.float32) for name, view in views.items()}
    return views, encode_thumbnail(frame.color)


@lru_cache(maxsize=2)
def _build_world(drive: SimulatedDrive) -> World:
    terrain, frame_spacing = DRIVE_TERRAINS[drive.terrain_name]
    world = World.from_terrain(terrain, np.random.default_rng(drive.seed))
    drive_length, trail_edge = drive.frame_count * frame_spacing, terrain.trail_half_width
    world_length = drive_length + 250
    z_range = (0, world_length)
    for sprite_name in ("tree", "pine"):
        world.add_random_objects(sprite_name, round(world_length / 5), (45, 110), z_range)
    world.add_random_objects("weeds", round(world_length / 2), (trail_edge + 0.8, 12), z_range)
    # The number and size of broadleaf plants increase with the height of the grass.
    plant_count = round(world_length * terrain.grass_height / 1.5)
    plant_scale = 0.6 + 1.6 * terrain.grass_height
    for sprite_name in ("dock", "dead dock", "sage"):
        world.add_random_objects(
            sprite_name, plant_count, (trail_edge + 0.8, 6), z_range, plant_scale
        )
    is_farm = drive.terrain_name == "farm"
    if is_farm:
        _add_roadside_objects(world, drive_length, drive.rarity)
    spacing = _FARM_OBSTACLE_SPACING if is_farm else _OBSTACLE_VISIBILITY_LENGTH
    obstacle_count = max(1, round(drive.rarity * drive_length / spacing))
    for index in range(obstacle_count):
        z = 4 + (index + world.sample_uniform(0.15, 0.85)) * (drive_length - 4) / obstacle_count
        lateral_offset = world.sample_signed(trail_edge + 0.6, trail_edge + 1.3)
        world.add_object(SMALL_OBSTACLES[index % len(SMALL_OBSTACLES)], lateral_offset, z)
    return world


def _add_roadside_objects(world: World, road_length: float, fraction: float) -> None:
    """Add trees, fences or a building to an evenly spaced `fraction` of the road's segments."""
    for index, start_z in enumerate(np.arange(0, road_length, _ROAD_SEGMENT_LENGTH)):
        if int((index + 1) * fraction + 0.5) == int(index * fraction + 0.5):
            continue
        z_range = (start_z + 20, start_z + _ROAD_SEGMENT_LENGTH + 5)
        type_sample = world.rng.random()
        if type_sample < 0.3:
            world.add_fence(world.sample_signed(2.6, 4), *z_range)
        elif type_sample < 0.5:
            world.add_building("barn", world.sample_signed(4, 6), z_range[0] + 5)
            world.add_random_objects("bush", 3, (3, 7), z_range)
        else:
            for sprite_name in ("tree", "pine", "bush"):
                world.add_random_objects(sprite_name, 3, (3.5, 10), z_range)
