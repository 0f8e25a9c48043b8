"""The contents of a simulated world: terrain, lighting and objects.

Lengths are in meters. The z axis runs along the trail, and the x axis across it. A *lateral offset*
is a signed distance to the right of the trail's center line.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from alenv.simulator.noise import apply_ramp, sample_field
from alenv.simulator.sprites import SPRITES, VARIANT_COUNT

Color = tuple[float, float, float]  # RGB, from 0 to 1
_TRAIL_RESOLUTION = 0.05  # meters between samples of the center line
_TRAIL_SAMPLE_COUNT = 2**14  # in one period of the center line


@dataclass(frozen=True)
class Terrain:
    """The parameters of the ground.

    Attributes:
        origin: The x and z offset of this world into the noise fields.
        grass_height: The typical height of the grass.
        green_grass_color: One end of the range of grass colors.
        dry_grass_color: The other end of that range.
        soil_color: The mean color of bare soil.
        bare_soil_threshold: The soil is bare where a standardized noise field exceeds this value.
        soil_roughness: The relative standard deviation of the soil's brightness.
        trail_half_width: Half the width of the trail, or 0 for no trail.
        is_paved: Whether the trail is a road with lane markings.
        bend_scale: A factor on the lateral amplitude of the trail's bends.
        hill_height: The height scale of the hills far from the trail.
        shore_offset: The lateral offset beyond which there is water.
    """

    origin: tuple[float, float] = (0, 0)
    grass_height: float = 0.2
    green_grass_color: Color = (0.27, 0.42, 0.13)
    dry_grass_color: Color = (0.55, 0.53, 0.26)
    soil_color: Color = (0.52, 0.44, 0.33)
    bare_soil_threshold: float = 1.3
    soil_roughness: float = 0.09
    trail_half_width: float = 1.1
    is_paved: bool = False
    bend_scale: float = 1.0
    hill_height: float = 12.0
    shore_offset: float = np.inf

    def get_trail_x(self, z: np.ndarray) -> np.ndarray:
        """Return the x coordinate of the trail's center line at each `z`."""
        indices = (z * np.float32(1 / _TRAIL_RESOLUTION)).astype(np.int32)
        return self._center_line.take(indices & _TRAIL_SAMPLE_COUNT - 1)

    def compute_elevation(
        self, x: np.ndarray, z: np.ndarray, lateral_offset: np.ndarray
    ) -> np.ndarray:
        """Return the height of the ground at the points `x`, `z` with the same `lateral_offset`."""
        relief = sample_field("smooth", x + self.origin[0], z + self.origin[1], 2.0)
        trail_distance = abs(lateral_offset) + apply_ramp(abs(relief), 0, 2) * 30
        hill_weight = apply_ramp(trail_distance, 70, 400) * (lateral_offset < self.shore_offset)
        return hill_weight * self.hill_height * np.maximum(2.2 - abs(relief), 0.2)

    @cached_property
    def _center_line(self) -> np.ndarray:
        phase = np.arange(_TRAIL_SAMPLE_COUNT) * (2 * np.pi / _TRAIL_SAMPLE_COUNT)
        bends = 7 * np.sin(5 * phase + self.origin[0]) + 2 * np.sin(13 * phase + self.origin[1])
        return (self.bend_scale * bends).astype(np.float32)


@dataclass(frozen=True)
class Lighting:
    """The illumination and atmosphere of one frame.

    Attributes:
        brightness: A factor on all color channels.
        red_shift: The relative gain of red and loss of blue, as under a low sun.
        cloud_cover: From 0 to 1.
        haze_distance: The distance at which half of the contrast is lost.
    """

    brightness: float = 1.0
    red_shift: float = 0.0
    cloud_cover: float = 0.4
    haze_distance: float = 500.0


