"""The simulated region task."""

import numpy as np
import pytest

from alenv.errors import AlenvError
from alenv.simulator.regions import SCHEMA, generate_task, render_frame
from alenv.simulator.terrain import SURFACES


def test_surfaces_agree_with_the_sensors():
    coast = render_frame((0, 0, 3))
    assert not coast.laser_range[::4, ::4][
        coast.surface_ids[::4, ::4] == SURFACES.index("sky")
    ].any()
    water, soil = (
        np.median(coast.color[coast.surface_ids == SURFACES.index(name)], axis=0)
        for name in ("water", "soil")
    )
    assert water.argmax() == 2
    assert soil.argmax() == 0
    farm = render_frame((0, 0, 0))
    obstacle_surfaces = {
        SURFACES[index] for index in np.unique(farm.surface_ids[farm.obstacle_mask])
    }
    assert "fence" in obstacle_surfaces
    assert obstacle_surfaces.isdisjoint({"soil", "grass", "sky"})


def test_test_drives_differ_from_the_pool_and_views_select_columns():
    stored = generate_task(frames=6, test_frames=6, views=["colour", "laser"])
    assert [len(columns) for columns in stored.manifest.views.values()] == [15, 4]
    pool, test = stored.load_array("pool_features"), stored.load_array("test_features")
    assert pool.shape == (6, 192, 99)
    assert not (pool == test).all(axis=2).any()
    assert (stored.load_array("test_pixel_counts").sum(axis=2) == 256).all()


def test_too_few_frames_are_rejected():
    with pytest.raises(AlenvError, match="frames"):
        generate_task(frames=1)


@pytest.mark.slow
def test_default_task_has_every_class_on_both_sides_and_rare_ones():
    stored = generate_task()
    pool_counts, test_counts = (
        SCHEMA.count_labels(stored.load_array(key)) for key in ("pool_labels", "test_labels")
    )
    assert min(*pool_counts, *test_counts) >= 20
    assert (pool_counts < 0.02 * pool_counts.sum()).sum() >= 3
