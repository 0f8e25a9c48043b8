"""Validates stored runs for reuse, and appends new ones.

A record's path is derived from its task, data, settings and the agent's source files. Every other
file that the agent read is listed with its hash in a hidden file beside the record, which keeps
local paths out of published records. To detect other changes, such as to environment variables,
one stored seed is run again before the others are reused.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from alenv.config.file_tracking import hash_path
from alenv.errors import AlenvError
from alenv.records.record import Record, read_record
from alenv.records.run import Run
from alenv.records.store import RECORD_SUFFIX, get_record_path
from alenv.utils.files import hash_json, read_json, write_json

logger = logging.getLogger(__name__)


class RecordFile:
    """The record file of one job. A file lock allows several processes to share it.

    Args:
        directory: The results directory.
        header: The job's record without runs, which determines the path.

    Attributes:
        path: The path of the record, which may not exist yet.
        seeds: The seeds that the file had when this object last wrote it.
    """

    def __init__(self, directory: Path, header: Record) -> None:
        self.path = get_record_path(directory, header)
        self.seeds: set[int] = set()
        self._header = header
        self._reads_path = self.path.parent / ".reads" / f"{self.path.stem}.json"

    def validate_runs(self, is_reproducible: Callable[[Run], bool]) -> bool:
        """Archive the stored runs, unless their files are unchanged and one is reproducible.

        An archived record stays on disk under another name, as an outdated record. Runs that the
        same sweep wrote are kept without a check.

        Args:
            is_reproducible: Runs the seed of a stored run again and compares the results.

        Returns:
            False if stored runs were archived, and otherwise True.
        """
        if not self.path.exists():
            return True
        with self._create_lock():
            if not (stored := self._read_record()):
                return True
            # The run with the fewest random actions is the most sensitive to a changed agent.
            probe_run = min(stored.runs, key=lambda run: run.random_picks or 0)
            if stored.written == self._header.written or (
                all(hash_path(path) == value for path, value in self._read_hashes().items())
                and is_reproducible(probe_run)
            ):
                self._write_runs(stored.runs)  # the new timestamp marks this version as current
                return True
            self._move_to_suffix(f".{hash_json(stored.written)[:6]}{RECORD_SUFFIX}")
            return False

    def append_runs(self, runs: Sequence[Run], read_hashes: Mapping[str, str | None]) -> None:
        """Add runs to the file.

        Args:
            runs: The runs. They replace stored runs that have the same seed.
            read_hashes: The hash of each file that the agent read for them, by path.
        """
        if runs:
            with self._create_lock():
                stored = self._read_record()
                hashes = {**read_hashes, **(self._read_hashes() if stored else {})}
                if hashes or self._reads_path.exists():
                    write_json(self._reads_path, hashes)
                self._write_runs([*(stored.runs if stored else ()), *runs])

    def _read_hashes(self) -> dict[str, str | None]:
        return read_json(self._reads_path) if self._reads_path.exists() else {}

    def _read_record(self) -> Record | None:
        try:
            return read_record(self.path) if self.path.exists() else None
        except AlenvError as error:
            logger.debug("Cannot reuse the record: %s", error)
            self._move_to_suffix(".damaged")
            return None

    def _write_runs(self, runs: Sequence[Run]) -> None:
        run_by_seed = {run.seed: run for run in runs}
        sorted_runs = tuple(run_by_seed[seed] for seed in sorted(run_by_seed))
        replace(self._header, runs=sorted_runs).write_json(self.path)
        self.seeds = set(run_by_seed)

    def _move_to_suffix(self, suffix: str) -> None:
        new_path = self.path.with_name(self.path.name.removesuffix(RECORD_SUFFIX) + suffix)
        logger.debug("Renaming %s to %s", self.path, new_path.name)
        self.path.replace(new_path)

    def _create_lock(self) -> FileLock:
        lock_directory = self.path.parent / ".locks"
        lock_directory.mkdir(parents=True, exist_ok=True)
        return FileLock(lock_directory / self.path.name)
