"""Procedural textures of the simulated objects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.random import Generator

from alenv.simulator.noise import crop_field

VARIANT_COUNT = 6  # textures per sprite
_TEXTURE_SIZE = 160  # texels on a side
# Texture coordinates: _Y is 0 at the bottom and 1 at the top; _X is -1 at the left and 1 at the
# right.
_Y, _X = np.mgrid[1 : 0 : _TEXTURE_SIZE * 1j, -1 : 1 : _TEXTURE_SIZE * 1j]

Layer = tuple[np.ndarray, tuple[float, ...], np.ndarray | float]  # mask, RGB color, shading factor


@dataclass(frozen=True)
class Sprite:
    """A type of object.

    Attributes:
        build_layers: Returns the layers of one random texture, from back to front.
        width: The nominal width, in meters.
        height: The nominal height, in meters.
        infrared: The infrared intensity relative to grass.
        is_obstacle: Whether the object is labeled as an obstacle.
    """

    build_layers: Callable[[Generator], list[Layer]]
    width: float
    height: float
    infrared: float
    is_obstacle: bool = True


@cache
def render_texture(sprite_name: str, variant: int) -> tuple[np.ndarray, np.ndarray]:
    """Render one square texture of a sprite. The result is cached.

    Args:
        sprite_name: A key of `SPRITES`.
        variant: Seeds the texture, together with `sprite_name`.

    Returns:
        RGB from 0 to 1, of shape [3, size * size], and the opacity mask, of shape [size, size].
    """
    colors, opaque_mask = np.zeros((3, *_X.shape)), np.zeros(_X.shape, bool)
    rng = np.random.default_rng([variant, *sprite_name.encode()])
    for mask, color, shading in SPRITES[sprite_name].build_layers(rng):
        colors = np.where(mask, np.reshape(color, (3, 1, 1)) * shading, colors)
        opaque_mask |= mask
    return colors.reshape(3, -1).astype(np.float32), opaque_mask


def _sample_noise(rng: Generator, noise_type: str = "rough", stride: int = 3) -> np.ndarray:
    crop_size = _TEXTURE_SIZE * stride
    return crop_field(noise_type, (crop_size, crop_size), rng)[::stride, ::stride].astype(float)


def _make_box_mask(left: float, right: float, bottom: float, top: float) -> np.ndarray:
    return (left <= _X) & (right >= _X) & (bottom <= _Y) & (top >= _Y)


def _compute_cylinder_shading(offset: np.ndarray) -> np.ndarray:
    """Return the shading at each `offset` from the axis, which is -1 and 1 at the two edges."""
    return 0.55 + 0.55 * np.sqrt(np.clip(1 - (offset + 0.25) ** 2 / 1.6, 0, 1))


def _build_foliage(rng: Generator, distance: np.ndarray, color: tuple[float, ...]) -> Layer:
    """Build a layer with a noisy outline around the region where `distance` is below 0.72."""
    fine_noise, coarse_noise = _sample_noise(rng), _sample_noise(rng, "cloudy")
    mask = distance + 0.13 * fine_noise + 0.12 * coarse_noise < 0.72
    shading = 0.75 + 0.4 * _Y - 0.15 * _X + 0.2 * fine_noise + 0.12 * coarse_noise
    return mask, color, shading * (0.85 + 0.3 * rng.random())


def _build_trunk(rng: Generator, half_width: float, top: float) -> Layer:
    shading = _compute_cylinder_shading(_X / half_width) + 0.1 * _sample_noise(rng)
    return abs(_X) < half_width * (1.2 - 0.5 * _Y) * (top > _Y), (0.3, 0.23, 0.17), shading


def _build_tree(rng: Generator) -> list[Layer]:
    crown_distance = np.hypot(_X * 0.95, (_Y - 0.6) * 2.3)
    return [_build_trunk(rng, 0.08, 0.6), _build_foliage(rng, crown_distance, (0.2, 0.33, 0.12))]


def _build_pine(rng: Generator) -> list[Layer]:
    half_width = (1 - _Y) * (0.75 + 0.35 * (1 - _Y * 7 % 1)) + 1e-3
    crown_distance = np.where(_Y > 0.2, abs(_X) / half_width * 0.65, 9)
    return [_build_trunk(rng, 0.1, 0.4), _build_foliage(rng, crown_distance, (0.11, 0.24, 0.13))]


def _build_bush(rng: Generator) -> list[Layer]:
    return [_build_foliage(rng, np.hypot(_X * 0.9, (_Y - 0.2) * 1.15), (0.25, 0.38, 0.14))]


def _build_weeds(rng: Generator) -> list[Layer]:
    stem_indices = (_X / (0.45 + 0.55 * _Y) * 14 + 40).astype(int)
    stem_height, brightness = rng.random((2, 81))[:, stem_indices]
    stem_mask = (stem_height * (abs(stem_indices - 40) < 14) > _Y) & (brightness > 0.3)
    flower_mask = stem_mask & (stem_height - 0.07 < _Y) & (brightness > 0.6)
    flower_color = [(0.9, 0.8, 0.2), (0.9, 0.9, 0.85), (0.6, 0.4, 0.7)][int(3 * rng.random())]
    return [
        (stem_mask, (0.38, 0.46, 0.18), 0.3 + 0.5 * _Y + 0.5 * brightness),
        (flower_mask, flower_color, 1.0),
    ]


def _build_broadleaf(color: tuple[float, ...], rng: Generator) -> list[Layer]:
    """Build a traversable plant with the texture and height of a pot, as a hard negative."""
    layers: list[Layer] = []
    for leaf_x, leaf_y, brightness in rng.random((9, 3)):
        offset = _X - (1.3 * leaf_x - 0.65) * (0.4 + _Y) / 1.4
        distance = np.hypot(offset / 0.33, (_Y - 0.25 - 0.5 * leaf_y) / 0.25)
        layers.append((distance < 1, color, 0.7 + 0.4 * brightness + 0.3 * _Y - 0.15 * distance))
    return layers


def _build_rock(rng: Generator) -> list[Layer]:
    facet_noise = _sample_noise(rng, "smooth", 2)
    shading = 0.7 + 0.4 * _Y - 0.2 * _X + 0.1 * np.round(facet_noise) + 0.05 * _sample_noise(rng)
    return [(np.hypot(_X, _Y) + 0.08 * facet_noise < 0.85, (0.5, 0.46, 0.42), shading)]


def _build_pot(color: tuple[float, ...], rng: Generator) -> list[Layer]:
    half_width = 0.68 + 0.26 * _Y
    body_shading = _compute_cylinder_shading(_X / half_width) * (0.9 + 0.2 * rng.random())
    return [
        (abs(_X) < half_width, color, body_shading * (1 - 0.25 * (abs(_Y - 0.8) < 0.03))),
        (_Y > 0.84, color, 1.1 * _compute_cylinder_shading(_X)),
        (np.hypot(_X / 0.9, (_Y - 0.96) / 0.04) < 1, color, 0.4),
    ]


def _build_pipe(rng: Generator) -> list[Layer]:
    color = [(0.72, 0.72, 0.72), (0.2, 0.2, 0.22), (0.42, 0.45, 0.5)][int(3 * rng.random())]
    opening_distance = np.hypot((_X + 0.9) / 0.1, 2 * _Y - 1)
    return [
        (_X > -0.9, color, _compute_cylinder_shading(1 - 2 * _Y)),
        (opening_distance < 1, color, np.where(opening_distance < 0.75, 0.2, 1.0)),
    ]


def _build_wood(rng: Generator) -> list[Layer]:
    plank_indices, plank_y = np.divmod(_Y * 3.999, 1)
    left_inset, right_inset, brightness = rng.random((3, 4))[:, plank_indices.astype(int)]
    row_noise = _sample_noise(rng)[:, :1]
    shading = (0.8 + 0.3 * brightness + 0.05 * row_noise) * np.where(plank_y < 0.12, 0.45, 1)
    mask = (0.3 * left_inset - 1 < _X) & (1 - 0.3 * right_inset > _X)
    return [(mask, (0.56, 0.42, 0.28), shading)]


def _build_cart(rng: Generator) -> list[Layer]:
    wheel_distance = np.hypot((abs(_X + 0.15) - 0.48) / 0.27, (_Y - 0.2) / 0.2)
    handle_mask = (abs(_Y - 0.6 - (_X - 0.65) * 1.1) < 0.04) & (_X > 0.6)
    body_shading = (0.85 + 0.3 * rng.random()) * np.where(_Y * 6 % 1 < 0.1, 0.7, 1)
    wheel_shading = np.where(wheel_distance < 0.45, 5.0, 1.0)
    return [
        (_make_box_mask(-0.98, 0.68, 0.25, 0.8), (0.55, 0.16, 0.13), body_shading),
        (handle_mask | (wheel_distance < 1), (0.1, 0.1, 0.1), wheel_shading),
    ]


def _build_fence(rng: Generator) -> list[Layer]:
    rail_mask = (abs(_Y - 0.3) < 0.08) | (abs(_Y - 0.56) < 0.08) | (abs(_Y - 0.82) < 0.08)
    shading = 0.9 + 0.08 * _sample_noise(rng)
    return [(rail_mask, (0.58, 0.52, 0.44), shading), (_X < -0.87, (0.42, 0.35, 0.28), shading)]


def _build_barn(rng: Generator) -> list[Layer]:
    wall_color = [(0.52, 0.18, 0.14), (0.75, 0.73, 0.66), (0.42, 0.36, 0.3)][int(3 * rng.random())]
    wall_shading = np.where(_X * 12 % 1 < 0.15, 0.75, 1) + 0.04 * _sample_noise(rng)
    window_mask = (abs(abs(_X) - 0.6) < 0.12) & (abs(_Y - 0.38) < 0.08)
    return [
        (_Y <= 0.62, wall_color, wall_shading),
        ((_Y > 0.62) & (_Y < 0.85), (0.3, 0.3, 0.33), 0.9 + 0.2 * (_Y * 20 % 1)),
        (_make_box_mask(-0.2, 0.2, 0, 0.45) | window_mask, (0.13, 0.12, 0.12), 1.0),
    ]


def _build_facade(rng: Generator) -> list[Layer]:
    brightness, column_sample, floor_sample = rng.random(3)
    wall_color = (0.5 + 0.3 * brightness, 0.33 + 0.42 * brightness, 0.27 + 0.4 * brightness)
    tile_x = (_X + 1) / 2 * int(4 + 3 * column_sample) % 1
    tile_y = _Y * int(4 + 3 * floor_sample) % 1
    window_mask = (abs(tile_x - 0.5) < 0.24) & (abs(tile_y - 0.5) < 0.28)
    return [
        (_Y >= 0, wall_color, np.where(tile_y > 0.92, 0.75, 1) + 0.03 * _sample_noise(rng)),
        (window_mask, (0.16, 0.2, 0.26), 1 + 0.5 * tile_y),
    ]


def _build_cactus(rng: Generator) -> list[Layer]:
    left_y, right_y = 0.35 + 0.2 * rng.random(2)  # the heights at which the two arms branch
    mask = (
        _make_box_mask(-0.22, 0.22, 0, 1)
        | _make_box_mask(-0.9, 0, left_y - 0.05, left_y + 0.05)
        | _make_box_mask(0, 0.9, right_y - 0.05, right_y + 0.05)
        | _make_box_mask(-0.9, -0.55, left_y, left_y + 0.3)
        | _make_box_mask(0.55, 0.9, right_y, right_y + 0.3)
    )
    return [(mask, (0.27, 0.4, 0.24), 0.8 + 0.3 * (_X * 9 % 1))]


# The keys seed the textures, so renaming one changes the rendered frames.
SPRITES = {
    "tree": Sprite(_build_tree, 7, 8, -0.03),
    "pine": Sprite(_build_pine, 4.5, 10, -0.03),
    "bush": Sprite(_build_bush, 2.2, 1.4, -0.02),
    "rock": Sprite(_build_rock, 1.4, 0.8, 0.2),
    "cactus": Sprite(_build_cactus, 1.2, 3, 0.05),
    "fence": Sprite(_build_fence, 3, 1.3, 0.08),
    "barn": Sprite(_build_barn, 10, 6, 0.2),
    "facade": Sprite(_build_facade, 12, 14, 0.2),
    "green pot": Sprite(partial(_build_pot, (0.2, 0.33, 0.17)), 0.6, 0.62, 0.25),
    "grey pot": Sprite(partial(_build_pot, (0.42, 0.42, 0.42)), 0.6, 0.62, 0.12),
    "pipe": Sprite(_build_pipe, 1.9, 0.4, -0.04),
    "wood": Sprite(_build_wood, 1.4, 0.5, 0.02),
    "cart": Sprite(_build_cart, 1.2, 0.85, 0.15),
    "weeds": Sprite(_build_weeds, 0.9, 0.95, 0, is_obstacle=False),
    "dock": Sprite(partial(_build_broadleaf, (0.21, 0.35, 0.16)), 0.8, 0.6, 0, is_obstacle=False),
    "sage": Sprite(partial(_build_broadleaf, (0.42, 0.45, 0.42)), 0.9, 0.65, 0, is_obstacle=False),
    "dead dock": Sprite(
        partial(_build_broadleaf, (0.48, 0.38, 0.24)), 0.8, 0.6, 0.1, is_obstacle=False
    ),
}
SMALL_OBSTACLES = ("green pot", "wood", "grey pot", "cart", "pipe")
