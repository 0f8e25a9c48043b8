"""An agent receives a shuffled pool, with no reference to data outside that pool."""

import gc
import tracemalloc
import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import PurePath
from types import FunctionType, ModuleType

import numpy as np
import pytest
from PIL import Image

from alenv import AlenvError, QueryTask, Unfit
from alenv.kernels.linear_model import LinearModel
from alenv.query.env import ImageQueryEnv
from alenv.rl.candidates import Shortlist
from alenv.tasks.prompt import Prompt
from alenv.tasks.store import ThumbnailArchive
from tests.fixtures.tasks import make_query_arrays, make_query_task

FRAME_COUNT, POOL_SIZE = 200, 100


def make_subsampled_task(**changes):
    """Return a task whose last 105 frames contain an obstacle, of which a pool includes 5."""
    arrays = make_query_arrays(images=FRAME_COUNT, patches=64)
    arrays[1][:95], arrays[1][95:, 0] = 0, 1
    return replace(QueryTask.from_arrays(*arrays), draw={"rarity": 0.05}, **changes)


@pytest.fixture
def prompted_task(tmp_path):
    """A task in which frame i has a thumbnail of gray level i and prompt matches of i + 0.5."""
    archive_path = tmp_path / "pictures.zip"
    with zipfile.ZipFile(archive_path, "w") as archive:
        for frame in range(FRAME_COUNT):
            Image.new("L", (8, 8), frame).save(jpeg := BytesIO(), "JPEG", quality=100)
            archive.writestr(f"{frame}.jpg", jpeg.getvalue())
    matches = np.arange(FRAME_COUNT) + 0.5
    prompt = Prompt(("rock",), matches, matches[:, None].repeat(64, axis=1))
    return make_subsampled_task(prompt=prompt, thumbnails=ThumbnailArchive(archive_path))


def find_reachable_objects(root):
    """Return the objects reachable through attributes, containers, closures and array bases."""
    visited, stack = {}, [root]
    while stack:
        item = stack.pop()
        if id(item) in visited or isinstance(item, type | ModuleType):
            continue
        visited[id(item)] = item
        if isinstance(item, FunctionType):
            stack += [item.__closure__, item.__defaults__]
        else:
            stack += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return list(visited.values())


def find_leaks(root, env):
    """Return the objects reachable from `root` that expose other frames or frame indices."""

    def is_leak(item):
        if not isinstance(item, np.ndarray):
            return isinstance(item, QueryTask | ThumbnailArchive | PurePath | ImageQueryEnv)
        has_frame_indices = item.shape == (POOL_SIZE,) and set(item) == set(env.frames)
        return (
            has_frame_indices
            or FRAME_COUNT in item.shape
            or np.shares_memory(item, env.task.pool_features)
        )

    return [item for item in find_reachable_objects(root) if is_leak(item)]


def test_rarity_draw_includes_all_negative_frames_and_five_percent_positive_frames():
    task = make_subsampled_task()
    pools = [sorted(task.draw_pool(np.random.default_rng(seed))) for seed in (0, 1)]
    assert [len(pool) for pool in pools] == [POOL_SIZE, POOL_SIZE]
    assert pools[0][:95] == pools[1][:95] == list(range(95))
    assert pools[0] != pools[1]


@pytest.mark.parametrize("draw", [{"rarity": 0.05}, {"share": 0.5, "limit": 400}])
def test_pool_index_is_independent_of_labels(draw):
    task = replace(make_subsampled_task(), draw=draw)
    pools = np.array([task.draw_pool(np.random.default_rng(seed)) for seed in range(400)])
    has_obstacle = task.has_obstacle[pools]
    for columns in (has_obstacle[:, :5], has_obstacle[:, -5:]):
        assert columns.mean() == pytest.approx(has_obstacle.mean(), abs=0.03)


@pytest.mark.parametrize("learner", ["logistic", "wide"])
@pytest.mark.parametrize("access", ["none", "prompt"])
def test_no_data_outside_the_pool_is_reachable(prompted_task, access, learner):
    env = ImageQueryEnv(prompted_task, learner=learner, examples=1)
    observation, _ = env.reset(seed=0)
    problem = env.get_problem(access)
    Shortlist(problem, np.random.default_rng(0))(observation)  # populates the problem's caches
    predictor = problem.make_predictor(LinearModel.from_coefficients(np.ones((2, 6))))
    assert np.array_equal(problem.features, prompted_task.pool_features[env.frames])
    assert find_leaks([problem, observation, problem.features, predictor], env) == []
    assert find_leaks(env.episode.state.problem, env) != []  # positive control


def test_summary_is_independent_of_frames_outside_the_pool():
    def compute_summary(task):
        env = ImageQueryEnv(task, learner="wide")
        return env.reset(seed=0)[0]["summary"], env.frames

    task = make_subsampled_task()
    summary, frames = compute_summary(task)
    masked_features = np.zeros_like(task.pool_features)
    masked_features[frames] = task.pool_features[frames]
    assert np.array_equal(compute_summary(replace(task, pool_features=masked_features))[0], summary)


def test_prompt_is_in_pool_order_and_requires_its_access_level(prompted_task):
    env = ImageQueryEnv(prompted_task)
    env.reset(seed=0)
    expected_matches = (env.frames + 0.5).tolist()
    for access in ("prompt", "oracle"):
        prompt = env.get_problem(access).prompt
        assert prompt.words == ("rock",)
        assert prompt.frames.tolist() == prompt.patches[:, 3].tolist() == expected_matches
        assert [image.getpixel((0, 0))[0] for image in prompt.pictures] == env.frames.tolist()
    with pytest.raises(AlenvError, match=r'access.*"prompt"'):
        _ = env.get_problem("prior").prompt
    with pytest.raises(AlenvError, match=r'access.*"oracle"'):
        _ = env.get_problem("prompt").hidden


def test_prompt_access_raises_unfit_for_a_task_without_a_prompt():
    env = ImageQueryEnv(make_query_task())
    env.reset(seed=0)
    with pytest.raises(Unfit, match=r"task\.find"):
        env.get_problem("prompt")


def test_pool_from_arrays_is_complete_ordered_and_read_only():
    env = ImageQueryEnv(make_query_task())
    env.reset(seed=5)
    assert env.action_ids.tolist() == list(range(30))
    for array in (env.problem.features, env.problem.summary, env.problem.residual(1)):
        assert not array.flags.writeable


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_memory_mapped_pool_is_not_loaded_into_memory(tmp_path, dtype):
    pool_features, pool_labels, *test_arrays = make_query_arrays(images=40, patches=500)
    np.save(tmp_path / "pool.npy", np.tile(pool_features.astype(dtype), (100, 1, 1)))
    mapped_features = np.load(tmp_path / "pool.npy", mmap_mode="r")
    task = QueryTask.from_arrays(mapped_features, np.tile(pool_labels, (100, 1)), *test_arrays)

    def run_first_step():
        env = ImageQueryEnv(replace(task))
        env.reset(seed=0)
        env.step(0)
        assert np.shares_memory(env.problem.features, mapped_features)

    run_first_step()  # excludes the memory for compilation from the measurement
    tracemalloc.start()
    try:
        run_first_step()
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < mapped_features.nbytes / 4
