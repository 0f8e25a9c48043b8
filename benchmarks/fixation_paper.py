"""Reproduce the experiments of Lee, Jeong and Chong on scenes8 if prepared, else on sim-scenes.

    python benchmarks/fixation_paper.py [--task T] [--seeds 3] [--out figures/fixation] [--timing]

Plots the gain maps and paths (Fig. 5), accuracy against fixations (Fig. 6) and the maintenance
rate (Fig. 7), and evaluates the paper's cascade classifier. With --timing, it only measures
s-RUAP's time per scene as a function of the prior size.
"""

import argparse
from contextlib import redirect_stdout
from functools import lru_cache
from io import StringIO
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import alenv
from alenv import cli
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.rollout import make_env, run_rollout
from alenv.fixation.neighbours import find_majority_label
from alenv.fixation.rendering import draw_path, render_scene
from alenv.parts.information_gain import InformationGainModel
from alenv.records.store import group_by_task, read_record_directory
from alenv.reporting.comparison import compare_agents
from alenv.reporting.figures import save_curves
from alenv.reporting.report import print_report
from alenv.tasks.fixation_task import FOLD_COUNT, FixationTask
from alenv.tasks.registry import list_prepared_tasks

GAIN_MAP_COUNT = 4


def plot_gain_maps(task: FixationTask, output_path: Path) -> None:
    """Plot each planner's gain map before each fixation on one scene, and the resulting path."""
    figure, env = Figure(figsize=(12, 5), layout="constrained"), make_env(task, GAIN_MAP_COUNT)
    for axes_row, agent_name in zip(figure.subplots(2, GAIN_MAP_COUNT + 1), ("puap", "sruap")):
        observation, _ = env.reset(seed=0)
        agent = resolve_agent(agent_name).create_agent(env.problem, np.random.default_rng(0))
        revealed_cells = []
        for step, axes in enumerate(axes_row[:GAIN_MAP_COUNT], 1):
            cell = agent.act(observation)
            gains = np.where(observation["action_mask"], agent.explain(cell), np.nan)
            figure.colorbar(axes.imshow(gains.reshape(task.grid), cmap="inferno"), shrink=0.7)
            row, column = divmod(cell, task.grid[1])
            axes.plot(column, row, "kx")
            axes.set_title(f"{agent_name}: gain at step {step}")
            observation, *_ = env.step(cell)
            revealed_cells.append(cell)
        scene_image = render_scene(task, env.scene_index)
        axes_row[-1].imshow(draw_path(scene_image, task.grid, revealed_cells))
        axes_row[-1].set_title(f"path on {task.name}")
        for axes in axes_row:
            axes.set(xticks=[], yticks=[])
    figure.savefig(output_path, dpi=100)


def evaluate_cascade(task: FixationTask, seed_count: int) -> tuple[np.ndarray, float]:
    """Run s-RUAP over all cells, discarding geometrically down to 10 prior scenes.

    Args:
        task: The task to evaluate.
        seed_count: The number of seeds, starting at 0.

    Returns:
        The retained fractions of the true class and of the other classes after each step, of shape
        [2, cells], and the accuracy of the majority vote of the last 10 scenes.
    """
    cell_count = task.features.shape[1]
    env, retained_fractions, is_correct = make_env(task, cell_count), [], []
    get_model = lru_cache(1)(lambda problem: InformationGainModel(problem.prior))

    def record_step(agent: Any, cell: int) -> None:
        step, prior_labels = env.state.step_counts.item(), task.labels[env.fold.prior_indices]
        model = get_model(env.problem)  # the agent's own model lags by one cell until its next act
        if step == 1:
            model.reset()
        model.reveal_cell(cell, task.features[env.scene_index, cell], agent.retained_counts[step])
        label = task.labels[env.scene_index]
        is_true_class = prior_labels == label
        is_retained = np.isin(np.arange(len(prior_labels)), model.retained_indices)
        retained_fractions.append(
            [is_retained[is_true_class].mean(), is_retained[~is_true_class].mean()]
        )
        if step == cell_count:
            is_correct.append(find_majority_label(model.retained_indices, prior_labels) == label)

    for seed in range(seed_count):
        run_rollout(env, resolve_agent("sruap", {"discard": "geometric"}), seed, record_step)
    mean_fractions = np.reshape(retained_fractions, (-1, cell_count, 2)).mean(axis=0).T
    return mean_fractions, float(np.mean(is_correct))


