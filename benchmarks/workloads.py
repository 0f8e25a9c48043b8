"""The workloads that benchmarks/speed.py times.

A workload is a `measure_*` function whose last argument is the seed. It returns CPU seconds. The
caller limits the BLAS threads, and makes a warm-up call to compile kernels and fill caches.
"""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest import mock

import gymnasium as gym
import numpy as np

import alenv
from alenv import FixationTask, QueryTask, RegionTask
from alenv.cli import main as run_command
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.rollout import make_env
from alenv.leaderboard.entry import Entry, EntryDetails
from alenv.parts.candidates import CandidateSample
from alenv.records.record import read_record
from alenv.records.store import RECORD_SUFFIX
from alenv.rl.candidates import Candidates, VectorCandidates
from alenv.rl.query_statistics import QueryStatistics

ROOT = Path(__file__).resolve().parents[1]
BUDGET, INITIAL_PICK_COUNT, CANDIDATE_COUNT = 20, 5, 16
QUERY_ENV_COUNT, FIXATION_ENV_COUNT = 64, 256
CELL_COUNT = 16  # of the fixation task's 4 x 4 grid
SUITE_NAME = "query-sim-v1"  # an entry of this suite has 150 runs


class EpisodeProfile(NamedTuple):
    """The timings of one query episode.

    Attributes:
        construction_seconds: The time to construct the agent.
        step_seconds: The mean time of a step: acting, refitting and scoring.
        pick_histories: The picks that were labelled before each timed step.
    """

    construction_seconds: float
    step_seconds: float
    pick_histories: list[list[int]]


class RegionBatch(NamedTuple):
    """One batch of an episode on patches.

    Attributes:
        seconds: The agent's time for all actions of the batch.
        training_set: The inputs and the labels that were revealed before the batch.
        candidates: The actions that the agent scored.
    """

    seconds: float
    training_set: tuple[np.ndarray, np.ndarray]
    candidates: np.ndarray


