"""Environment ids and tasks that the tests of `alenv.rl` share."""

from dataclasses import replace

from tests.fixtures.tasks import make_query_task

QUERY_ID, FIXATION_ID = "alenv/ImageQueryVector-v0", "alenv/Fixation-v0"


def make_sampled_task(seed=0, **shape):
    """Create a query task from which each episode samples 80% of the images as its pool."""
    return replace(make_query_task(seed, **shape), draw={"share": 0.8, "limit": 400})