def plot_maintenance_rate(retained_fractions: np.ndarray, title: str, output_path: Path) -> None:
    """Plot the [2, cells] `retained_fractions` from `evaluate_cascade`."""
    figure = Figure(figsize=(5.5, 3.5), layout="constrained")
    axes = figure.add_subplot(
        title=title, xlabel="revealed cells", ylabel="retained fraction of the prior"
    )
    for curve, label in zip(retained_fractions, ("true class", "other classes")):
        axes.plot([1, *curve], marker=".", label=label)
    axes.legend(frameon=False)
    figure.savefig(output_path, dpi=110)


def measure_episode_seconds(task: FixationTask, prior_size: int, budget: int) -> float:
    """Return the median CPU seconds of one s-RUAP episode, including the environment.

    The prior consists of about `prior_size` jittered copies of the scenes of `task`.
    """
    rng = np.random.default_rng(0)
    indices = rng.integers(len(task.labels), size=prior_size * FOLD_COUNT // (FOLD_COUNT - 1))
    jitter = rng.uniform(0.9, 1.1, (len(indices), *task.features.shape[1:]))
    features = task.features[indices] * jitter
    env = make_env(FixationTask.from_arrays(features, task.labels[indices], task.grid), budget)
    observation, _ = env.reset(seed=0)
    agent, durations = resolve_agent("sruap").create_agent(env.problem, rng), []
    for _ in range(100):
        start_time = process_time()
        for _ in range(budget):
            observation, *_ = env.step(agent.act(observation))
        observation, _ = env.reset()
        durations.append(process_time() - start_time)
    return float(np.median(durations))


def print_timing(task: FixationTask) -> None:
    """Print s-RUAP's time per scene for two budgets and two prior sizes."""
    for budget in (GAIN_MAP_COUNT, task.action_count):
        small_ms, large_ms = (
            1e3 * measure_episode_seconds(task, prior_size, budget) for prior_size in (2000, 20_000)
        )
        print(
            f"{budget} cells: {small_ms:.2f} ms with 2,000 prior scenes and {large_ms:.2f} ms with "
            f"20,000, a ratio of {large_ms / small_ms:.1f}."
        )


def run_experiments(task_name: str, seed_count: int, output_directory: Path) -> None:
    """Run the planners, print their comparison, and write the figures to `output_directory`."""
    task, results_directory = alenv.load_task(task_name), output_directory / f"results-{task_name}"
    overrides = [
        "agent=random,puap,sruap",
        "agent.greedy=true,false",
        "agent.discard=halving,geometric",
        f"task={task_name}",
        f"seeds={seed_count}",
        f"budget={task.features.shape[1]}",
        f"out={results_directory}",
    ]
    with redirect_stdout(StringIO()):
        if cli.main(["run", "-m", *overrides]):
            raise SystemExit(1)
    current_records, _ = read_record_directory(results_directory)
    records = [
        record.select_seeds(range(seed_count))
        for record in group_by_task(current_records)[task.name]
    ]
    comparison = compare_agents(task.name, records, margin=0.01)
    print_report([comparison], margin=0.01)
    save_curves([comparison], [output_directory / "fig6.png"])
    plot_gain_maps(task, output_directory / "fig5.png")
    retained_fractions, accuracy = evaluate_cascade(task, seed_count)
    plot_maintenance_rate(retained_fractions, task.name, output_directory / "fig7.png")
    print(
        f"After 4 cells, the prior retains {retained_fractions[0, 3]:.0%} of the true class "
        f"and {retained_fractions[1, 3]:.0%} of the other classes."
    )
    print(f"The accuracy of the cascade classifier is {accuracy:.3f}.")


def main() -> None:
    """Parse the command line and run the experiments or the timing."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    default_task = "scenes8" if "scenes8" in list_prepared_tasks() else "sim-scenes"
    parser.add_argument("--task", default=default_task)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default="figures/fixation")
    parser.add_argument("--timing", action="store_true")
    arguments = parser.parse_args()
    if arguments.timing:
        print_timing(alenv.load_task(arguments.task))
    else:
        run_experiments(arguments.task, arguments.seeds, arguments.out)


if __name__ == "__main__":
    main()
