"""Rotated and curved shapes, compared with their analytic definitions."""

import numpy as np
import pytest
from scipy import ndimage

from tests.annotations.helpers import (
    make_coco_file,
    make_cvat_file,
    make_label_studio_file,
    make_labelme_file,
    rasterize_rock_mask,
)
from tests.fixtures.labels import FRAME_SIZE

Y, X = np.indices(FRAME_SIZE[::-1]) + 0.5
# Pixel coordinates on axes that are rotated clockwise by 30 degrees about the image center.
ROTATED = (X - 48 + 1j * (Y - 32)) * np.exp(-1j * np.radians(30))
U, V = ROTATED.real, ROTATED.imag

CENTERED_BOX = (abs(U) <= 30) & (abs(V) <= 8)
CORNER_ANCHORED_BOX = (abs(U - 12) <= 12) & (abs(V - 8) <= 8)
ELLIPSE = (U / 30) ** 2 + (V / 16) ** 2 <= 1


@pytest.mark.parametrize(
    ("file", "expected_mask"),
    [
        (
            make_cvat_file('<box label="rock" xtl="18" ytl="24" xbr="78" ybr="40" rotation="30"/>'),
            CENTERED_BOX,
        ),
        (make_coco_file(bbox=[18, 24, 60, 16], attributes={"rotation": 30}), CENTERED_BOX),
        (
            make_cvat_file('<ellipse label="rock" cx="48" cy="32" rx="30" ry="16" rotation="30"/>'),
            ELLIPSE,
        ),
        (make_label_studio_file(x=50, y=50, radiusX=31.25, radiusY=25, rotation=30), ELLIPSE),
        (make_label_studio_file(x=50, y=50, width=25, height=25, rotation=30), CORNER_ANCHORED_BOX),
        (make_labelme_file(("rock", "circle", [[48, 32], [60, 48]])), np.hypot(U, V) <= 20),
        (
            make_labelme_file(("rock", "points", [[10, 10], [80, 10], [40, 50]])),
            np.any([np.hypot(X - x, Y - y) <= 5.5 for x, y in [(10, 10), (80, 10), (40, 50)]], 0),
        ),
        (make_labelme_file(("rock", "line", [[40, 0], [40, 64]])), abs(X - 40) <= 5),
    ],
)
def test_shape_differs_from_its_definition_only_on_the_boundary(file, expected_mask):
    structure = np.ones((3, 3))
    dilated = ndimage.binary_dilation(expected_mask, structure)
    boundary = dilated & ~ndimage.binary_erosion(expected_mask, structure)
    assert (rasterize_rock_mask(file) == expected_mask)[~boundary].all()
