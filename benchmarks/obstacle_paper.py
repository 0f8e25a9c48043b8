"""Runs the experiments of Dima and Hebert on the simulated tasks and the prepared real ones.

    python benchmarks/obstacle_paper.py [--seeds 20] [--out figures/obstacle]

Plots the three comparisons of Fig. 5 and Co-Testing against QBBAG, with bands of 1.64 standard
deviations over the seeds, and the sweep over k. Tasks with a depth view are also run without it.
Stored runs are reused.
"""

import argparse
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from alenv.cli import main as run_command
from alenv.config.component import format_label
from alenv.records.record import Record
from alenv.records.store import group_by_task, read_record_directory
from alenv.reporting.comparison import compare_agents, estimate_difference
from alenv.reporting.figures import save_curves
from alenv.reporting.report import print_report
from alenv.reporting.tables import print_table
from alenv.tasks.registry import list_prepared_tasks

SIMULATED_TASKS = ["sim-course", "sim-meadow", "sim-drive"]
REAL_TASKS = [
    *("ycor-obstacle", "camvid-rare", "potholes", "hituav-bicycle", "hituav-vehicle"),
    *("nyuv2-person", "nyuv2-bag", "waterscenes-vessel", "thaicctv-bus", "austin-pedestrian"),
]
PLOTTED_TASKS = [*SIMULATED_TASKS, *REAL_TASKS[:2]]  # in Fig. 5 and in the sweep over k
FIGURE_5_COLUMNS = {
    "against RANDOM": ["random", "udf", "qbbag"],
    "against MANUAL": ["manual", "udf", "qbbag"],
    "three starts": ["qbbag", "qbbag(start=random)", "qbbag(start=manual)"],
}
K_VALUES, DEFAULT_K = [1, 8, 50, 300], 8
RecordTable = dict[str, dict[str, Record]]  # by task title, then by agent label


def run_sweeps(task_names: list[str], seed_count: int, results_directory: Path) -> RecordTable:
    """Run the missing seeds of every experiment, and return the first `seed_count` of each."""
    plotted_tasks = [name for name in task_names if name in PLOTTED_TASKS]
    depth_tasks = [name for name in task_names if name.startswith("nyuv2")]
    for sweep_tasks, overrides in (
        (task_names, ["agent=random,manual,udf,qbbag,cotesting"]),
        (task_names, ["agent=uncertainty", "agent.start=random"]),
        (task_names, ["agent=qbbag", "agent.start=random,manual"]),
        (plotted_tasks, ["agent=udf,qbbag", "agent.k=1,50,300"]),
        (depth_tasks, ["agent=random,qbbag,cotesting", "task.views=[colour,texture]"]),
    ):
        if not sweep_tasks:
            continue
        common = [
            f"task={','.join(sweep_tasks)}",
            f"seeds={seed_count}",
            f"out={results_directory}",
        ]
        with redirect_stdout(StringIO()):
            if run_command(["run", "-m", *common, *overrides, "hydra/launcher=joblib"]):
                raise SystemExit(1)
    by_task = group_by_task(read_record_directory(results_directory)[0])
    titles = [*task_names, *(title for title in by_task if "views" in title)]
    seeds = range(seed_count)
    return {
        title: {record.agent.label: record.select_seeds(seeds) for record in by_task[title]}
        for title in titles
    }


def format_title(task_name: str) -> str:
    """Return the title of a panel, which marks a simulated task."""
    return f"{task_name} (simulated)" if task_name in SIMULATED_TASKS else task_name


def copy_references(record: Record, random_record: Record) -> Record:
    """Copy MAX INFO into `record`. Only RANDOM's runs store it, and some panels omit RANDOM."""
    references = {run.seed: run.reference for run in random_record.runs}
    runs = (replace(run, reference=references[run.seed]) for run in record.runs)
    return replace(record, runs=tuple(runs))


def compute_seed_deviations(record: Record) -> np.ndarray:
    """Return the standard deviation of the score over the seeds, of shape [steps]."""
    return record.compute_seed_curves().std(axis=0)


def plot_comparisons(table: RecordTable, columns: dict[str, list[str]], path: Path) -> None:
    """Plot a panel for each task and each of `columns`, which maps a title to agent labels."""
    panels = []
    for task_name, records in table.items():
        for title, labels in columns.items():
            panel_records = [copy_references(records[label], records["random"]) for label in labels]
            panels.append(compare_agents(f"{format_title(task_name)}: {title}", panel_records))
    column_count = max(2, len(columns))
    save_curves(panels, [path], lambda record: 1.64 * compute_seed_deviations(record), column_count)


def plot_k_sweep(table: RecordTable, path: Path) -> None:
    """Plot the gain of UDF and QBBAG over RANDOM for each of `K_VALUES`."""
    figure = Figure(figsize=(3.2 * len(table), 3.2), layout="constrained")
    for axes, (task_name, records) in zip(figure.subplots(1, len(table)), table.items()):
        for agent_name in ("udf", "qbbag"):
            labels = [
                format_label(agent_name, {} if k == DEFAULT_K else {"k": k}) for k in K_VALUES
            ]
            gains = [
                gain
                for label in labels
                if (gain := estimate_difference(records[label], records["random"]))
            ]
            means = np.array([gain.mean for gain in gains])
            half_widths = [gain.interval[1] for gain in gains] - means
            axes.errorbar(K_VALUES, means, half_widths, label=agent_name, capsize=3)
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(title=format_title(task_name), xscale="log", xlabel="k")
        axes.set_xticks(K_VALUES, map(str, K_VALUES))
    figure.axes[0].set_ylabel("mean AUC above RANDOM (95%)")
    figure.axes[0].legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    """Run the experiments, write the figures, and print the tables."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=20, help="the number of seeds")
    parser.add_argument("--out", type=Path, default="figures/obstacle", help="the output directory")
    arguments = parser.parse_args()
    output_directory = arguments.out
    task_names = SIMULATED_TASKS + [name for name in REAL_TASKS if name in list_prepared_tasks()]
    table = run_sweeps(task_names, arguments.seeds, output_directory / "results")
    plotted_table = {name: records for name, records in table.items() if name in PLOTTED_TASKS}
    plot_comparisons(plotted_table, FIGURE_5_COLUMNS, output_directory / "fig5.png")
    cotesting_columns = {"Co-Testing": ["qbbag", "cotesting"]}
    plot_comparisons(table, cotesting_columns, output_directory / "cotesting.png")
    plot_k_sweep(plotted_table, output_directory / "k.png")
    print_report([compare_agents(name, list(records.values())) for name, records in table.items()])
    deviation_rows = [
        {"task": name}
        | {
            label: f"{compute_seed_deviations(records[label]).mean():.3f}"
            for label in ("random", "qbbag")
        }
        for name, records in table.items()
    ]
    print("\nStandard deviation over seeds, averaged over the steps:")
    print_table(deviation_rows)


if __name__ == "__main__":
    main()
