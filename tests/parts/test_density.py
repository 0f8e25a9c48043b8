"""Tests of `GridDensity`. `test_query_agents` compares it with an exact kernel density."""

import numpy as np

from alenv.parts.density import GridDensity


def test_negative_log_density_increases_with_distance_where_the_kernel_underflows():
    points = np.zeros((2, 40, 30), np.float32)
    points[0] = np.arange(40)[:, None]
    density = GridDensity(points, 160)
    node_scores = density.compute_negative_log_density(density.node_indices[0])
    assert (np.diff(node_scores[density.node_indices[:, 0]]) > 0).all()