@dataclass
class World:
    """A terrain with objects, which are vertical textured quads.

    A wall is a quad between two fixed points. Any other object is a billboard facing the camera.

    Attributes:
        terrain: The ground.
        rng: The source of all random placement.
        quad_textures: The sprite name and variant of each quad.
    """

    terrain: Terrain
    rng: np.random.Generator
    quad_textures: list[tuple[str, int]] = field(default_factory=list)
    _quad_rows: list[list[float]] = field(default_factory=list)

    @classmethod
    def from_terrain(cls, terrain: Terrain, rng: np.random.Generator) -> Self:
        """Create a world without objects on a copy of `terrain` that has a random `origin`."""
        return cls(replace(terrain, origin=tuple((2000 + 2000 * rng.random(2)).tolist())), rng)

    @cached_property
    def quads(self) -> np.ndarray:
        """The geometry of shape [7, quads]. It is cached, so all objects must be added first.

        The rows are x and z of the first end, x and z of the second end, the billboard width (0
        for a wall), the height, and the elevation of the ground.
        """
        quads = np.array(self._quad_rows).reshape(-1, 6).T
        x, z = quads[:2].astype(np.float32)
        elevation = self.terrain.compute_elevation(x, z, x - self.terrain.get_trail_x(z))
        return np.vstack([quads, elevation])

    def sample_uniform(self, low: float, high: float) -> float:
        """Sample a number uniformly from `low` to `high`."""
        return low + (high - low) * self.rng.random()

    def sample_signed(self, low: float, high: float) -> float:
        """Sample a number with a uniform magnitude from `low` to `high`, and a random sign."""
        return self.sample_uniform(low, high) * (1 if self.rng.random() < 0.5 else -1)

    def add_object(
        self, sprite_name: str, lateral_offset: float, z: float, scale: float = 1.0
    ) -> None:
        """Add a billboard with a random variant and size.

        Args:
            sprite_name: A key of `SPRITES`.
            lateral_offset: The position across the trail.
            z: The position along the trail.
            scale: A factor on the sprite's size.
        """
        scale *= self.sample_uniform(0.85, 1.2)
        position = self._compute_position(lateral_offset, z)
        width = SPRITES[sprite_name].width * scale
        self._add_quad(sprite_name, self._sample_variant(), position, position, width, scale)

    def add_random_objects(
        self,
        sprite_name: str,
        count: int,
        offset_range: tuple[float, float],
        z_range: tuple[float, float],
        scale: float = 1,
    ) -> None:
        """Add billboards at uniformly random positions on both sides of the trail.

        Args:
            sprite_name: A key of `SPRITES`.
            count: The number of sampled positions. Positions in the water are skipped.
            offset_range: The minimum and maximum distance from the trail's center line.
            z_range: The minimum and maximum position along the trail.
            scale: A factor on the sprite's size.
        """
        for _ in range(count):
            if (lateral_offset := self.sample_signed(*offset_range)) < self.terrain.shore_offset:
                self.add_object(sprite_name, lateral_offset, self.sample_uniform(*z_range), scale)

    def add_fence(self, lateral_offset: float, start_z: float, end_z: float) -> None:
        """Add 3 m fence panels parallel to the trail, from `start_z` to `end_z`."""
        for z in np.arange(start_z, end_z, 3.0):
            start = self._compute_position(lateral_offset, z)
            end = self._compute_position(lateral_offset, z + 3)
            self._add_quad("fence", 0, start, end, 0, 1)

    def add_building(
        self, sprite_name: str, lateral_offset: float, z: float, height_scale: float = 1.0
    ) -> None:
        """Add four walls on a square footprint.

        Args:
            sprite_name: A key of `SPRITES`, whose width is the side of the footprint.
            lateral_offset: The position of the wall nearest to the trail.
            z: The minimum z coordinate of the footprint.
            height_scale: A factor on the sprite's height.
        """
        side, variant = SPRITES[sprite_name].width, self._sample_variant()
        near_x, _ = self._compute_position(lateral_offset, z)
        far_x = near_x + np.copysign(side, lateral_offset)
        corners = [(near_x, z), (far_x, z), (far_x, z + side), (near_x, z + side)]
        for start, end in zip(corners, corners[1:] + corners[:1]):
            self._add_quad(sprite_name, variant, start, end, 0, height_scale)

    def _compute_position(self, lateral_offset: float, z: float) -> tuple[float, float]:
        return float(self.terrain.get_trail_x(np.array(z, np.float32))) + lateral_offset, z

    def _sample_variant(self) -> int:
        return int(self.sample_uniform(0, VARIANT_COUNT))

    def _add_quad(
        self,
        sprite_name: str,
        variant: int,
        start: tuple[float, float],
        end: tuple[float, float],
        billboard_width: float,
        height_scale: float,
    ) -> None:
        self.quad_textures.append((sprite_name, variant))
        height = SPRITES[sprite_name].height * height_scale
        self._quad_rows.append([*start, *end, billboard_width, height])
