"""Launches a planned sweep, and converts each composed config to a job.

Jobs report their progress and results through files in a temporary directory, because that works
with every Hydra launcher, including those that run jobs on other machines.
"""

import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from alenv.config.component import ComponentSpec, flatten_part_parameters
from alenv.config.hydra_adapter import (
    HydraApplication,
    get_hydra_config,
    to_container,
    translate_hydra_errors,
)
from alenv.config.learners import DEFAULT_LEARNER, ComponentSelection
from alenv.config.source_hashing import find_changed_file
from alenv.envs.settings import SETTING_NAMES
from alenv.errors import AlenvError, format_error, validate_integer
from alenv.evaluation.job import Job, JobResult, get_timestamp
from alenv.evaluation.rollout import resolve_settings
from alenv.records.record import read_record
from alenv.records.suites import Suite
from alenv.sweeps.plan import SweepPlan
from alenv.sweeps.schema import create_application, load_run_spec
from alenv.tasks.loading import load_task
from alenv.utils.files import read_json, write_json

SWEEP_DIRECTORY_NAME = ".sweeps"  # in the results directory; conf/config.yaml also names it
_DEFAULT_SEED_COUNT = 10
_MAX_SEED_COUNT = 100_000
_POLL_INTERVAL_SECONDS = 0.3
_PROGRESS_STEP_COUNT = 1000
_RESULT_SUFFIX, _PROGRESS_SUFFIX = ".json", ".progress"


def launch_sweep(
    application: HydraApplication, plan: SweepPlan, on_progress: Callable[[float], None]
) -> list[JobResult]:
    """Run all jobs of a sweep and wait for them to end.

    Args:
        application: The application with which `plan` was created.
        plan: The sweep.
        on_progress: Called periodically, from another thread, with the number of completed jobs.
            A running job counts as the completed fraction of its seeds.

    Returns:
        The result of each job, in launch order. A job's error is in its result, and is not raised.
    """
    parent_directory = plan.output_directory / SWEEP_DIRECTORY_NAME
    parent_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent_directory) as directory_name:
        status_directory = Path(directory_name).absolute()
        task_function = TaskFunction(status_directory, plan.source_hashes, get_timestamp())
        try:
            with _track_progress(status_directory, on_progress):
                application.launch_jobs(task_function, plan.overrides, plan.multirun)
        except ValueError:  # Optuna raises it if no trial succeeded; the jobs' errors say why
            if not any(result.failures for result in _read_results(status_directory)):
                raise
        return _read_results(status_directory)


@dataclass(frozen=True)
class TaskFunction:
    """The picklable function that Hydra calls with the config of each job.

    Attributes:
        status_directory: Where each job writes its progress and its `JobResult`.
        source_hashes: The hash of each Python file of the agents, as the sweep imported it.
        start_time: When the sweep started, from `get_timestamp`.
    """

    status_directory: Path
    source_hashes: Mapping[str, str]
    start_time: str

    def __call__(self, config: DictConfig) -> float:
        """Run one job. Return its mean score, for sweepers such as Optuna, or NaN without one."""
        hydra_config = get_hydra_config()
        names = hydra_config.runtime.choices
        status_path = self.status_directory / str(hydra_config.job.get("num", 0))
        try:
            result = self._run_job(config, hydra_config, status_path.with_suffix(_PROGRESS_SUFFIX))
        except Exception as error:
            description = f"{names['agent']} on {names['task']}"
            result = JobResult(description, failures=[format_error(error)])
        write_json(status_path.with_suffix(_RESULT_SUFFIX), asdict(result) if result else None)
        if not result or not result.record_path:
            return float("nan")
        record = read_record(Path(result.record_path)).select_seeds(result.seeds)
        metric = config.suite.get("metric") if config.suite else None
        return float(record.compute_episode_scores(metric).mean())

    def _run_job(
        self, config: DictConfig, hydra_config: Any, progress_path: Path
    ) -> JobResult | None:
        # With `hydra.job.chdir`, the working directory is no longer the user's.
        with chdir(hydra_config.runtime.cwd), translate_hydra_errors():
            # The imported code is the old version, whose runs must not get the new hash.
            if changed_path := find_changed_file(self.source_hashes):
                raise AlenvError(f"{changed_path} was modified during the sweep. Run it again.")
            job = self._create_job(config, hydra_config)
            output_directory = Path(config.out).expanduser().absolute()
        if job is None:
            return None
        first_seed = validate_integer("first_seed", config.first_seed, 0)
        seed_count = validate_integer("seeds", config.seeds, 1, _MAX_SEED_COUNT)
        return job.run_missing_seeds(
            range(first_seed, first_seed + seed_count),
            output_directory,
            on_progress=lambda fraction: _write_progress(progress_path, fraction),
            fresh=config.fresh,
        )

    def _create_job(self, config: DictConfig, hydra_config: Any) -> Job | None:
        """Return None if the task belongs to another suite of the same sweep."""
        names = hydra_config.runtime.choices
        suite = Suite.from_name(names["suite"]) if names.get("suite") else None
        task_name, task_changes = task = _get_selection("task", names["task"], config, hydra_config)
        loaded_task = load_task(task_name, **task_changes)
        # Fill in the null settings first, because the agent's parameters may interpolate them.
        overrides = {name: config[name] for name in SETTING_NAMES}
        settings = asdict(suite.settings if suite else resolve_settings(loaded_task, **overrides))
        defaults = settings | {"seeds": suite.seeds if suite else _DEFAULT_SEED_COUNT}
        config.update({key: value for key, value in defaults.items() if config[key] is None})
        agent = _get_selection("agent", names["agent"], config, hydra_config)
        inputs = to_container(config.inputs, resolve=True)
        if suite:
            if task_name not in suite.tasks:
                return None
            return Job.from_suite(
                suite, task_name, agent, inputs=inputs, start_time=self.start_time
            )
        is_default_learner = names["learner"] == DEFAULT_LEARNER
        task_learner_name = loaded_task.learner[0]
        learner_name = task_learner_name if is_default_learner else names["learner"]
        learner_name, learner_changes = _get_selection(
            "learner", learner_name, config, hydra_config
        )
        if is_default_learner and learner_name == task_learner_name:
            learner_name = DEFAULT_LEARNER  # keeps the parameters that the task sets
        return Job(task, agent, (learner_name, learner_changes), settings, inputs, self.start_time)


