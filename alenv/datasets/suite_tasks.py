"""Plans and prepares all the tasks of a built-in suite."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alenv.config.registry import list_built_in_configs, list_config_sources, read_yaml
from alenv.datasets import search
from alenv.datasets.options import PrepareOptions
from alenv.datasets.public import load_public_dataset
from alenv.datasets.results import PrepareResult, TaskSummary
from alenv.errors import AlenvError
from alenv.features.extractors import Extractor
from alenv.features.siglip import normalize_phrases
from alenv.tasks import registry, store
from alenv.tasks.manifest import QueryManifest


@dataclass(frozen=True)
class SuitePlan:
    """The work that remains to prepare a suite.

    Attributes:
        suite: The name of the suite.
        tasks: The suite's entry for each task, with its `fingerprint` and optionally its `find`.
        generated_tasks: The tasks that are generated from conf/task and need no files.
        missing_tasks: The other tasks that are not stored as the suite pins them.
        steps: One reference for each `alenv prepare` command that the missing tasks need.
        local_paths: For each dataset of `steps`, its local copy; an empty list means a download.
        replace: Whether stored tasks with different data may be overwritten.
        download_megabytes: The approximate size of the archives to download.
        extracted_megabytes: The approximate size of their files, which stay in the download cache.
        stored_megabytes: The approximate size of the missing tasks.
    """

    suite: str
    tasks: Mapping[str, Mapping[str, Any]]
    generated_tasks: Sequence[str]
    missing_tasks: Sequence[str]
    steps: Sequence[registry.PublicTaskRef]
    local_paths: Mapping[str, Sequence[Path]]
    replace: bool
    download_megabytes: int
    extracted_megabytes: int
    stored_megabytes: int

    @property
    def needs_models(self) -> bool:
        """Whether a step uses pretrained networks, which may be a further download."""
        return any(step.features == "dinov2" for step in self.steps)


def build_suite_plan(suite: str, directory: Path | None, replace: bool) -> SuitePlan:
    """Determine which of a suite's tasks are missing. Nothing is downloaded or written.

    Args:
        suite: The name of a built-in suite.
        directory: Contains local copies of datasets, each in a subdirectory with the dataset's
            name. The other datasets are downloaded.
        replace: Whether stored tasks with different data may be overwritten.

    Returns:
        The plan, for `execute_suite_plan`.

    Raises:
        AlenvError: If a task is stored with different data and `replace` is false, or `directory`
            contains none of the required datasets.
    """
    tasks = read_yaml(list_built_in_configs("suite")[suite])["tasks"]
    generated = [name for name in tasks if name in list_config_sources("task")]
    missing = [name for name in tasks if name not in generated and not _is_ready(name, tasks[name])]
    for name in missing:
        store.check_overwrite(name, tasks[name]["fingerprint"], replace)
    public_tasks = filter(None, map(registry.parse_public_task_name, missing))
    steps = list({task.command: task for task in public_tasks}.values())
    local_paths = _find_local_copies({step.dataset for step in steps}, directory)
    datasets = {name: load_public_dataset(name) for name in local_paths}
    download_sizes = [
        dataset.megabytes
        for name, dataset in datasets.items()
        if not local_paths[name] and not dataset.is_downloaded
    ]
    return SuitePlan(
        suite=suite,
        tasks=tasks,
        generated_tasks=generated,
        missing_tasks=missing,
        steps=steps,
        local_paths=local_paths,
        replace=replace,
        download_megabytes=sum(sizes["archive"] for sizes in download_sizes),
        extracted_megabytes=sum(sizes["files"] for sizes in download_sizes),
        stored_megabytes=sum(datasets[step.dataset].get_stored_megabytes(step) for step in steps),
    )


def execute_suite_plan(plan: SuitePlan) -> Iterator[PrepareResult[TaskSummary]]:
    """Prepare the missing tasks of a suite. The suite is ready once the iterator is exhausted.

    Args:
        plan: The result of `build_suite_plan`.

    Yields:
        The result of each step as it finishes.

    Raises:
        AlenvError: If a step fails, or a prepared task differs from the one that the suite pins.
    """
    for step in plan.steps:
        yield _run_step(step, plan.local_paths[step.dataset], plan.replace)
    for name in plan.generated_tasks:
        registry.resolve_task_spec(name).build_instance()
    mismatched = [name for name in plan.missing_tasks if not _is_ready(name, plan.tasks[name])]
    if mismatched:
        raise AlenvError(
            f"The data of {', '.join(mismatched)} differ from what {plan.suite} pins. Pass the "
            "complete, pinned copies or let them be downloaded, and add --replace."
        )


def _is_ready(name: str, entry: Mapping[str, Any]) -> bool:
    """Return True if task `name` is stored with the fingerprint and description of `entry`."""
    if not store.is_task_current(name, entry["fingerprint"]):
        return False
    if not entry.get("find"):
        return True
    manifest = store.read_task(name).manifest
    return isinstance(manifest, QueryManifest) and manifest.find == normalize_phrases(entry["find"])


def _find_local_copies(datasets: set[str], directory: Path | None) -> dict[str, list[Path]]:
    """Return each dataset's subdirectory of `directory` in a list, which is empty if absent."""
    local_paths = {
        name: [directory / name] if directory and (directory / name).is_dir() else []
        for name in sorted(datasets)
    }
    if directory and local_paths and not any(local_paths.values()):
        raise AlenvError(f"{directory} has no subdirectory named {' or '.join(local_paths)}.")
    return local_paths


def _run_step(
    step: registry.PublicTaskRef, paths: Sequence[Path], replace: bool
) -> PrepareResult[TaskSummary]:
    """Do what `step.command` does, with the dataset at `paths`."""
    dataset = load_public_dataset(step.dataset)
    default_features = search.DEFAULT_FEATURES if step.search else dataset.default_features
    grid = registry.validate_grid(step.grid) if step.grid else None
    extractor = Extractor.from_name(step.features or default_features)
    options = PrepareOptions(extractor, replace, grid=grid, regions=step.is_region_task)
    if step.search:
        return search.prepare_public_search(step.task, paths, options)
    return dataset.prepare_tasks(paths, options)
