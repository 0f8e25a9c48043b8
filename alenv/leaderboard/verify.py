"""Verification of records by replaying their stored actions."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from pathlib import Path

import numpy as np

from alenv.errors import NotPreparedError
from alenv.evaluation.replay import replay_record
from alenv.leaderboard.entry import find_entries
from alenv.records.record import read_record
from alenv.records.store import find_record_paths
from alenv.utils.parallel import map_parallel


class VerificationStatus(Enum):
    """The outcome of a replay or a rerun. `NOT_CHECKED` means that this machine cannot run it."""

    OK = auto()
    FAILED = auto()
    NOT_CHECKED = auto()


@dataclass(frozen=True)
class VerificationResult:
    """The result of verifying one record or one entry.

    Attributes:
        path: The record's file or the entry's directory.
        status: The outcome.
        error_message: The cause, if `status` is not `OK`.
        rerun_count: The number of the entry's runs that a successful rerun repeated, otherwise 0.
        replaced_run_count: The number of those runs in which the agent chose different actions.
    """

    path: Path
    status: VerificationStatus
    error_message: str = ""
    rerun_count: int = 0
    replaced_run_count: int = 0


def verify_records(directory: Path, seed_count: int | None = None) -> Iterator[VerificationResult]:
    """Replay every record under `directory`, and validate every entry under it.

    Args:
        directory: A directory of records, a leaderboard, or any directory inside a leaderboard.
        seed_count: The number of randomly sampled seeds to replay for each record. Default: all.

    Yields:
        One result for each record, then one failed result for each invalid entry.

    Raises:
        AlenvError: If `directory` contains no records.
    """
    # An entry's records are named after their tasks, so this order loads one task at a time.
    paths = sorted(find_record_paths(directory), key=lambda path: (path.name, path))
    verify_record = partial(_verify_record, seed_count=seed_count)
    yield from map_parallel(verify_record, paths, "Replaying", batch_size=1)
    for entry in find_entries(directory):
        if entry.validation_errors:
            message = "; ".join(entry.validation_errors)
            yield VerificationResult(entry.directory, VerificationStatus.FAILED, message)


def _verify_record(path: Path, seed_count: int | None) -> VerificationResult:
    try:
        record = read_record(path)
        if seed_count:
            shuffled_seeds = np.random.default_rng().permutation(record.seeds)
            record = record.select_seeds(shuffled_seeds[:seed_count].tolist())
        replay_record(record)
    except NotPreparedError as error:
        return VerificationResult(path, VerificationStatus.NOT_CHECKED, str(error))
    except Exception as error:  # one malformed record must not stop verification of the others
        message = str(error).removeprefix(f"{path} ")
        return VerificationResult(path, VerificationStatus.FAILED, message)
    return VerificationResult(path, VerificationStatus.OK)
