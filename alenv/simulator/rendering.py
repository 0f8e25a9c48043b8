"""Simulation of a color camera, an infrared camera and a laser scanner."""

from dataclasses import dataclass

import numpy as np

from alenv.simulator.noise import apply_ramp, crop_field, sample_field
from alenv.simulator.sprites import SPRITES, render_texture
from alenv.simulator.terrain import (
    SKY_DEPTH,
    SURFACES,
    Camera,
    GeometryBuffer,
    interpolate_linear,
    render_ground,
    render_sky,
    to_color_array,
)
from alenv.simulator.world import Lighting, World

MAX_OBSTACLE_DEPTH = 25.0  # meters; more distant objects are labeled as background
_MAX_LASER_RANGE = 40.0  # meters
_LASER_STRIDE = 4  # pixels on a side of one beam; the laser has lower resolution than the cameras
_NEAR_CLIP_DEPTH = 0.5  # meters


@dataclass(frozen=True)
class SensorFrame:
    """The pixel-aligned output of all sensors, with the ground truth.

    Attributes:
        color: RGB of shape [height, width, 3], uint8.
        infrared: Intensities of shape [height, width].
        laser_range: Meters, of shape [height, width]. 0 where the laser has no return.
        laser_height: The height of each return above level ground in meters, of the same shape.
        obstacle_mask: Booleans of shape [height, width].
        surface_ids: Indices into `SURFACES`, of shape [height, width].
    """

    color: np.ndarray
    infrared: np.ndarray
    laser_range: np.ndarray
    laser_height: np.ndarray
    obstacle_mask: np.ndarray
    surface_ids: np.ndarray


def render_sensors(
    world: World, camera: Camera, lighting: Lighting, rng: np.random.Generator
) -> SensorFrame:
    """Render one frame.

    Args:
        world: The terrain and objects.
        camera: The pose and resolution, which all sensors share.
        lighting: The illumination.
        rng: The source of sensor noise.

    Returns:
        The output of all sensors at `camera.image_size`.
    """
    buffer = render_ground(world.terrain, camera)
    _draw_quads(buffer, world, camera)
    depth, shape, origin = buffer.depth, buffer.depth.shape, world.terrain.origin
    x, z = camera.project_to_ground(depth)
    shadow_noise = sample_field("smooth", x + origin[1], z + origin[0], 0.3)
    sunlight = 1 - 0.3 * apply_ramp(shadow_noise + 3 * lighting.cloud_cover, 1.6, 2.4)
    haze_color, haze = to_color_array((0.72, 0.79, 0.87)), depth / (depth + lighting.haze_distance)
    color = interpolate_linear(buffer.color * sunlight, haze_color, haze)
    is_sky = depth == SKY_DEPTH
    if sky_row_count := len(np.trim_zeros(is_sky.any(axis=1), "b")):
        sky_color = render_sky(world.terrain, camera, lighting, sky_row_count)
        np.copyto(color[:, :sky_row_count], sky_color, where=is_sky[:sky_row_count])
    channel_gains = to_color_array((1 + lighting.red_shift, 1, 1 - lighting.red_shift))
    color *= channel_gains * (255 * lighting.brightness)
    color += 2.5 * np.array([crop_field("white", shape, rng) for _ in range(3)])

    infrared = 0.3 + 0.15 * lighting.brightness + buffer.infrared * sunlight + 0.25 * (sunlight - 1)
    infrared = np.where(is_sky, 0.1, infrared) + 0.03 * crop_field("rough", shape, rng)

    return SensorFrame(
        np.clip(color, 0, 255).astype(np.uint8).transpose(1, 2, 0).copy(),
        infrared,
        *_simulate_laser(depth, camera, rng),
        buffer.obstacle_mask,
        buffer.surface_ids,
    )


