"""The summary that `alenv run` prints when its jobs have ended."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from alenv.errors import AlenvError
from alenv.evaluation.job import JobResult
from alenv.records.record import Record, read_record
from alenv.reporting import report
from alenv.reporting.comparison import compare_by_task
from alenv.sweeps.launch import SWEEP_DIRECTORY_NAME
from alenv.utils.files import hash_json, write_atomically


def print_summary(results: Sequence[JobResult], output_directory: Path) -> None:
    """Print the comparison table, the skipped jobs and the failures, and save the curves.

    Args:
        results: The result of each job. Identical messages are printed once.
        output_directory: The results directory, in which `curves.png` is saved.

    Raises:
        AlenvError: If every job was skipped.
    """
    skip_messages = dict.fromkeys(
        f"{result.description}: {result.skip_reason}." for result in results if result.skip_reason
    )
    failure_messages = dict.fromkeys(
        f"{result.description}: {failure}" for result in results for failure in result.failures
    )
    seeds_by_path: dict[str, set[int]] = defaultdict(set)
    for result in results:
        if result.record_path:
            seeds_by_path[result.record_path].update(result.seeds)
    if not seeds_by_path and not failure_messages:
        raise AlenvError(" ".join(f"Cannot run {text}" for text in skip_messages) or "No job ran.")
    if seeds_by_path:
        records = [
            read_record(Path(path)).select_seeds(seeds) for path, seeds in seeds_by_path.items()
        ]
        _report_records(records, sum(result.new_run_count for result in results), output_directory)
    rerun_jobs = (result.description for result in results if result.has_archived_runs)
    for description in dict.fromkeys(rerun_jobs):
        print(f"Reran {description}. For its previous runs, use `alenv report --outdated`.")
    for message in skip_messages:
        print(f"Skipped {message}")
    for message in failure_messages:
        print(f"FAILED {message}", file=sys.stderr)


def _report_records(records: list[Record], new_run_count: int, output_directory: Path) -> None:
    comparisons = compare_by_task(records)
    report.print_report(comparisons)
    # Drawing is slow, so it is skipped if the existing figure has the same curves.
    figure_path = output_directory / "curves.png"
    hash_path = output_directory / SWEEP_DIRECTORY_NAME / "curves"
    curves_hash = hash_json(
        [
            [record.task.label, record.agent.label, record.compute_seed_curves().tolist()]
            for record in records
        ]
    )
    if not (figure_path.exists() and hash_path.exists() and hash_path.read_text() == curves_hash):
        from alenv.reporting.figures import save_curves

        save_curves(comparisons, [figure_path])
        write_atomically(hash_path, curves_hash)
    reused_count = max(0, sum(len(record.runs) for record in records) - new_run_count)
    print(
        f"Ran {new_run_count} seeds and reused {reused_count}. "
        f"Records are in {output_directory}, and curves in {figure_path}."
    )
