"""Measures alenv on one thread, and compares it with peer implementations where they exist.

    python benchmarks/speed.py [PART ...]

The parts are regions, region_peers, training, committee, dinov2, peers, agents, other, results and
scale. The default is all of them. A row is the median over three seeds, or over SPEED_SEEDS seeds
if that is set.

Times are CPU time, and the two sides of a comparison alternate. Both parts with peers require the
activeml extra. The DINOv2 tasks and scenes8 are used if they are prepared, and synthetic data of
the same shapes otherwise. The exit status is 1 if a row misses its target.
"""

import os
import platform
import resource
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pools
import workloads
from llvmlite import binding
from peers import QueryPeer, RegionPeer, run_sruap_episode
from workloads import measure_cpu_time, run_timed_episode

import alenv
from alenv import QueryTask
from alenv.config.registry import list_built_in_configs
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.rollout import run_single_threaded

SEEDS = range(1000, 1000 + int(os.environ.get("SPEED_SEEDS", "3")))
NATIVE_MODE = "vector_entry_point"  # Gymnasium's vectorization_mode for a native vector


@dataclass(frozen=True)
class Row:
    """One row of the output table.

    Attributes:
        workload: The description of the workload.
        seconds: alenv's CPU time.
        peer_seconds: The peer's CPU time, or None if the workload has no peer.
        target_speedup: The minimum of `peer_seconds / seconds`, or None for no target.
        max_seconds: The maximum of `seconds`, or None for no target.
    """

    workload: str
    seconds: float
    peer_seconds: float | None = None
    target_speedup: float | None = None
    max_seconds: float | None = None

    @property
    def is_below_target(self) -> bool:
        """Whether the row has a target, and misses it."""
        if self.max_seconds is not None:
            return self.seconds > self.max_seconds
        if self.peer_seconds is None or self.target_speedup is None:
            return False
        return self.peer_seconds / self.seconds < self.target_speedup

    def __str__(self) -> str:
        cells = [self.workload, f"{1000 * self.seconds:.5g} ms", "", "", ""]
        if self.peer_seconds is not None:
            cells[2] = f"{1000 * self.peer_seconds:.5g} ms"
            cells[3] = f"{self.peer_seconds / self.seconds:.2f}x"
        if self.target_speedup is not None:
            cells[4] = f"{self.target_speedup:.2g}x"
        if self.max_seconds is not None:
            cells[4] = f"{self.max_seconds:g} s"
        cells[4] += ", MISSED" * self.is_below_target
        return f"| {' | '.join(cells)} |"


def measure_alternately(*functions: Callable[[int], float], seeds: range = SEEDS) -> list[float]:
    """Return each function's median over `seeds`, after a warm-up call with another seed."""
    durations = [[function(seed) for function in functions] for seed in (seeds.stop, *seeds)]
    return np.median(durations[1:], axis=0).tolist()


def measure_row(
    description: str, workload: Callable[..., float], *arguments: Any, seeds: range = SEEDS
) -> Row:
    """Return the absolute time of `workload(*arguments, seed)`."""
    return Row(description, *measure_alternately(partial(workload, *arguments), seeds=seeds))


