"""One job of a sweep: runs an agent on a task, for the seeds that have no stored run."""

import platform
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

from alenv.config.component import format_label
from alenv.config.file_tracking import get_read_hashes, track_reads
from alenv.config.learners import DEFAULT_LEARNER, ComponentSelection, resolve_learner
from alenv.config.source_hashing import compute_version, hash_input_files, hash_source_files
from alenv.envs.spec import ENV_SPECS
from alenv.errors import Unfit, format_error
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.reuse import RecordFile
from alenv.evaluation.rollout import (
    RolloutResult,
    compute_reference,
    make_env,
    resolve_settings,
    run_rollout,
)
from alenv.records.record import BASELINE_AGENT, ComponentRef, Record
from alenv.records.run import Run
from alenv.records.suites import Suite
from alenv.tasks.loading import Task, load_task
from alenv.tasks.query_task import QueryTask
from alenv.tasks.registry import resolve_task_spec
from alenv.utils.files import hash_json

_RECORDED_LIBRARIES = ("alenv", "gymnasium", "numba", "numpy", "pillow", "scikit-learn", "scipy")
_SAVE_INTERVAL_FACTOR = 30  # saves are this many times their own duration apart, to bound the cost


@dataclass
class JobResult:
    """The result of a job. Every field is JSON-serializable.

    Attributes:
        description: The agent and the task, as "AGENT on TASK".
        record_path: The path of the record, or None if it has none of `seeds`.
        seeds: The requested seeds.
        new_run_count: The number of seeds that were run instead of reused.
        has_archived_runs: Whether stored runs were archived, because they were not reproducible
            or `fresh` was set.
        skip_reason: The message of `Unfit`, if the agent, learner or settings do not suit the task.
        failures: One message for each distinct error, with the seeds that raised it.
    """

    description: str
    record_path: str | None = None
    seeds: list[int] = field(default_factory=list)
    new_run_count: int = 0
    has_archived_runs: bool = False
    skip_reason: str | None = None
    failures: list[str] = field(default_factory=list)


