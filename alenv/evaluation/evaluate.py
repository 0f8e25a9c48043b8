"""Evaluates an agent from Python, without storing a record."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from alenv.config.learners import resolve_learner
from alenv.envs.settings import EnvSettings
from alenv.envs.spec import ENV_SPECS
from alenv.errors import AlenvError, Unfit, validate_choice
from alenv.evaluation.agent_factory import resolve_agent
from alenv.evaluation.rollout import make_env, resolve_settings, run_rollout
from alenv.tasks.loading import Task, resolve_task


def evaluate(
    agent: Any,
    task: str | Task,
    seeds: int | Iterable[int] = 10,
    budget: int | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    learner: Any = None,
    batch: int | None = None,
    examples: int = EnvSettings.examples,
    reach: int | None = EnvSettings.reach,
    cost: float | None = EnvSettings.cost,
    region: str = EnvSettings.region,
    labelling_cost: str = EnvSettings.labelling_cost,
    label_noise: float = EnvSettings.label_noise,
    initial_region_count: int = EnvSettings.initial_region_count,
    metric: str | None = None,
) -> pd.DataFrame:
    """Run an agent on a task and return its learning curves.

    Args:
        agent: A name, a class, or a function that takes `(problem, rng)`.
        task: A name from `alenv list`, or a task.
        seeds: The number of seeds, starting at 0, or the seeds themselves.
        budget: The budget of an episode. The default is 20 images, 200 tiles, 800 patches or 4
            cells.
        params: Changes to the agent's parameters. Dotted keys, nested `_target_`s and
            interpolations work as in `alenv run`.
        learner: A name, a config with a `_target_`, or a scikit-learn classifier. The default is
            the task's own.
        batch: The number of picks after which their labels arrive. The default is 1 in image query;
            in region query it depends on `region` and `budget`.
        examples: Image query only: the number of obstacle frames that are labelled initially.
        reach: Fixation only: the maximum distance of a move, in cells.
        cost: Fixation only: the cost of each cell. With a cost, the agent may stop early.
        region: Region query only: "patch", "image", or a tile of patches such as "4x4".
        labelling_cost: Region query only: the unit of the budget, "regions" or "clicks".
        label_noise: Region query only: the probability that a revealed label is wrong.
        initial_region_count: Region query only: the number of regions labelled initially.
        metric: The metric of the `score` column, and of an oracle's `hidden.score`. The default is
            "auc" for image query and "miou" for region query.

    Returns:
        One row for each seed and step, with the columns `task`, `agent`, `access`, `seed`, `step`
        and `score`. The environment's other metrics, such as `ap`, have a column each. For
        fixation, `score` is the accuracy minus the cost of the cells seen. For region query, `step`
        is the amount of the budget that has been spent.

    Raises:
        Unfit: If the agent, the learner or a setting does not apply to the task.
        AlenvError: If an argument is invalid, or the agent selects an illegal action.

    Example:
        >>> curves = alenv.evaluate("udf", "sim-course", seeds=2, params={"k": 4})
        >>> curves.groupby("step").score.mean()
    """
    task = resolve_task(task)
    seed_list = list(range(seeds) if isinstance(seeds, Integral) else seeds)  # type: ignore[arg-type]
    if not seed_list:
        raise AlenvError(f"seeds must be a positive count or a non-empty iterable, not {seeds!r}.")
    env_spec = ENV_SPECS[task.kind]
    metric = validate_choice("metric", metric or env_spec.default_metric, env_spec.metric_names)
    settings = asdict(
        resolve_settings(
            task,
            budget=budget,
            batch=batch,
            reach=reach,
            examples=examples,
            cost=cost,
            region=region,
            labelling_cost=labelling_cost,
            label_noise=label_noise,
            initial_region_count=initial_region_count,
        )
    )
    budget = settings["budget"]
    context = settings | {"seeds": len(seed_list), "first_seed": seed_list[0]}
    agent_factory = resolve_agent(agent, params, context)
    if isinstance(learner, str):
        learner = resolve_learner(task.learner, learner, context=context)
    try:
        env = make_env(task, learner=learner, metric=metric, **settings)
        results = [run_rollout(env, agent_factory, seed) for seed in seed_list]
    except Unfit as error:
        raise Unfit(f"{agent_factory.label} cannot run on {task.name}: {error}.") from None
    columns = {
        "task": task.name,
        "agent": agent_factory.label,
        "access": agent_factory.access,
        "seed": np.repeat(seed_list, budget),
        "step": np.tile(range(1, budget + 1), len(results)),
        "score": np.concatenate([result.scores.mean(axis=0) for result in results]),
    }
    for name in (name for name in env_spec.metric_names if name != metric):
        columns[name] = np.concatenate([result.metrics[name].mean(axis=0) for result in results])
    return pd.DataFrame(columns)