def compare_query_step(
    task: QueryTask, agent_name: str, peer_step: Callable[[list[int]], object], stride: int = 7
) -> list[float]:
    """Return the agent's mean step time, and the peer's on every `stride`-th of the same picks."""
    run_timed_episode(task, agent_name, SEEDS.stop)
    durations = []
    for seed in SEEDS:
        _, step_seconds, histories = run_timed_episode(task, agent_name, seed)
        sampled_histories = histories[len(histories) // 2 % stride :: stride]
        peer_durations = [
            measure_cpu_time(partial(peer_step, picks)) for picks in sampled_histories
        ]
        durations.append([step_seconds, np.mean(peer_durations)])
    return np.median(durations, axis=0).tolist()


def measure_regions() -> Iterator[Row]:
    """Time an episode of each built-in region agent, and read the peak resident memory."""
    task = pools.make_region_task()
    for name in list_built_in_configs("agent"):
        # Co-Testing requires sensor views, and the time of `activeml` is that of its strategy.
        if name in ("cotesting", "activeml") or not resolve_agent(name).can_run_on("region"):
            continue
        alenv.evaluate(name, task, [SEEDS.stop], budget=3, batch=1, region="image")  # a warm-up
        for region in ("patch", "image"):
            seconds = [workloads.measure_region_episode(task, name, region, seed) for seed in SEEDS]
            peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            peak_bytes *= 1 if sys.platform == "darwin" else 1024
            description = f"`{name}` episode, region={region} ({peak_bytes / 1e9:.2f} GB so far)"
            yield Row(
                description, float(np.median(seconds)), max_seconds=5 if name == "random" else 15
            )


def measure_region_peers() -> Iterator[Row]:
    """Compare the selection of 20 patches with scikit-activeml's, on the same candidates."""
    task = pools.make_region_task()
    peer = RegionPeer(task)
    for name, run_peer in (("margin", peer.run_margin), ("qbbag", peer.run_bagging)):
        durations = []
        for seed in SEEDS:
            for batch in islice(workloads.iter_region_batches(task, name, seed), 2, None, 4):
                candidates = batch.candidates
                peer_seconds = measure_cpu_time(partial(run_peer, *batch.training_set, candidates))
                durations.append([batch.seconds, peer_seconds])
        description = f"`{name}` batch from {len(candidates):,} patches, against scikit-activeml"
        yield Row(description, *np.median(durations, axis=0).tolist(), target_speedup=10)


def measure_training() -> Iterator[Row]:
    """Time the steps of a policy under the candidate wrappers."""
    for name in ("sim-course", "sim-meadow", "sim-drive"):
        task = alenv.load_task(name)
        yield measure_row(f"`Candidates` step on {name}", workloads.measure_candidates_step, task)
        description = f"Step in a vector of 64 on {name}"
        yield measure_row(description, workloads.measure_vector_candidates_step, task)


def measure_committee() -> Iterator[Row]:
    """Compare a QBBAG query with the tuned scikit-learn loop."""
    for task in pools.iter_committee_tasks():
        description = f"QBBAG query on {describe_task(task)}, against the tuned loop"
        durations = compare_query_step(task, "qbbag", QueryPeer(task).run_tuned_query)
        yield Row(description, *durations, target_speedup=5)
    task = pools.make_wide_task()
    peer = QueryPeer(task, "lbfgs")  # Newton's method is slower with 384 features
    description = f"QBBAG query with `wide` on {describe_task(task)}, against the tuned loop"
    durations = compare_query_step(task, "qbbag", peer.run_tuned_query)
    yield Row(description, *durations, target_speedup=3)


def measure_dinov2() -> Iterator[Row]:
    """Time a seed's set-up and an episode on 384 float16 features."""
    for task in pools.load_dinov2_tasks():
        yield measure_row(f"Set-up of a seed on {task.name}", workloads.measure_seed_setup, task)
        description = f"RANDOM episode on {task.name}"
        seeds = range(2000, 2003)  # the task has cached the scaling of `SEEDS`
        yield measure_row(description, workloads.measure_episode, task, "random", seeds=seeds)


def measure_peers() -> Iterator[Row]:
    """Compare with scikit-activeml, scikit-learn and Gymnasium."""
    task = pools.make_paired_task()
    peer = QueryPeer(task)
    durations = compare_query_step(task, "qbbag", peer.run_activeml_query, stride=15)
    yield Row("QBBAG query, against scikit-activeml", *durations)
    durations = compare_query_step(task, "random", peer.fit_and_score)
    yield Row("RANDOM step, against a refit and `roc_auc_score`", *durations)

    scene_task = pools.load_fixation_task()
    prior_indices, test_indices = scene_task.draw_folds(np.random.default_rng(0))[0]
    prior = scene_task.features[prior_indices], scene_task.labels[prior_indices]

    def measure_peer_scene(seed: int) -> float:
        scene = scene_task.features[test_indices[seed % len(test_indices)]]
        return measure_cpu_time(partial(run_sruap_episode, *prior, scene), 3)

    measure_scene = partial(workloads.measure_sruap_scene, scene_task)
    durations = measure_alternately(measure_scene, measure_peer_scene)
    yield Row("s-RUAP scene of 16 fixations, against recomputing", *durations)
    measure_step = partial(workloads.measure_vector_fixation_step, scene_task)
    durations = measure_alternately(
        *(partial(measure_step, mode) for mode in (NATIVE_MODE, "sync"))
    )
    yield Row("Step in a fixation vector of 256, against `SyncVectorEnv`", *durations)


def measure_agents() -> Iterator[Row]:
    """Time a step of each built-in query agent that needs no special access."""
    task = pools.make_paired_task()
    for name in list_built_in_configs("agent"):
        factory = resolve_agent(name)
        if name != "activeml" and factory.can_run_on("query") and factory.access == "none":
            yield measure_row(f"`{name}` query", workloads.measure_query_step, task, name)


def measure_other() -> Iterator[Row]:
    """Time fixation and the start-up of the command line."""
    task = pools.load_fixation_task()
    yield measure_row("s-RUAP scene", workloads.measure_sruap_scene, task)
    description = "Vector fixation step"
    yield measure_row(description, workloads.measure_vector_fixation_step, task, NATIVE_MODE)
    for argument in ("--help", "list"):
        description = f"`alenv {argument}`"
        yield measure_row(description, workloads.measure_startup, argument, seeds=range(7))


def measure_results() -> Iterator[Row]:
    """Time the commands that read many records."""
    for name in ("report", "board"):
        description = f"`alenv {name}` on 10,050 runs"
        yield measure_row(description, workloads.measure_reporting_command, name, 67)


def measure_scale() -> Iterator[Row]:
    """Time episodes on memory-mapped pools, and trace the peak allocation on the larger one."""
    with TemporaryDirectory() as directory:
        small_task, large_task = pools.make_long_tasks(Path(directory, "pool.npy"), (5000, 50_000))
        for name in ("qbbag", "udf", "scout"):
            description = f"`{name}` episode on 5,000 images"
            yield measure_row(description, workloads.measure_episode, small_task, name)
            tracemalloc.start()
            seconds = measure_cpu_time(partial(alenv.evaluate, name, replace(large_task), 1))
            peak_mib = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            description = f"`{name}` episode on 50,000 images ({peak_mib:.0f} MB beyond the map)"
            yield Row(description, seconds)


PARTS = {
    "regions": measure_regions,  # first, because it reads the peak memory of the process
    "region_peers": measure_region_peers,
    "training": measure_training,
    "committee": measure_committee,
    "dinov2": measure_dinov2,
    "peers": measure_peers,
    "agents": measure_agents,
    "other": measure_other,
    "results": measure_results,
    "scale": measure_scale,
}


def describe_task(task: QueryTask) -> str:
    """Return the task's name and the shape of its pool."""
    return f"{task.name} ({' x '.join(map(str, task.pool_features.shape))})"


def describe_cpu() -> str:
    """Return the CPU's architecture, model and SIMD extensions."""
    features = binding.get_host_cpu_features()
    extensions = ("sse4.2", "avx2", "fma", "avx512f", "avx512bf16", "neon", "sve")
    supported = ", ".join(name for name in extensions if features.get(name))
    return f"{platform.machine()} {binding.get_host_cpu_name()}, with {supported}"


def main(part_names: list[str]) -> int:
    """Print the rows of `part_names`, or of all parts, and return the exit status."""
    if unknown_names := set(part_names) - set(PARTS):
        sys.exit(f"PART must be one of {', '.join(PARTS)}; got {min(unknown_names)!r}.")
    print(f"CPU: {describe_cpu()}\n")
    print("| Workload | alenv | Peer | Speed-up | Target |\n|---|---|---|---|---|")
    has_missed_target = False
    with run_single_threaded():
        for name in part_names or PARTS:
            for row in PARTS[name]():
                print(row, flush=True)
                has_missed_target |= row.is_below_target
    return int(has_missed_target)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
