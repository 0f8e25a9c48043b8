"""Install reproduced leaderboard entries for built-in agents. See docs/leaderboard.md.

    python benchmarks/fill_board.py query-real-v2 --agents random manual residual

`alenv submit` followed by `alenv verify --rerun` runs or replays each episode four times, because
submitted records are untrusted. This script computes the records locally, so it runs each episode
once and then applies only the test on fresh seeds. It resumes after an interruption.
"""

import argparse
import inspect
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from joblib import Parallel, delayed

from alenv.config.component import ComponentSpec, format_label, parse_agent_overrides
from alenv.config.learners import ComponentSelection
from alenv.config.registry import list_built_in_configs
from alenv.errors import AlenvError, Unfit, format_error
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.job import Job
from alenv.leaderboard.entry import Entry, EntryDetails, list_entries, resolve_board_directory
from alenv.leaderboard.rerun import ReproductionError, build_verification_record, draw_fresh_seed
from alenv.records.record import Record, read_record
from alenv.records.suites import ORACLE_SEED_COUNT, Suite
from alenv.reporting.comparison import ORACLE_AGENT
from alenv.utils.files import hash_json, make_slug, read_json, write_json

SUBMITTER_NAME = "alenv (built in)"
FAILED_STATUS = "FAILED"


def main(argv: Sequence[str] | None = None) -> int:
    """Update each requested entry and print its status. Return 1 if any entry failed."""
    arguments = parse_arguments(argv)
    parameters = parse_agent_overrides(arguments.set)
    suites = [Suite.from_name(name) for name in arguments.suites]
    jobs = (
        delayed(run_entry_job)(suite, (agent_name, parameters), arguments)
        for suite in suites
        for agent_name in arguments.agents
    )
    parallel = Parallel(arguments.workers, return_as="generator_unordered", batch_size=1)
    has_failures = False
    for status, message in parallel(jobs):
        print(f"{status:<10} {message}", flush=True)
        has_failures |= status == FAILED_STATUS
    return int(has_failures)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse the command line. `agents` defaults to all built-in agents."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_argument = parser.add_argument
    add_argument("suites", nargs="+", metavar="SUITE")
    add_argument("--agents", nargs="+", metavar="NAME", help="in order (default: all compatible)")
    add_argument("--set", nargs="+", default=[], metavar="agent.KEY=V", help="agent parameters")
    add_argument("--results", type=Path, default=Path("results"), help="locally computed records")
    add_argument("--to", type=Path, default=Path("leaderboard"), help="(default: leaderboard)")
    add_argument(
        "--unstamped", action="store_true", help="run no fresh seeds; write no verification record"
    )
    add_argument("--recheck", action="store_true", help="rerun one seed a task of existing entries")
    add_argument("--description", help="default: the board's, or the docstring's first paragraph")
    add_argument("--trained-on", help="default: the board's")
    add_argument("--workers", type=int, default=1, help="number of entries processed in parallel")
    arguments = parser.parse_args(argv)
    arguments.agents = arguments.agents or sorted(list_built_in_configs("agent"))
    if len(arguments.agents) > 1 and (arguments.description or arguments.trained_on):
        parser.error(f"--description and --trained-on require 1 agent, got {len(arguments.agents)}")
    return arguments


def run_entry_job(
    suite: Suite, agent: ComponentSelection, arguments: argparse.Namespace
) -> tuple[str, str]:
    """Call `update_entry`, and return a status and a message instead of raising."""
    description = f"{format_label(*agent)} on {suite.name}"
    try:
        return update_entry(suite, agent, arguments), description
    except Unfit as error:
        return "skipped", f"{description}: {error}"
    except Exception as error:  # one failure must not stop the other entries
        return FAILED_STATUS, f"{description}: {format_error(error)}"