def _simulate_laser(
    depth: np.ndarray, camera: Camera, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the noisy range and height of the returns, each with the shape of `depth`."""
    beam_depths = depth[::_LASER_STRIDE, ::_LASER_STRIDE]
    range_noise, dropout_noise = (crop_field("white", beam_depths.shape, rng) for _ in range(2))
    has_return = (beam_depths < _MAX_LASER_RANGE) & (dropout_noise < 1.55)  # 5% dropout
    ranges = beam_depths * (1 + 0.05 * range_noise) * has_return
    ranges = ranges.repeat(_LASER_STRIDE, axis=0).repeat(_LASER_STRIDE, axis=1)
    pitch_error = 0.02 * (rng.random() - 0.5)  # of the vehicle's pose estimate, in radians
    return ranges, (camera.height + (camera.row_slopes + pitch_error) * ranges) * (ranges > 0)


def _draw_quads(buffer: GeometryBuffer, world: World, camera: Camera) -> None:
    """Draw the visible objects of `world` into `buffer`."""
    start_x, start_z, end_x, end_z, billboard_widths, heights, elevations = world.quads
    sin, cos = np.sin(camera.heading), np.cos(camera.heading)
    x, z = np.array([start_x, end_x]) - camera.x, np.array([start_z, end_z]) - camera.z
    # The camera coordinates of both ends, of shape [2, quads].
    view_x = x * cos - z * sin + np.outer([-0.5, 0.5], billboard_widths)
    view_z = x * sin + z * cos
    column_slopes, row_slopes = camera.column_slopes, camera.row_slopes
    frustum_half_width = column_slopes[-1] * view_z
    is_visible = (
        (view_z.max(axis=0) > _NEAR_CLIP_DEPTH)
        & (view_z.min(axis=0) < 30 * heights)
        & (view_x < frustum_half_width).any(axis=0)
        & (view_x > -frustum_half_width).any(axis=0)
    )
    for quad in np.flatnonzero(is_visible):
        (x1, x2), (z1, z2) = view_x[:, quad].tolist(), view_z[:, quad].tolist()
        with np.errstate(divide="ignore", invalid="ignore"):
            texture_u = (column_slopes * z1 - x1) / ((x2 - x1) - column_slopes * (z2 - z1))
            depth = z1 + texture_u * (z2 - z1)
        hit_columns = np.flatnonzero(
            (texture_u >= 0) & (texture_u < 1) & (depth > _NEAR_CLIP_DEPTH)
        )
        if len(hit_columns):
            columns = slice(hit_columns[0], hit_columns[-1] + 1)
            _draw_quad(
                buffer,
                *world.quad_textures[quad],
                columns,
                texture_u[columns],
                depth[columns],
                row_slopes,
                camera_height=float(camera.height - elevations[quad]),
                quad_height=float(heights[quad]),
                shading=1 - 0.22 * abs(z2 - z1) / (abs(z2 - z1) + abs(x2 - x1)),
            )


def _draw_quad(
    buffer: GeometryBuffer,
    sprite_name: str,
    variant: int,
    columns: slice,
    texture_u: np.ndarray,
    depth: np.ndarray,
    row_slopes: np.ndarray,
    camera_height: float,
    quad_height: float,
    shading: float,
) -> None:
    """Draw one textured quad with a depth test.

    `texture_u` (from 0 to 1) and `depth` have one value for each of `columns`. `camera_height` is
    measured from the base of the quad.
    """
    end_depths = np.array([depth[0], depth[-1]])
    min_slope = (-camera_height / end_depths).min()
    max_slope = ((quad_height - camera_height) / end_depths).max()
    rows = np.flatnonzero((row_slopes[:, 0] >= min_slope) & (row_slopes[:, 0] <= max_slope))
    if not len(rows):
        return
    region = np.s_[rows[0] : rows[-1] + 1, columns]
    colors, opaque_mask = render_texture(sprite_name, variant)
    size = len(opaque_mask)
    texel_rows = (1 - (camera_height + row_slopes[region[0]] * depth) / quad_height) * size
    texel_indices = texel_rows.astype(np.int32) * size + (texture_u * size).astype(np.int32)
    is_drawn = (
        (texel_rows >= 0)
        & (texel_rows < size)
        & (depth < buffer.depth[region])
        & opaque_mask.take(texel_indices, mode="clip")
    )
    sprite = SPRITES[sprite_name]
    shaded_colors = colors.take(texel_indices, axis=1, mode="clip") * shading
    np.copyto(buffer.color[:, *region], shaded_colors, where=is_drawn)
    np.copyto(buffer.depth[region], depth, where=is_drawn)
    np.copyto(buffer.infrared[region], sprite.infrared, where=is_drawn)
    np.copyto(buffer.surface_ids[region], SURFACES.index(sprite_name), where=is_drawn)
    is_obstacle = sprite.is_obstacle & (depth < MAX_OBSTACLE_DEPTH)
    np.copyto(buffer.obstacle_mask[region], is_obstacle, where=is_drawn)
