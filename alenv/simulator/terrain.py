"""The camera model, and rendering of the ground and the sky.

The ground is a height field, rendered by ray marching each image column: a pixel shows the nearest
sample that projects at or above its row. Grass adds a random height to each sample, so that blades
occlude what is behind them.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from alenv.simulator.noise import apply_ramp, sample_field
from alenv.simulator.sprites import SPRITES
from alenv.simulator.world import Color, Lighting, Terrain

SKY_DEPTH = np.float32(1e4)  # meters
SURFACES = ("soil", "road", "water", "grass", "sky", *SPRITES)  # what a pixel can show
_MIN_DEPTH, _MAX_DEPTH = 1.5, 900.0  # meters


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with a horizontal optical axis.

    Attributes:
        x: The position across the trail, in meters.
        z: The position along the trail, in meters.
        heading: The angle to the right of +z, in radians.
        horizon_fraction: The row of the horizon, as a fraction of the image height.
        image_size: The width and height, in pixels.
        height: The height above level ground, in meters.
    """

    x: float
    z: float
    heading: float
    horizon_fraction: float
    image_size: tuple[int, int]
    height: float = 1.4

    @property
    def focal_length(self) -> float:
        """The focal length, in pixels."""
        return 0.9 * self.image_size[0]

    @property
    def column_slopes(self) -> np.ndarray:
        """The rightward displacement per unit depth of each column's rays, of shape [width]."""
        width = self.image_size[0]
        return (np.arange(width, dtype=np.float32) + 0.5 - width / 2) / self.focal_length

    @property
    def row_slopes(self) -> np.ndarray:
        """The upward displacement per unit depth of each row's rays, of shape [height, 1]."""
        rows = np.arange(self.image_size[1], dtype=np.float32)[:, None] + 0.5
        return (self.horizon_fraction * self.image_size[1] - rows) / self.focal_length

    def project_to_ground(self, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the world x and z at `depth` (broadcast to [..., width]) in each image column."""
        sin, cos = float(np.sin(self.heading)), float(np.cos(self.heading))
        slopes = self.column_slopes
        return self.x + depth * (sin + cos * slopes), self.z + depth * (cos - sin * slopes)


@dataclass
class GeometryBuffer:
    """The surface properties at each pixel, before lighting and sensor noise.

    Attributes:
        color: RGB from 0 to 1, of shape [3, height, width].
        depth: Meters along the optical axis, of shape [height, width]. `SKY_DEPTH` for the sky.
        infrared: The infrared intensity relative to grass, of shape [height, width].
        obstacle_mask: Booleans of shape [height, width].
        surface_ids: Indices into `SURFACES`, of shape [height, width].
    """

    color: np.ndarray
    depth: np.ndarray
    infrared: np.ndarray
    obstacle_mask: np.ndarray
    surface_ids: np.ndarray


def to_color_array(color: Color) -> np.ndarray:
    """Convert `color` to shape [3, 1, 1], which broadcasts over channel-first images."""
    return np.array(color, np.float32)[:, None, None]


def interpolate_linear(
    start: np.ndarray, end: np.ndarray | np.float32, weight: np.ndarray
) -> np.ndarray:
    """Interpolate from `start` at `weight` 0 to `end` at `weight` 1."""
    return start + (end - start) * weight


def render_ground(terrain: Terrain, camera: Camera) -> GeometryBuffer:
    """Render `terrain` without objects or sky into a new buffer of `camera.image_size`."""
    image_width, image_height = camera.image_size

    # Sample the height field. These arrays have shape [depth samples, width].
    sample_depths = _compute_sample_depths(round(camera.focal_length))
    x, z = camera.project_to_ground(sample_depths[:, None])
    lateral_offset = x - terrain.get_trail_x(z)
    elevation = np.zeros_like(x)
    is_far = sample_depths > 35  # the terrain is flat nearer than this
    elevation[is_far] = terrain.compute_elevation(x[is_far], z[is_far], lateral_offset[is_far])
    x, z = x + terrain.origin[0], z + terrain.origin[1]
    soil_noise = sample_field("cloudy", x, z, 0.11)
    grass_density = _compute_grass_density(terrain, soil_noise, lateral_offset)
    blade_noise = sample_field("white", x, z, 0.016) * 0.2887 + 0.5  # uniform from 0 to 1
    grass_height = terrain.grass_height * grass_density * np.clip(1 - 0.4 * soil_noise, 0.3, 2)
    surface_height = elevation + grass_height * blade_noise * blade_noise * blade_noise
    pixels_per_meter = camera.focal_length / sample_depths[:, None]
    horizon_row = camera.horizon_fraction * image_height
    projected_rows = horizon_row + (camera.height - surface_height) * pixels_per_meter

    # Gather the visible sample of each pixel. From here, the arrays have shape [height, width].
    hit_indices = _find_first_hits(projected_rows, image_height)
    depth = np.append(sample_depths, SKY_DEPTH).take(hit_indices)
    flat_indices = np.minimum(hit_indices, len(sample_depths) - 1) * image_width
    flat_indices += np.arange(image_width)
    x, z, lateral_offset, elevation, grass_density, blade_noise, grass_height = (
        values.take(flat_indices)
        for values in (x, z, lateral_offset, elevation, grass_density, blade_noise, grass_height)
    )

    color, infrared = _render_base_surface(terrain, x, z, lateral_offset)
    height_above_ground = camera.height + camera.row_slopes * depth - elevation
    blade_fraction = np.clip(height_above_ground / (grass_height + 0.02), 0, 1)  # 1 at the tip
    color_noise = sample_field("white", z, x, 0.016)
    dryness = apply_ramp(sample_field("cloudy", z, x, 0.2) + 0.5 * color_noise, -1, 2)
    grass_color = interpolate_linear(
        to_color_array(terrain.green_grass_color), to_color_array(terrain.dry_grass_color), dryness
    )
    shading = 0.62 + 0.45 * blade_fraction + 0.15 * blade_noise + 0.09 * color_noise
    grass_color *= interpolate_linear(shading, np.float32(0.95), apply_ramp(depth, 5, 70) * 0.8)
    is_grass = grass_density > 1 - blade_noise
    color = np.where(is_grass, grass_color, color)
    if terrain.hill_height > 40:  # mountains: rock, and snow at the top
        rock_noise = sample_field("rough", x, z, 1.5)
        is_snow = elevation + 14 * rock_noise > 1.45 * terrain.hill_height
        rock_color = (np.where(is_snow, 0.9, 0.4) + 0.07 * rock_noise).astype(np.float32)
        rock_weight = apply_ramp(elevation + 8 * rock_noise, 15, 50)
        color = interpolate_linear(color, rock_color, rock_weight)
    infrared = infrared * ~is_grass + 0.02 * blade_fraction
    surface_ids = _compute_surface_ids(terrain, depth, lateral_offset, grass_density)
    return GeometryBuffer(color, depth, infrared, np.zeros(depth.shape, bool), surface_ids)


def render_sky(terrain: Terrain, camera: Camera, lighting: Lighting, row_count: int) -> np.ndarray:
    """Render the unoccluded sky in the top `row_count` rows, as RGB of shape [3, rows, width]."""
    slopes = np.maximum(camera.row_slopes[:row_count], 0)
    x, z = camera.project_to_ground(300 / (slopes + 0.12))
    cloud_noise = sample_field("smooth", x + 9 * terrain.origin[0], z + 9 * terrain.origin[1], 5.0)
    horizon_color, zenith_color = map(to_color_array, ((0.76, 0.83, 0.9), (0.33, 0.52, 0.85)))
    clear_color = interpolate_linear(horizon_color, zenith_color, apply_ramp(slopes, 0, 0.45))
    cloud_density = apply_ramp(cloud_noise + 4 * lighting.cloud_cover, 1.7, 3.2)
    cloud_opacity = cloud_density * apply_ramp(slopes, 0, 0.08)
    cloud_color = 0.93 - 0.06 * apply_ramp(cloud_noise, 0.5, 2.5) - 0.12 * lighting.cloud_cover
    return interpolate_linear(clear_color, cloud_color, cloud_opacity)


def _compute_grass_density(
    terrain: Terrain, soil_noise: np.ndarray, lateral_offset: np.ndarray
) -> np.ndarray:
    """Return the density from 0 to 1, which is 0 on bare soil, the shore and the trail."""
    threshold, half_width = terrain.bare_soil_threshold, terrain.trail_half_width
    density = apply_ramp(soil_noise, threshold + 0.2, threshold - 0.3)
    if terrain.shore_offset < np.inf:
        density *= apply_ramp(lateral_offset, terrain.shore_offset - 4, terrain.shore_offset - 7)
    if half_width:
        trail_distance = abs(lateral_offset) + (0 if terrain.is_paved else 0.15 * soil_noise)
        density *= apply_ramp(trail_distance, half_width - 0.2, half_width + 0.4)
    return density


def _compute_surface_ids(
    terrain: Terrain, depth: np.ndarray, lateral_offset: np.ndarray, grass_density: np.ndarray
) -> np.ndarray:
    """Return the index into `SURFACES` of each pixel. Grass is an area, not single blades."""
    surface_ids = np.full(depth.shape, SURFACES.index("soil"), np.int8)
    if terrain.is_paved:
        surface_ids[abs(lateral_offset) < terrain.trail_half_width] = SURFACES.index("road")
    surface_ids[lateral_offset > terrain.shore_offset] = SURFACES.index("water")
    surface_ids[grass_density > 0.5] = SURFACES.index("grass")
    surface_ids[depth == SKY_DEPTH] = SURFACES.index("sky")
    return surface_ids


def _render_base_surface(
    terrain: Terrain, x: np.ndarray, z: np.ndarray, lateral_offset: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the color and infrared intensity of the soil, road or water under the grass."""
    soil_noise = sample_field("rough", x, z, 0.02)
    color = to_color_array(terrain.soil_color) * (1 + terrain.soil_roughness * soil_noise)
    infrared = 0.14 + 0.04 * soil_noise
    trail_distance = abs(lateral_offset)
    if terrain.is_paved:
        is_edge_line = abs(trail_distance - terrain.trail_half_width + 0.5) < 0.09
        is_center_line = (trail_distance < 0.09) & (z % 8 < 4)
        asphalt_color = 0.3 + 0.012 * soil_noise
        road_color = np.where(is_edge_line | is_center_line, np.float32(0.85), asphalt_color)
        color = np.where(trail_distance < terrain.trail_half_width, road_color, color)
    elif terrain.trail_half_width:
        color *= 1 - 0.18 * apply_ramp(abs(trail_distance - 0.6), 0.25, 0.1)  # wheel tracks
    if terrain.shore_offset < np.inf:
        wave_noise = sample_field("cloudy", x * 5, z, 0.25)
        foam = apply_ramp(wave_noise - 0.12 * (lateral_offset - terrain.shore_offset), 0.2, 1.2)
        water_color = to_color_array((0.16, 0.36, 0.48)) * (1 + 0.12 * wave_noise)
        water_color = interpolate_linear(water_color, np.float32(0.92), foam)
        color = np.where(lateral_offset > terrain.shore_offset, water_color, color)
    return color, infrared


def _find_first_hits(projected_rows: np.ndarray, image_height: int) -> np.ndarray:
    """Find the nearest depth sample that covers each pixel.

    Args:
        projected_rows: The image row of the top of each sample, of shape [samples, width].
        image_height: The number of image rows.

    Returns:
        Sample indices of shape [image_height, width]. The sample count means no hit.
    """
    sample_count, width = projected_rows.shape
    rounded_rows = np.clip(projected_rows + 0.5, 0, image_height).astype(np.int32)
    top_rows = np.minimum.accumulate(rounded_rows, axis=0)
    counts = np.bincount(
        (top_rows * width + np.arange(width)).ravel(), minlength=(image_height + 1) * width
    )
    return sample_count - counts.reshape(image_height + 1, width)[:-1].cumsum(axis=0)


@cache
def _compute_sample_depths(focal_length: int) -> np.ndarray:
    """Return depths with about one sample per image row nearby, and steps of 2% far away."""
    depths = [_MIN_DEPTH]
    while depths[-1] < _MAX_DEPTH:
        depths.append(depths[-1] * (1 + min(depths[-1] / (1.1 * focal_length), 0.02)))
    return np.array(depths, np.float32)
