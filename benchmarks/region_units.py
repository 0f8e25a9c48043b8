"""Compares images, tiles and patches as the unit of labelling, by mIoU against clicks.

    python benchmarks/region_units.py [--seeds 3] [--agents margin] [--out figures/units.png]

Runs the development part of region-patch-v1 on seeds from 1000, with the budget in clicks. Prints
the clicks that each unit needs to reach 90% of the whole pool's mIoU, and the mIoU at equal cost.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from alenv.evaluation.job import Job
from alenv.records.record import BASELINE_AGENT, Record
from alenv.records.suites import Suite
from alenv.reporting.comparison import compare_agents
from alenv.reporting.formatting import format_score_estimate, format_step
from alenv.reporting.statistics import Estimate
from alenv.reporting.tables import print_table

SUITE_NAME, FIRST_SEED = "region-patch-v1", 1000
TARGET_FRACTION = 0.9  # of the whole pool's mIoU
COMMON_COST = 2000  # clicks; every unit's budget covers it
# A more expensive unit has a larger budget, so that it also approaches the reference.
SETTINGS_BY_UNIT = {
    "patches": {"region": "patch", "budget": COMMON_COST, "batch": 50},
    "4x4 tiles": {"region": "4x4", "budget": 30_000, "batch": 10},
    "images": {"region": "image", "budget": 60_000, "batch": 1},
}
COLORS_BY_UNIT = dict(zip(SETTINGS_BY_UNIT, ("#2b7bd6", "#f07f13", "#2ca02c")))
LINE_STYLES = ("--", "-", "-.", ":")
TaskRecords = dict[tuple[str, str], Record]  # by unit and agent


def run_task(task_name: str, agents: list[str], seeds: range) -> TaskRecords:
    """Run each agent with each unit. Only RANDOM's runs with patches store the reference."""
    records = {}
    for (unit, settings), agent in product(SETTINGS_BY_UNIT.items(), agents):
        job = Job(
            (task_name, {}),
            (agent, {}),
            settings=settings | {"labelling_cost": "clicks"},
            with_reference=unit == "patches",
        )
        records[unit, agent] = job.compute_record(seeds)
    return records


def get_reference_scores(records: TaskRecords) -> np.ndarray:
    """Return the mIoU with the whole pool labelled, of shape [seeds]."""
    record = records["patches", BASELINE_AGENT]
    return compare_agents("", [record]).get_reference_scores(record.seeds)


def build_row(unit: str, agent: str, table: dict[str, TaskRecords]) -> dict[str, str]:
    """Return the median clicks to the target on each task, and the mean mIoU at `COMMON_COST`."""
    row, scores = {"unit": unit, "agent": agent}, []
    for title, records in table.items():
        record = records[unit, agent]
        curves = record.compute_seed_curves()  # [seeds, clicks]
        is_reached = curves >= TARGET_FRACTION * get_reference_scores(records)[:, None]
        costs = np.where(is_reached.any(axis=1), is_reached.argmax(axis=1) + 1, np.inf)
        row[title] = format_step(float(np.median(costs)), record.settings.budget)
        seeds = np.array(record.seeds)
        scores.append(Estimate.from_samples(seeds, curves[:, COMMON_COST - 1], bounds=(0, 1)))
    return row | {
        f"mIoU at {COMMON_COST} clicks": format_score_estimate(Estimate.from_mean(scores))
    }


def plot_curves(table: dict[str, TaskRecords], agents: list[str], path: Path) -> None:
    """Plot the mean mIoU against clicks, with one panel for each task."""
    figure = Figure(figsize=(9, 6.6), layout="constrained")
    panels = figure.subplots(-(-len(table) // 2), 2, sharex=True).flat
    for axes, (title, records) in zip(panels, table.items()):
        for (unit, agent), record in records.items():
            costs = np.geomspace(50, record.settings.budget, 200).round().astype(int)
            scores = record.compute_seed_curves().mean(axis=0)[costs - 1]
            line_style = LINE_STYLES[agents.index(agent) % len(LINE_STYLES)]
            label = f"{unit}, {agent}"
            axes.plot(costs, scores, line_style, color=COLORS_BY_UNIT[unit], label=label)
        axes.axhline(get_reference_scores(records).mean(), color="gray", ls=":", label="whole pool")
        axes.set(title=title, xscale="log", ylabel="mIoU", ylim=(0, None))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.spines[["top", "right"]].set_visible(False)
    for axes in figure.axes[-2:]:
        axes.set_xlabel("clicks")
    line_handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*line_handles, loc="outside lower center", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    """Run the experiment, write the figure, and print the table."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds")
    parser.add_argument("--agents", nargs="+", default=["margin"], help="run in addition to random")
    parser.add_argument("--out", type=Path, default="figures/units.png", help="the figure's path")
    arguments = parser.parse_args()
    agents = list(dict.fromkeys([BASELINE_AGENT, *arguments.agents]))
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    table = {
        task.source: run_task(task_name, agents, seeds)
        for task_name, task in Suite.from_name(SUITE_NAME).tasks.items()
        if task.part == "development"
    }
    plot_curves(table, agents, arguments.out)
    print(f"Median clicks to reach {TARGET_FRACTION:.0%} of the whole pool's mIoU:")
    print_table([build_row(unit, agent, table) for unit in SETTINGS_BY_UNIT for agent in agents])
    print(f"Wrote {arguments.out} in {time.process_time():.0f} CPU seconds.")


if __name__ == "__main__":
    main()
