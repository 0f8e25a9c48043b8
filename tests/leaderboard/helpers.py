"""Helpers for tests that run agents on the one-task suite `tiny`, which conftest.py creates."""

from dataclasses import replace
from pathlib import Path

from alenv.evaluation.job import Job
from alenv.evaluation.rollout import create_agent_rng
from alenv.records.record import read_record
from alenv.records.suites import Suite
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE

SUITE_DIRECTORY = Path("leaderboard/entries/tiny")
AGENT_LABEL = "my_agent.Mine(skip=-1)"
DETAIL_OPTIONS = ("--name", "A lab", "--code", "https://example.org/code", "--description", "Test.")
SUITE_FIRST_DRAWS = [create_agent_rng(seed, 0).random() for seed in range(12)]
# Selects the positive frames on the suite's 12 seeds, and negative frames on all other seeds.
OVERFITTED_AGENT_SOURCE = FIRST_LEGAL_AGENT_SOURCE.replace(
    "self.skip = skip", f"self.skip = -(rng.random() in {SUITE_FIRST_DRAWS})"
)
FRESH_SEED_RANGE = "1000000-1000009"  # tests/conftest.py fixes the first fresh seed


def run_agent(agent, seed_count=12, **parameters):
    """Store the same record as `alenv run -m suite=tiny`, without the start-up time of a sweep."""
    job = Job.from_suite(Suite.from_name("tiny"), "rare", (agent, parameters))
    assert job.run_missing_seeds(range(seed_count), Path("results")).new_run_count == seed_count


def replace_first_run(path, **changes):
    """Change fields of the first run of the record at `path`, and write a valid checksum."""
    record = read_record(path)
    replace(record, runs=(replace(record.runs[0], **changes), *record.runs[1:])).write_json(path)


def read_board_files():
    """Return the contents of all files under ./leaderboard, by path."""
    return {path: path.read_bytes() for path in Path("leaderboard").rglob("*") if path.is_file()}
