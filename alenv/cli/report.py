"""The `alenv report` command."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from alenv.cli.arguments import add_command, parse_count, parse_path, parse_range
from alenv.envs.metrics import METRICS
from alenv.errors import AlenvError, validate_choice


def add_commands(commands: Any) -> None:
    """Register `report` with the subparsers object `commands`."""
    parser = add_command(commands, "report", run_report, "print the table, draw the curves")
    parser.add_argument(
        "results",
        nargs="*",
        type=parse_path,
        default=[Path("results")],
        help="directories of records, or a leaderboard (default: results)",
    )
    parser.add_argument("--out", type=parse_path, help="output directory (default: RESULTS/report)")
    parser.add_argument("--suite", help="include only this suite's tasks, settings and seeds")
    for name in ("tasks", "agents"):
        parser.add_argument(
            f"--{name}", metavar="NAME", nargs="+", default=[], help=f"include only these {name}"
        )
    parser.add_argument(
        "--seeds", metavar="FIRST-LAST", type=parse_range, help="include only these, as in 0-49"
    )
    parser.add_argument(
        "--outdated", action="store_true", help="include runs of older code or data"
    )
    parser.add_argument("--baseline", help="the agent to compare with (default: random)")
    parser.add_argument("--metric", help=f"one of {', '.join(METRICS)} (default: the suite's)")
    parser.add_argument(
        "--steps",
        type=parse_count,
        help="the last step or cost of the mean (default: the whole budget)",
    )
    parser.add_argument(
        "--margin", type=float, default=0.02, help="tolerance of the 'needs' column (default: 0.02)"
    )
    parser.add_argument(
        "--name",
        nargs=2,
        metavar=("LABEL", "NAME"),
        action="append",
        default=[],
        help="display name of an agent or a task in paper.tex and the figures; repeatable",
    )


def run_report(arguments: Namespace) -> None:
    """Print the report, and write its tables and figures."""
    from alenv.records.store import format_outdated_warning, read_record_directory
    from alenv.records.suites import Suite
    from alenv.reporting.comparison import compare_by_task
    from alenv.reporting.figures import MAX_PANEL_COUNT, save_curves
    from alenv.reporting.report import print_report, write_tables
    from alenv.reporting.selection import select_records

    suite = Suite.from_name(arguments.suite) if arguments.suite else None
    selection = select_records(
        [read_record_directory(path) for path in arguments.results],
        suite,
        arguments.tasks,
        arguments.agents,
        arguments.seeds,
        arguments.outdated,
        [index for index, path in enumerate(arguments.results) if _is_in_leaderboard(path)],
    )
    records = selection.records
    agent_labels = sorted({record.agent.label for record in records})
    if arguments.baseline:
        validate_choice("--baseline", arguments.baseline, agent_labels)
    comparisons = compare_by_task(
        records,
        arguments.steps,
        suite,
        baseline=arguments.baseline,
        margin=arguments.margin,
        metric_name=arguments.metric,
    )
    display_names = dict(arguments.name)
    task_titles = [comparison.title for comparison in comparisons]
    _validate_display_names(display_names, agent_labels, task_titles)

    output_directory = arguments.out or _get_default_output_directory(arguments.results[0])
    file_names = write_tables(comparisons, arguments.margin, output_directory, display_names)
    figure_paths = [output_directory / "curves.png", output_directory / "curves.pdf"]
    save_curves(comparisons, figure_paths, display_names=display_names)
    print_report(comparisons, arguments.margin)
    for omission in selection.omissions:
        print(omission)
    if selection.outdated_count:
        print(format_outdated_warning(selection.outdated_count))
    if len(comparisons) > MAX_PANEL_COUNT:
        print(f"The figure shows the first {MAX_PANEL_COUNT} tasks. Select others with --tasks.")
    print(f"Wrote {', '.join(file_names)}, curves.png and curves.pdf to {output_directory}.")


def _validate_display_names(
    display_names: Mapping[str, str], agent_labels: Sequence[str], task_titles: Sequence[str]
) -> None:
    for label in display_names:
        validate_choice("The LABEL of --name", label, [*agent_labels, *task_titles])
    labels_by_name: dict[str, str] = {}
    for label in agent_labels:
        name = display_names.get(label, label)
        if (other_label := labels_by_name.setdefault(name, label)) != label:
            raise AlenvError(
                f"--name displays both {other_label} and {label} as {name!r}. Use distinct names."
            )


def _get_default_output_directory(results_path: Path) -> Path:
    """Return `report` next to the records, or `./report` to keep it out of a leaderboard."""
    if _is_in_leaderboard(results_path):
        return Path("report")
    return _get_directory(results_path) / "report"


def _is_in_leaderboard(results_path: Path) -> bool:
    from alenv.leaderboard.entry import find_entries

    return bool(find_entries(_get_directory(results_path)))


def _get_directory(results_path: Path) -> Path:
    return results_path if results_path.is_dir() else results_path.parent
