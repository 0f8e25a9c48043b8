"""Reproduction of entries by running their agents, so that ranked scores come from the code.

Rerunning the suite's seeds detects stored actions that the agent did not choose. Running fresh
random seeds detects an agent that is overfitted to the suite's seeds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from secrets import randbelow
from typing import Any

import numpy as np
from scipy.special import stdtr

from alenv.config.registry import list_config_sources
from alenv.errors import AlenvError, NotPreparedError, Unfit, format_error
from alenv.evaluation.job import Job
from alenv.evaluation.replay import replay_record
from alenv.leaderboard.entry import Entry, find_entries
from alenv.leaderboard.verify import VerificationResult, VerificationStatus
from alenv.records.record import Record
from alenv.records.suites import Suite
from alenv.reporting.comparison import estimate_score
from alenv.reporting.formatting import format_ranges
from alenv.reporting.statistics import Estimate
from alenv.utils.parallel import map_parallel

_FALSE_POSITIVE_RATE = 0.005  # the probability that a correct entry fails one of the two tests
_SCORE_TOLERANCE = 0.005  # a decrease of up to this size is never significant
# These errors indicate a problem with the machine, not with the agent.
_MACHINE_ERRORS = (NotPreparedError, Unfit, OSError, MemoryError, ImportError)


class ReproductionError(AlenvError):
    """The agent raised an exception, has another access level, or scores below its entry.

    This is the only error that deletes an entry's verification record.
    """


def verify_by_rerun(directory: Path) -> Iterator[VerificationResult]:
    """Import and run the agent of each entry under `directory`.

    If the scores are reproduced, the new runs replace the entry's runs and a verification record
    is written.

    Args:
        directory: A leaderboard, one of its suites, or one entry.

    Returns:
        An iterator with one result for each entry.

    Raises:
        AlenvError: If `directory` contains no entries.
    """
    entries = find_entries(directory)
    if not entries:
        raise AlenvError(f"--rerun requires leaderboard entries, but {directory} contains none.")
    verify_entry = partial(_verify_entry, first_fresh_seed=draw_fresh_seed())
    return map_parallel(verify_entry, entries, "Rerunning", batch_size=1)


def draw_fresh_seed() -> int:
    """Return a cryptographically random seed of at least 10**6, which submitters cannot predict."""
    return 10**6 + randbelow(10**9)


def build_verification_record(
    suite: Suite, suite_records: Sequence[Record], fresh_records: Sequence[Record]
) -> dict[str, Any]:
    """Check the scores on fresh seeds, and return the contents of the verification record.

    Args:
        suite: The suite, which defines the metric and the budget.
        suite_records: The agent's record for each task, on the suite's seeds.
        fresh_records: Its records for the same tasks in the same order, on consecutive fresh seeds.

    Returns:
        The first fresh seed, the number of fresh seeds, and the score on each task.

    Raises:
        ReproductionError: If the scores on the fresh seeds are significantly lower.
    """
    _check_scores(suite, suite_records, fresh_records, "fresh seeds")
    scores = {
        record.task.name: round(estimate_score(record, suite.metric).mean, 4)
        for record in fresh_records
    }
    seeds = fresh_records[0].seeds
    return {"first_seed": seeds[0], "seeds": len(seeds), "scores": scores}


def _check_scores(
    suite: Suite,
    expected_records: Sequence[Record],
    actual_records: Sequence[Record],
    seed_description: str,
) -> None:
    """Raise `ReproductionError` if a task's score or the mean score is significantly lower.

    The one-sided t-tests are Bonferroni-corrected, and paired on shared seeds or scenes. Identical
    runs all count, because otherwise a deterministic agent could never fail.
    """
    expected_scores, actual_scores = (
        [replace(estimate_score(record, suite.metric), outcome_ids=None) for record in records]
        for records in (expected_records, actual_records)
    )
    task_names = [record.task.name for record in expected_records]
    pairs = dict(zip(task_names, zip(expected_scores, actual_scores)))
    pairs["all tasks"] = Estimate.from_mean(expected_scores), Estimate.from_mean(actual_scores)
    for name, (expected, actual) in pairs.items():
        decrease = expected.compute_difference(actual)
        degrees_of_freedom = min(expected.unit_count, actual.unit_count) - 1
        with np.errstate(divide="ignore", invalid="ignore"):
            t_value = np.float64(_SCORE_TOLERANCE - decrease.mean) / decrease.standard_error
            p_value = stdtr(degrees_of_freedom, t_value)
        if p_value < _FALSE_POSITIVE_RATE / len(pairs):
            raise ReproductionError(
                f"On {seed_description} {format_ranges(actual_records[0].seeds)}, the mean score "
                f"on {name} is {actual.mean:.3f}; expected {expected.mean:.3f}."
            )


def _verify_entry(entry: Entry, first_fresh_seed: int) -> VerificationResult:
    try:
        try:
            return _run_and_install_entry(entry, first_fresh_seed)
        except ReproductionError as error:
            entry.delete_verification_record()
            return VerificationResult(entry.directory, VerificationStatus.FAILED, str(error))
    except _MACHINE_ERRORS as error:
        return VerificationResult(entry.directory, VerificationStatus.NOT_CHECKED, str(error))
    except Exception as error:  # one malformed entry must not stop reruns of the others
        return VerificationResult(entry.directory, VerificationStatus.FAILED, format_error(error))


def _run_and_install_entry(entry: Entry, first_fresh_seed: int) -> VerificationResult:
    if entry.suite_name not in list_config_sources("suite"):
        raise NotPreparedError(f"The suite {entry.suite_name} is not defined on this machine.")
    if entry.validation_errors:
        raise AlenvError("; ".join(entry.validation_errors))
    suite = entry.suite
    submitted_records = [replay_record(record) for record in entry.records.values()]
    rerun_records = [
        _run_agent(suite, record, record.seeds, with_reference=True) for record in submitted_records
    ]
    _check_scores(suite, submitted_records, rerun_records, "the entry's seeds")
    fresh_seed_count = entry.first_record.env_spec.rerun_seed_count
    fresh_seeds = range(first_fresh_seed, first_fresh_seed + fresh_seed_count)
    fresh_records = [
        _run_agent(suite, record, fresh_seeds, with_reference=False) for record in submitted_records
    ]
    verification_record = build_verification_record(suite, rerun_records, fresh_records)
    entry.install_records(entry.details, rerun_records, verification_record)
    actions_differ = [
        submitted_run.actions != new_run.actions
        for submitted_record, new_record in zip(submitted_records, rerun_records)
        for submitted_run, new_run in zip(submitted_record.runs, new_record.runs)
    ]
    return VerificationResult(
        entry.directory,
        VerificationStatus.OK,
        rerun_count=len(actions_differ),
        replaced_run_count=sum(actions_differ),
    )


def _run_agent(suite: Suite, record: Record, seeds: Sequence[int], with_reference: bool) -> Record:
    """Run the agent that `record` names on the record's task, and return the new record."""
    agent = record.agent
    try:
        job = Job.from_suite(
            suite, record.task.name, (agent.name, agent.changes), with_reference=with_reference
        )
    except AlenvError as error:
        raise NotPreparedError(str(error)) from None
    local_agent, local_access = job.header.agent, job.header.access
    is_built_in = job.header.target.startswith("alenv.agents.")  # its version changes with alenv
    if not is_built_in and local_agent.version != agent.version:
        raise NotPreparedError(
            f"The local source of {agent.label} has version {local_agent.version}; expected the "
            f"submitted version {agent.version}."
        )
    if local_access != record.access:
        raise ReproductionError(f"The agent has access={local_access}; expected {record.access}.")
    if local_agent.label != agent.label:
        raise NotPreparedError(
            f"The agent's local label is {local_agent.label}; expected {agent.label}. Resubmit it."
        )
    try:
        return job.compute_record(seeds)
    except _MACHINE_ERRORS:
        raise
    except (Exception, SystemExit) as error:
        raise ReproductionError(format_error(error)) from error
