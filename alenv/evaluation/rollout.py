"""The episode loop that `alenv run`, `evaluate`, replay and `alenv check` share."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np
from threadpoolctl import ThreadpoolController

from alenv.agent import Observation, RandomPick
from alenv.envs.common import validate_action
from alenv.envs.settings import SETTING_NAMES, EnvSettings
from alenv.envs.spec import ENV_SPECS, FIXATION_SPEC, REGION_SPEC
from alenv.errors import AlenvError, Unfit, validate_integer
from alenv.evaluation.agent_factory import AgentFactory
from alenv.records.run import SCORE_DECIMALS, Run
from alenv.region.config import resolve_region_settings
from alenv.tasks.loading import Task
from alenv.tasks.region_task import RegionTask


@dataclass(frozen=True)
class RolloutResult:
    """The result of one seed: one query episode, or one fixation episode for each scene.

    Every array has the shape [episodes, budget]. After an early stop, `actions` is padded with -1
    and the scores with their last value. In region query, scores are indexed by cost, not by step.

    Attributes:
        seed: The seed of the environment and the agent.
        actions: The action at each step.
        scores: The score from which the reward is computed.
        metrics: The value of each of the environment's metrics.
        action_ids: The actions of each episode as a record stores them, without padding.
        scenes: The scene index of each episode. Empty for image query.
        groups: The near-duplicate group of each scene, if the task has groups.
        seconds: The time spent in the agent's constructor and `act`.
        first_obstacle: The step at which an obstacle was first labelled, or None.
        random_picks: The number of actions that were drawn at random instead of by score.
        initial_metrics: For region query, each metric before the first step.
        class_iou: For region query, the final IoU of each class in the test set.
    """

    seed: int
    actions: np.ndarray
    scores: np.ndarray
    metrics: dict[str, np.ndarray]
    action_ids: list[list[int]]
    scenes: list[int]
    groups: list[int] | None
    seconds: float
    first_obstacle: int | None
    random_picks: int
    initial_metrics: dict[str, float] | None = None
    class_iou: dict[str, float] | None = None

    def to_run(self, reference: dict[str, float] | None = None) -> Run:
        """Convert the result to its stored form, with scores averaged over episodes and rounded.

        Args:
            reference: Each metric with everything labelled or seen, if the run should store it.
        """
        correct = None
        if self.scenes:
            digits = np.where(self.metrics["accuracy"] > 0, "1", "0").tolist()
            correct = ["".join(row[: len(ids)]) for row, ids in zip(digits, self.action_ids)]
        curves = {name: values.mean(axis=0) for name, values in self.metrics.items()}
        spent = None
        if self.initial_metrics:  # scores change only once a batch, so only the changes are stored
            curves = {name: np.r_[self.initial_metrics[name], curves[name]] for name in curves}
            has_changed = np.diff(list(curves.values()), prepend=np.inf).any(axis=0)
            spent = np.flatnonzero(has_changed).tolist()
            curves = {name: curve[spent] for name, curve in curves.items()}
        return Run(
            seed=self.seed,
            actions=self.action_ids,
            scores={name: curve.round(SCORE_DECIMALS).tolist() for name, curve in curves.items()},
            seconds=round(self.seconds, 5),
            scenes=self.scenes or None,
            correct=correct,
            reference=_to_stored_scores(reference),
            first_obstacle=self.first_obstacle,
            random_picks=self.random_picks,
            groups=self.groups,
            spent=spent,
            class_iou=_to_stored_scores(self.class_iou),
        )


def _to_stored_scores(scores: dict[str, float] | None) -> dict[str, float] | None:
    return scores and {name: round(score, SCORE_DECIMALS) for name, score in scores.items()}


@dataclass
class _EpisodeTrace:
    infos: list[dict[str, Any]]  # the `info` of the reset, then that of each step
    actions: list[int] = field(default_factory=list)


def resolve_settings(task: Task, **settings: Any) -> EnvSettings:
    """Fill in the settings whose defaults depend on the task.

    Args:
        task: A task of any kind.
        **settings: Fields of `EnvSettings`. A missing key or None selects the default.

    Raises:
        AlenvError: If a setting of a region task is invalid.
    """
    env_spec = ENV_SPECS[task.kind]
    values = {name: value for name, value in settings.items() if value is not None}
    if not isinstance(task, RegionTask):
        values.setdefault("budget", min(env_spec.default_budget, task.action_count))
        return EnvSettings(**values)
    supported_names = {"budget", *env_spec.setting_names}
    unsupported = {name: values.pop(name) for name in values.keys() - supported_names}
    return replace(resolve_region_settings(task, **values), **unsupported)


def make_env(task: Task, budget: int | None = None, learner: Any = None, **arguments: Any) -> Any:
    """Create the unwrapped environment for a task.

    Args:
        task: A task of any kind.
        budget: The budget of an episode. The default depends on the task.
        learner: Anything that `create_learner_factory` accepts. The default is the task's own.
        **arguments: Further arguments of the environment. None selects the default of a setting or
            of `metric`. A setting of another environment may be passed if it is at its default.

    Raises:
        Unfit: If a setting of another environment is not at its default.
    """
    env_spec = ENV_SPECS[task.kind]
    values = {name: arguments.pop(name) for name in arguments.keys() & SETTING_NAMES}
    settings = asdict(resolve_settings(task, budget=budget, **values))
    if unsupported := env_spec.find_unsupported_settings(settings):
        raise Unfit(f"{unsupported[0]} is not a setting of {env_spec.name} tasks")
    if arguments.get("metric") in (None, env_spec.default_metric):
        arguments.pop("metric", None)  # an environment with one metric has no such argument
    arguments |= {name: settings[name] for name in ("budget", *env_spec.setting_names)}
    env_class = gym.envs.registration.load_env_creator(str(gym.spec(env_spec.env_id).entry_point))
    return env_class(task=task, learner=learner, **arguments)


def create_agent_rng(seed: int, agent_index: int) -> np.random.Generator:
    """Create the generator of a seed's agent number `agent_index`.

    A generator exposes its entropy, and the seed determines the shuffle that hides the order of a
    drive's frames. So the entropy is a cryptographic hash of the seed.
    """
    digest = hashlib.sha256(f"agent {seed} {agent_index}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def run_rollout(
    env: Any,
    agent_factory: AgentFactory,
    seed: int,
    on_step: Callable[[Any, int], object] | None = None,
) -> RolloutResult:
    """Run all episodes of one seed, on one thread.

    The agent receives only observations, because the reward and `info` would leak the test set.

    Args:
        env: An environment from `make_env`.
        agent_factory: Creates one agent for each pool or fold.
        seed: A non-negative integer that seeds both the environment and the agent.
        on_step: Called with the agent and its action after each step.

    Raises:
        Unfit: If the agent does not support the task.
        AlenvError: If the agent selects an invalid or masked action.
    """
    agent_factory.check_task_kind(env.kind)
    label, has_scenes = agent_factory.label, env.kind == FIXATION_SPEC.name
    episodes: list[_EpisodeTrace] = []
    scenes: list[int] = []
    problem, agent_count, agent_seconds, random_pick_count = None, 0, 0.0, 0
    with run_single_threaded():
        while not episodes or len(episodes) < env.episode_count:
            reset_seed = None if episodes else validate_integer("seed", seed, 0)
            observation, info = env.reset(seed=reset_seed)
            episodes.append(episode := _EpisodeTrace([info]))
            if has_scenes:
                scenes.append(env.scene_index)
            if env.problem is not problem:  # each pool or fold gets a new agent
                problem, agent_problem = env.problem, env.get_problem(agent_factory.access)
                rng = create_agent_rng(seed, agent_count)
                start_time = perf_counter()
                agent = agent_factory.create_agent(agent_problem, rng)
                agent_seconds += perf_counter() - start_time
                agent_count += 1
            terminated = False
            while not terminated:
                step, start_time = len(episode.infos), perf_counter()
                action = select_action(agent, observation, label, step)
                agent_seconds += perf_counter() - start_time
                random_pick_count += isinstance(action, RandomPick)
                observation, _, terminated, _, info = env.step(action)
                _check_action_was_legal(info, label, step, action)
                episode.actions.append(action)
                episode.infos.append(info)
                if on_step:
                    on_step(agent, action)
    return _build_result(env, int(seed), episodes, scenes, agent_seconds, random_pick_count)


def select_action(agent: Any, observation: Observation, label: str, step: int) -> int:
    """Call `agent.act` and validate the type and range of its result.

    Args:
        agent: The agent.
        observation: The current observation.
        label: The agent's label, for error messages.
        step: The 1-based step, for error messages.

    Returns:
        The action. A `RandomPick` keeps its type.

    Raises:
        AlenvError: If the action is invalid or the agent raises `AlenvError`. `label` and `step`
            are prefixed to the message, except for `Unfit`.
    """
    try:
        raw_action = agent.act(observation)
        action = validate_action(raw_action, len(observation["action_mask"]))
    except Unfit:
        raise
    except AlenvError as error:
        raise AlenvError(f"{label}, step {step}: {error}") from None
    return raw_action if isinstance(raw_action, RandomPick) else action


def replay_actions(env: Any, action_ids: Sequence[Sequence[int]], seed: int) -> RolloutResult:
    """Score stored actions without the agent that selected them.

    Args:
        env: An environment from `make_env`.
        action_ids: The action ids of each episode, as in `Run.actions`.
        seed: The seed of the stored run.

    Raises:
        AlenvError: If an action is illegal, or the episodes end at other steps than stored.
    """
    stored_ids = [action_id for episode in action_ids for action_id in episode]
    remaining_ids = iter(stored_ids)

    class ReplayAgent:
        def __init__(self, problem: Any, rng: np.random.Generator) -> None:
            actions = np.flatnonzero(np.isin(env.action_ids, stored_ids))
            self.action_by_id = dict(zip(env.action_ids[actions].tolist(), actions.tolist()))

        def act(self, observation: Observation) -> int:
            if (action_id := next(remaining_ids, None)) not in self.action_by_id:
                raise AlenvError(f"{action_id} is not among the action ids of seed {seed}.")
            return self.action_by_id[action_id]

    result = run_rollout(env, AgentFactory("The record", ReplayAgent, "none", (), ()), seed)
    if result.action_ids != [list(episode) for episode in action_ids]:
        raise AlenvError("The record's episode lengths differ from those of the replay.")
    return result


def compute_reference(env: Any) -> dict[str, float] | None:
    """Compute each metric with everything labelled or seen, for the last seed that `env` ran."""
    with run_single_threaded():
        return env.reference()


def run_single_threaded() -> AbstractContextManager:
    """Return a context manager that limits BLAS and OpenMP to one thread.

    BLAS gives bitwise different results on two threads, and is much slower on a busy machine.
    """
    return _get_thread_pool_controller(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _get_thread_pool_controller(module_count: int) -> ThreadpoolController:
    """`module_count` is the cache key, because any import may load another thread pool."""
    import scipy.linalg  # noqa: F401 (SciPy has its own BLAS, which is detected only once loaded)

    return ThreadpoolController()


def _check_action_was_legal(info: dict[str, Any], label: str, step: int, action: int) -> None:
    if info["repeated"] or info.get("out_of_reach"):
        reason = "was already picked" if info["repeated"] else "is out of reach"
        raise AlenvError(
            f"{label}, step {step}: action {action} {reason}. "
            "Expected an action at which observation['action_mask'] is 1."
        )


def _build_result(
    env: Any,
    seed: int,
    episodes: list[_EpisodeTrace],
    scenes: list[int],
    agent_seconds: float,
    random_pick_count: int,
) -> RolloutResult:
    is_region, infos = env.kind == REGION_SPEC.name, episodes[0].infos
    metric_names = ENV_SPECS[env.kind].metric_names

    def stack_curves(key: str) -> np.ndarray:
        if is_region:
            spent, scores = ([info[name] for info in infos] for name in ("spent", key))
            return env.settings.expand_curve(spent, scores)[None]
        rows = ([info[key] for info in episode.infos[1:]] for episode in episodes)
        return np.array([row + row[-1:] * (env.budget - len(row)) for row in rows], float)

    action_ids = env.action_ids
    groups = env.fold.task.groups if scenes else None
    action_rows = [episode.actions for episode in episodes]
    obstacle_steps = (step for step, info in enumerate(infos) if info.get("obstacle_found"))
    return RolloutResult(
        seed=seed,
        actions=np.array([row + [-1] * (env.budget - len(row)) for row in action_rows]),
        scores=stack_curves("score"),
        metrics={name: stack_curves(name) for name in metric_names},
        action_ids=[action_ids[row].tolist() for row in action_rows],
        scenes=scenes,
        groups=None if groups is None else groups[scenes].tolist(),
        seconds=agent_seconds,
        first_obstacle=next(obstacle_steps, None),
        random_picks=random_pick_count,
        initial_metrics={name: infos[0][name] for name in metric_names} if is_region else None,
        class_iou=infos[-1].get("class_iou"),
    )