class Job:
    """One agent, task, learner and set of environment settings.

    Args:
        task: The task's name and parameter changes.
        agent: The agent's name and parameter changes.
        learner: The learner's name and parameter changes.
        settings: Values for fields of `EnvSettings`. A missing key or None selects the default.
        inputs: Further files, directories or globs that the agent reads.
        start_time: When the sweep started, from `get_timestamp`. Jobs with the same value reuse
            each other's runs without a check.
        with_reference: Whether runs of `BASELINE_AGENT` store the reference scores, which are
            slow to compute.
        metric: The ranking metric, which an oracle's `hidden.score` follows.

    Attributes:
        task: The loaded task.
        agent_factory: The resolved agent.
        learner: The resolved learner.
        header: The job's record, without runs.
    """

    def __init__(
        self,
        task: ComponentSelection,
        agent: ComponentSelection,
        learner: ComponentSelection = (DEFAULT_LEARNER, {}),
        settings: Mapping[str, Any] | None = None,
        inputs: Sequence[str] = (),
        start_time: str | None = None,
        with_reference: bool = True,
        metric: str | None = None,
    ) -> None:
        task_name, task_changes = task
        self.task = load_task(task_name, **task_changes)
        self.agent_factory = factory = resolve_agent(*agent)
        self.learner = resolve_learner(self.task.learner, *learner)
        self._with_reference = with_reference and factory.label == BASELINE_AGENT

        task_spec, agent_spec = resolve_task_spec(*task), factory.specs[0]
        self._module_names = [
            spec.target.rpartition(".")[0] for spec in (*factory.specs, self.learner)
        ]
        is_built_in_learner = self.learner.target.startswith("alenv.")
        learner_version = "" if is_built_in_learner else compute_version(self.learner)
        # Only an oracle's actions can depend on the metric, so only its version includes it.
        env_spec, agent_version = ENV_SPECS[self.task.kind], factory.version
        self._metric = None
        if factory.access == "oracle" and metric in env_spec.metric_names[1:]:
            self._metric, agent_version = metric, hash_json([agent_version, metric])
        prompt = self.task.prompt if isinstance(self.task, QueryTask) else None
        self.header = Record(
            environment=env_spec.env_id,
            task=ComponentRef(task_name, dict(task_spec.changes), self.task.fingerprint),
            learner=ComponentRef(self.learner.name, dict(self.learner.changes), learner_version),
            settings=resolve_settings(self.task, **(settings or {})),
            agent=ComponentRef(agent_spec.name, dict(agent_spec.changes), agent_version),
            target=agent_spec.target,
            parameters=agent_spec.parameters,
            access=factory.access,
            rarity=get_rarity(self.task),
            words=prompt.words if prompt and factory.access == "prompt" else (),
            files=hash_source_files(*factory.specs) | hash_input_files(inputs),
            libraries=_get_library_versions(),
            written=start_time or get_timestamp(),
        )

    @classmethod
    def from_suite(
        cls, suite: Suite, task_name: str, agent: ComponentSelection, **options: Any
    ) -> "Job":
        """Create the job for one task of a suite, with the suite's learner, settings and metric.

        Args:
            suite: The suite.
            task_name: A key of `suite.tasks`.
            agent: The agent's name and parameter changes.
            **options: `inputs`, `start_time` or `with_reference`, as in the constructor.

        Raises:
            AlenvError: If the local task does not have the fingerprint that the suite requires.
        """
        label, default = suite.tasks[task_name].learner, load_task(task_name).learner
        learner = default if label == format_label(*default) else (label, {})
        job = cls(
            (task_name, {}), agent, learner, asdict(suite.settings), metric=suite.metric, **options
        )
        suite.check_fingerprint(task_name, job.task.fingerprint)
        return job

    @cached_property
    def env(self) -> Any:
        """The environment, created on first use and shared by all seeds."""
        self.agent_factory.check_task_kind(self.task.kind)
        settings = asdict(self.header.settings)
        return make_env(self.task, learner=self.learner, metric=self._metric, **settings)

    def run_seed(self, seed: int) -> Run:
        """Run one seed and return its result, without storing it."""
        result = self._run_tracked_rollout(seed)
        return result.to_run(compute_reference(self.env) if self._with_reference else None)

    def compute_record(self, seeds: Sequence[int]) -> Record:
        """Run all `seeds` and return their record, without reading or writing a stored one."""
        return replace(self.header, runs=tuple(self.run_seed(seed) for seed in seeds))

    def run_missing_seeds(
        self,
        seeds: Sequence[int],
        output_directory: Path,
        on_progress: Callable[[float], None] = lambda fraction: None,
        fresh: bool = False,
    ) -> JobResult:
        """Run and store the seeds that have no reusable run. A failed seed does not stop the rest.

        Args:
            seeds: The requested seeds.
            output_directory: The results directory.
            on_progress: Called before each seed with the completed fraction, from 0 to 1.
            fresh: Whether to archive the stored runs and run every seed.

        Raises:
            AlenvError: If the environment rejects the settings.
        """
        record_file = RecordFile(output_directory, self.header)
        result = JobResult(f"{self.agent_factory.label} on {self.task.name}", seeds=list(seeds))
        try:
            result.has_archived_runs = not record_file.validate_runs(
                lambda run: not fresh and self._is_reproducible(run)
            )
            self._run_and_store(record_file, result, on_progress)
        except Unfit as error:
            result.skip_reason = str(error)
        result.record_path = str(record_file.path) if record_file.seeds & set(seeds) else None
        return result

    def _is_reproducible(self, run: Run) -> bool:
        return self._run_tracked_rollout(run.seed).to_run().is_equivalent_to(run)

    def _run_tracked_rollout(self, seed: int) -> RolloutResult:
        env = self.env
        with track_reads(self._module_names[0]):
            return run_rollout(env, self.agent_factory, seed)

    def _run_and_store(
        self, record_file: RecordFile, result: JobResult, on_progress: Callable[[float], None]
    ) -> None:
        missing_seeds = [seed for seed in result.seeds if seed not in record_file.seeds]
        unsaved_runs: list[Run] = []
        seeds_by_error: dict[str, list[int]] = defaultdict(list)
        next_save_time = 0.0
        try:
            for index, seed in enumerate(missing_seeds):
                on_progress(index / len(missing_seeds))
                _ = self.env  # invalid settings fail the whole job, instead of each seed
                try:
                    unsaved_runs.append(self.run_seed(seed))
                    result.new_run_count += 1
                except Unfit:
                    raise
                except (Exception, SystemExit) as error:
                    seeds_by_error[format_error(error)].append(seed)
                if unsaved_runs and (save_time := monotonic()) >= next_save_time:
                    record_file.append_runs(unsaved_runs, get_read_hashes(self._module_names))
                    unsaved_runs = []
                    next_save_time = save_time + _SAVE_INTERVAL_FACTOR * (monotonic() - save_time)
        finally:
            record_file.append_runs(unsaved_runs, get_read_hashes(self._module_names))
        for message, failed_seeds in seeds_by_error.items():
            result.failures.append(f"seed {', '.join(map(str, failed_seeds))}: {message}")


def get_rarity(task: Task) -> float | None:
    """Return the value of `Record.rarity` for `task`."""
    return task.rarity if isinstance(task, QueryTask) else None


def get_timestamp() -> str:
    """Return the current UTC time in ISO 8601, with microseconds, for `Record.written`."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@cache
def _get_library_versions() -> dict[str, str]:
    versions = {name: version(name) for name in _RECORDED_LIBRARIES}
    return {"python": platform.python_version()} | versions
