"""Formats the results of `alenv prepare`. It is imported only when that command runs."""

from collections.abc import Iterator

from alenv.cli.input_account import format_input_account
from alenv.datasets.results import (
    PrepareResult,
    QueryTaskSummary,
    RegionTaskSummary,
    SceneTaskSummary,
    SearchTaskSummary,
    TaskSummary,
)
from alenv.datasets.suite_tasks import SuitePlan
from alenv.utils.files import get_data_directory
from alenv.utils.text import escape_text


def print_result(result: PrepareResult[TaskSummary], list_classes: bool = False) -> None:
    """Print the result of one preparation to standard output.

    Args:
        result: The result.
        list_classes: Whether to list the classes of a scene task, which were inferred from the
            user's directory names.
    """
    # Class names and paths come from the user's files, and may contain control characters.
    print(*map(escape_text, _format_result(result, list_classes)), sep="\n", flush=True)


def print_suite_plan(plan: SuitePlan) -> None:
    """Print a suite's missing tasks with their download and storage sizes, if any are missing."""
    if not plan.missing_tasks:
        return
    print(
        f"{plan.suite} lacks {len(plan.missing_tasks)} of its {len(plan.tasks)} tasks: "
        f"{', '.join(plan.missing_tasks)}."
    )
    print(
        f"To download: about {plan.download_megabytes:,} MB, "
        f"whose extracted files take {plan.extracted_megabytes:,} MB."
    )
    if plan.needs_models:
        print("The models are up to 900 MB more, unless they have been downloaded before.")
    print(
        f"To store: about {plan.stored_megabytes:,} MB of tasks, in {get_data_directory()}.",
        flush=True,
    )


def _format_result(result: PrepareResult[TaskSummary], list_classes: bool) -> Iterator[str]:
    for name in result.skipped_tasks:
        yield f"Skipped {name}: its test frames need both obstacle and free patches."
    for summary in result.tasks:
        match summary:
            case QueryTaskSummary():
                yield _format_query_task(summary)
            case RegionTaskSummary():
                yield from _format_region_task(summary)
            case SceneTaskSummary():
                yield from _format_scene_task(summary, list_classes)
            case SearchTaskSummary():
                yield from _format_search_task(summary)
    first_task = result.tasks[0]  # the tasks of one result have the same frames
    if isinstance(first_task, QueryTaskSummary | RegionTaskSummary) and first_task.duplicate_count:
        yield f"Pool frames excluded as exact copies of test frames: {first_task.duplicate_count}."
    if paths := result.unclassified_paths:
        yield f"Images excluded for being in no class directory: {len(paths)}, such as {paths[0]}."
    if result.input_account:
        yield from format_input_account(result.input_account)
    if result.annotation_account:
        yield str(result.annotation_account)
    yield from map(str, result.warnings)
    if result.unpinned_dataset:
        yield (
            f"This is not the full, pinned {result.unpinned_dataset}: "
            "results are not comparable with the leaderboard."
        )


def _format_query_task(summary: QueryTaskSummary) -> str:
    return (
        f"Prepared {summary.name}: {summary.pool_count} pool frames "
        f"({summary.positive_pool_count} with an obstacle) and {summary.test_count} test frames "
        f"({summary.positive_test_count}). "
        f"Obstacles are {summary.positive_patch_fraction:.2%} of the pool's patches."
    )


def _format_region_task(summary: RegionTaskSummary) -> Iterator[str]:
    pool_counts, test_counts = summary.pool_patch_counts, summary.test_patch_counts
    rows, columns = summary.grid
    yield (
        f"Prepared {summary.name}: {summary.pool_count} pool frames and {summary.test_count} test "
        f"frames of {rows}x{columns} patches, in {len(pool_counts)} classes."
    )
    ignored_count = summary.pool_count * rows * columns - sum(pool_counts.values())
    class_sizes = ", ".join(f"{name} ({count:,})" for name, count in pool_counts.items())
    yield f"Pool patches: {class_sizes}; {ignored_count:,} are ignored."
    if names := [name for name, count in pool_counts.items() if not count]:
        yield f"No pool patch has these classes, so they cannot be learned: {', '.join(names)}."
    if names := [name for name, count in test_counts.items() if not count]:
        yield (
            f"No test patch has these classes: {', '.join(names)}. "
            "The mIoU omits a class that has no test pixel."
        )


def _format_scene_task(summary: SceneTaskSummary, list_classes: bool) -> Iterator[str]:
    class_sizes = summary.class_sizes
    scene_count, class_count = sum(class_sizes.values()), len(class_sizes)
    yield f"Prepared {summary.name}: {scene_count} scenes in {class_count} classes."
    if sample_size := summary.class_sample_size:
        yield f"Each seed draws {sample_size * class_count} of them: {sample_size} of every class."
    if list_classes:
        yield "Classes: " + ", ".join(f"{name} ({size})" for name, size in class_sizes.items())


def _format_search_task(summary: SearchTaskSummary) -> Iterator[str]:
    yield (
        f"Prepared {summary.name}: {summary.frame_count} frames, half with an obstacle, "
        f"in {summary.group_count} groups that folds keep together."
    )
    counts = summary.input_counts
    line = (
        f"Of {counts.total} frames, {counts.positive} show an obstacle and {counts.negative} none"
    )
    if counts.below_cover:
        line += f"; {counts.below_cover} are excluded, as their obstacles are below --cover"
    yield f"{line}."