def _get_selection(
    group: str, name: str, config: DictConfig, hydra_config: Any
) -> ComponentSelection:
    """Return the component's name, and those of the group's composed values that it accepts."""
    spec, values = load_run_spec(group, name), to_container(config[group], resolve=True)
    if (target := values.pop("_target_", spec.target)) != spec.target:
        spec = load_run_spec(group, target)
    nested_parts = [part for part in spec.part_names if isinstance(values.get(part), dict)]
    part_agents = _restore_part_agents(nested_parts, hydra_config)
    values = part_agents | flatten_part_parameters(values, spec.part_names)
    changed_spec = ComponentSpec(spec.name, spec.target, spec.defaults, values)
    return spec.name, {
        key: value for key, value in values.items() if changed_spec.has_parameter(key)
    }


def _restore_part_agents(part_names: list[str], hydra_config: Any) -> dict[str, str]:
    """Find the agent name of each part by composing the config without the parts' overrides.

    The override `agent.start.k=3` replaces the string in `agent.start` with a mapping.
    """
    if not part_names:
        return {}
    prefixes = tuple(f"agent.{part}." for part in part_names)
    overrides = [
        override
        for override in hydra_config.overrides.task
        if not override.lstrip("+").startswith(prefixes)
    ]
    agent = create_application(hydra_config.job.config_name).compose_job_config(overrides).agent
    return {part: agent[part] for part in part_names if isinstance(agent.get(part), str)}


def _read_results(status_directory: Path) -> list[JobResult]:
    paths = sorted(status_directory.glob(f"*{_RESULT_SUFFIX}"), key=lambda path: int(path.stem))
    return [JobResult(**content) for path in paths if (content := read_json(path))]


def _write_progress(path: Path, fraction: float) -> None:
    """Encode `fraction` as the file's size: Windows cannot replace a file that is being polled."""
    with path.open("ab") as file:
        file.truncate(int(fraction * _PROGRESS_STEP_COUNT))


def _count_completed_jobs(status_directory: Path) -> float:
    finished_jobs = {path.stem for path in status_directory.glob(f"*{_RESULT_SUFFIX}")}
    progress_paths = status_directory.glob(f"*{_PROGRESS_SUFFIX}")
    fractions = (
        path.stat().st_size / _PROGRESS_STEP_COUNT
        for path in progress_paths
        if path.stem not in finished_jobs
    )
    return len(finished_jobs) + sum(fractions)


@contextmanager
def _track_progress(status_directory: Path, on_progress: Callable[[float], None]) -> Iterator[None]:
    stop_event = threading.Event()

    def report_until_stopped() -> None:
        while not stop_event.wait(_POLL_INTERVAL_SECONDS):
            with suppress(OSError):
                on_progress(_count_completed_jobs(status_directory))

    threading.Thread(target=report_until_stopped, daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()