def update_entry(suite: Suite, agent: ComponentSelection, arguments: argparse.Namespace) -> str:
    """Create or update one entry, and return "unchanged", "unverified" or "verified"."""
    board_directory, factory = resolve_board_directory(arguments.to), resolve_agent(*agent)
    entry = Entry.from_label(board_directory, suite.name, factory.label)
    details = resolve_details(factory.specs[0], entry, list_entries(board_directory), arguments)
    is_complete = (
        entry.directory.exists()
        and not entry.validation_errors
        and entry.details == details
        and (entry.is_reproduced or arguments.unstamped)
        and not entry.first_record.from_format_1
    )
    if (
        is_complete
        and entry.first_record.agent.version == factory.version
        and not arguments.recheck
    ):
        return "unchanged"

    is_slow_oracle = factory.access == "oracle" and factory.label != ORACLE_AGENT
    seeds = range(min(suite.seeds, ORACLE_SEED_COUNT) if is_slow_oracle else suite.seeds)
    records = run_suite(suite, agent, seeds, arguments.results, with_reference=True)
    _, errors = suite.select_records(records)
    if errors:
        raise AlenvError("; ".join(errors))
    action_hash = hash_actions(records)
    if is_complete and action_hash == hash_actions(list(entry.records.values())):
        return "unchanged"
    if arguments.unstamped:
        entry.install_records(details, records)
        entry.delete_verification_record()
        return "unverified"

    # The fresh seeds are stored with the action hash, so a restart cannot retry a failed test.
    directory = arguments.results / ".fresh" / suite.name / make_slug(factory.label) / action_hash
    seed_path = directory / "first-seed.json"
    if not seed_path.exists():
        write_json(seed_path, draw_fresh_seed())
    first_seed = read_json(seed_path)
    fresh_seeds = range(first_seed, first_seed + records[0].env_spec.rerun_seed_count)
    fresh_records = run_suite(suite, agent, fresh_seeds, directory, with_reference=False)
    try:
        verification_record = build_verification_record(suite, records, fresh_records)
    except ReproductionError:
        entry.delete_verification_record()
        raise
    entry.install_records(details, records, verification_record)
    return "verified"


def run_suite(
    suite: Suite, agent: ComponentSelection, seeds: range, directory: Path, with_reference: bool
) -> list[Record]:
    """Return the agent's record for each task. Runs in `directory` are reused if one repeats."""
    records = []
    for task_name in suite.tasks:
        job = Job.from_suite(suite, task_name, agent, with_reference=with_reference)
        result = job.run_missing_seeds(seeds, directory)
        if result.skip_reason:
            raise Unfit(result.skip_reason)
        if result.failures or not result.record_path:
            raise AlenvError(f"{task_name}: {'; '.join(result.failures)}")
        records.append(read_record(Path(result.record_path)).select_seeds(seeds))
    return records


def hash_actions(records: Sequence[Record]) -> str:
    """Hash the agent's version and actions on each task, excluding timestamps and durations."""
    return hash_json(
        {
            record.task.name: [record.agent.version, [run.actions for run in record.runs]]
            for record in records
        }
    )


def resolve_details(
    spec: ComponentSpec, entry: Entry, entries: Sequence[Entry], arguments: argparse.Namespace
) -> EntryDetails:
    """Return the metadata for `entry`.

    In descending priority, values come from `arguments`, the existing entry, the agent's most
    recent entry in another suite, and the agent's docstring.
    """
    agent_class = spec.load_target()
    source_path = agent_class.__module__.removeprefix("alenv.").replace(".", "/") + ".py"
    summary = " ".join((inspect.getdoc(agent_class) or spec.name).split("\n\n")[0].split())
    directory_name = entry.directory.name
    candidates = sorted(
        (
            other
            for other in entries
            if other.directory.name in (directory_name, make_slug(spec.name))
        ),
        key=lambda other: (
            other == entry,
            other.directory.name == directory_name,
            other.first_record.written,
        ),
    )
    details = (
        candidates[-1].details if candidates else EntryDetails(SUBMITTER_NAME, source_path, summary)
    )
    return replace(
        details,
        code=source_path,
        description=arguments.description or details.description,
        trained_on=arguments.trained_on or details.trained_on,
    )


if __name__ == "__main__":
    sys.exit(main())