def measure_cpu_time(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median CPU seconds of `repeat_count` calls of `function`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.process_time()
        function()
        durations.append(time.process_time() - start_time)
    return float(np.median(durations))


def run_timed_episode(task: QueryTask, agent_name: str, seed: int) -> EpisodeProfile:
    """Time an agent from 5 labelled images, each with an obstacle, to 20."""
    env, factory = make_env(task, BUDGET), resolve_agent(agent_name)
    rng = np.random.default_rng(seed)
    observation, _ = env.reset(seed=seed)
    positive_images = np.flatnonzero(task.has_obstacle[env.frames])
    picks = rng.choice(positive_images, INITIAL_PICK_COUNT, replace=False).tolist()
    for action in picks:
        observation, *_ = env.step(action)
    start_time = time.process_time()
    agent = factory.create_agent(env.get_problem(factory.access), rng)
    constructed_time = time.process_time()
    while len(picks) < BUDGET:
        picks.append(int(agent.act(observation)))
        observation, *_ = env.step(picks[-1])
    step_seconds = (time.process_time() - constructed_time) / (BUDGET - INITIAL_PICK_COUNT)
    pick_histories = [picks[:count] for count in range(INITIAL_PICK_COUNT, BUDGET)]
    return EpisodeProfile(constructed_time - start_time, step_seconds, pick_histories)


def measure_query_step(task: QueryTask, agent_name: str, seed: int) -> float:
    """Time an agent's step, with its construction amortized over the budget."""
    profile = run_timed_episode(task, agent_name, seed)
    return profile.construction_seconds / BUDGET + profile.step_seconds


def measure_episode(task: QueryTask, agent_name: str, seed: int) -> float:
    """Time one episode through `alenv.evaluate`."""
    return measure_cpu_time(partial(alenv.evaluate, agent_name, task, [seed]))


def measure_region_episode(task: RegionTask, agent_name: str, region: str, seed: int) -> float:
    """Time one episode with the default budget and batch, including the pool's scaling."""
    task = replace(task)  # a copy has no cached scaling
    return measure_cpu_time(partial(alenv.evaluate, agent_name, task, [seed], region=region))


def iter_region_batches(task: RegionTask, agent_name: str, seed: int) -> Iterator[RegionBatch]:
    """Run an episode on patches, and yield each batch after the first, which is random."""
    env, samples = make_env(task), []
    observation, _ = env.reset(seed=seed)
    agent = resolve_agent(agent_name).create_agent(env.problem, np.random.default_rng(seed))
    draw_sample = CandidateSample.from_pool

    def record_sample(*arguments: Any, **keywords: Any) -> CandidateSample:
        samples.append(draw_sample(*arguments, **keywords))
        return samples[-1]

    with mock.patch.object(CandidateSample, "from_pool", record_sample):
        for index in range(env.budget // env.batch):
            training_set, seconds = env.problem.labelled(observation, np.float32), 0.0
            for _ in range(env.batch):
                start_time = time.process_time()
                action = agent.act(observation)
                seconds += time.process_time() - start_time
                observation, *_ = env.step(action)
            if index:
                yield RegionBatch(seconds, training_set, samples[-1].actions)


def measure_candidates_step(task: QueryTask, seed: int) -> float:
    """Time a random policy's step under `Candidates`, with the resets amortized."""
    env = Candidates(gym.make("alenv/ImageQuery-v0", task=task))
    rng, episode_count = np.random.default_rng(seed), 6

    def run_episodes() -> None:
        for index in range(episode_count):
            env.reset(seed=100 * seed + index)
            for action in rng.integers(CANDIDATE_COUNT, size=BUDGET):
                env.step(action)

    return measure_cpu_time(run_episodes) / (BUDGET * episode_count)


def measure_vector_candidates_step(task: QueryTask, seed: int) -> float:
    """Time one environment's step in a `VectorCandidates` of 64, with the reset amortized."""
    envs = VectorCandidates(gym.make_vec("alenv/ImageQueryVector-v0", QUERY_ENV_COUNT, task=task))

    def run_episodes() -> None:
        envs.reset(seed=100 * seed)
        rng = np.random.default_rng(seed)
        for actions in rng.integers(CANDIDATE_COUNT, size=(BUDGET, QUERY_ENV_COUNT)):
            envs.step(actions)

    return measure_cpu_time(run_episodes) / (BUDGET * QUERY_ENV_COUNT)


def measure_seed_setup(task: QueryTask, seed: int) -> float:
    """Time a seed's scaling, the novelty scores of `ppo_query`, and MAX INFO."""
    env = make_env(task)

    def run_setup() -> None:
        env.reset(seed=seed)
        QueryStatistics(env.problem, np.random.default_rng(seed))
        env.reference()

    return measure_cpu_time(run_setup)


def measure_sruap_scene(task: FixationTask, seed: int) -> float:
    """Time s-RUAP's episode of 16 fixations, as the mean over all scenes of `task`."""
    return measure_cpu_time(partial(alenv.evaluate, "sruap", task, [seed], CELL_COUNT)) / len(
        task.labels
    )


def measure_vector_fixation_step(task: FixationTask, vectorization_mode: str, seed: int) -> float:
    """Time one environment's step in a fixation vector of 256."""
    envs = gym.make_vec(
        "alenv/Fixation-v0", FIXATION_ENV_COUNT, vectorization_mode=vectorization_mode, task=task
    )
    envs.reset(seed=seed)
    actions = np.random.default_rng(seed).random((FIXATION_ENV_COUNT, CELL_COUNT)).argsort(axis=1).T
    # An episode of 4 steps takes 5 calls, since the fifth resets: 100 calls are 80 steps.
    seconds = measure_cpu_time(lambda: [envs.step(actions[index % 5]) for index in range(100)])
    return seconds / (80 * FIXATION_ENV_COUNT)


def measure_startup(argument: str, seed: int) -> float:
    """Time `python -m alenv ARGUMENT` in a new process. `seed` is unused."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "alenv", argument]
    subprocess.run(command, check=True, capture_output=True, cwd=ROOT)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_reporting_command(command_name: str, entry_count: int, seed: int) -> float:
    """Time `alenv report` or `alenv board` on copies of published entries. `seed` is unused."""
    suite_directory = ROOT / "leaderboard" / "entries" / SUITE_NAME
    random_records, udf_records = (
        [read_record(path) for path in (suite_directory / agent_name).glob(f"*{RECORD_SUFFIX}")]
        for agent_name in ("random", "udf")
    )
    with TemporaryDirectory() as board_directory, redirect_stdout(None):
        for index in range(entry_count):
            label = f"agent{index}" if index else "random"
            records = [
                replace(record, agent=replace(record.agent, name=label))
                for record in (udf_records if index else random_records)
            ]
            entry = Entry(Path(board_directory, "entries", SUITE_NAME, label))
            details = EntryDetails("benchmark", "none", "a copy")
            entry.install_records(details, records, {"note": "a copy"})
        arguments = [command_name, board_directory, "--out", f"{board_directory}/{command_name}"]
        return measure_cpu_time(partial(_run_checked_command, arguments))


def _run_checked_command(arguments: list[str]) -> None:
    """Run an alenv command, and raise if it fails, since the time of a failure is meaningless."""
    if exit_status := run_command(arguments):
        raise RuntimeError(f"alenv {' '.join(arguments)} exited with {exit_status}; expected 0.")
