"""Trains MaskablePPO on simulated worlds, exports it as an agent, and tests it on held-out worlds.

    python benchmarks/train_ppo.py query --out policy.json
    alenv run -m task=sim-course agent=random,ppo_query agent.weights=policy.json

Requires the rl extra. One network scores every candidate, so the policy is invariant to row order.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn

from alenv.agent import Observation, random_legal
from alenv.envs.spec import ENV_SPECS
from alenv.evaluation.agent_factory import AgentFactory, resolve_agent
from alenv.evaluation.rollout import make_env, run_rollout, run_single_threaded
from alenv.reporting.formatting import format_interval, format_signed
from alenv.reporting.statistics import Estimate
from alenv.rl.candidates import Candidates, Shortlist
from alenv.rl.worlds import training_worlds
from alenv.utils.files import write_json

CANDIDATE_COUNT, HIDDEN_SIZE, ENV_COUNT = 16, 32, 4
DEFAULT_STEP_COUNTS = {"query": 60_000, "fixation": 600_000}
FIRST_TEST_WORLD = 2000


def build_mlp(input_size: int) -> nn.Sequential:
    """Build two fully connected tanh layers of `HIDDEN_SIZE` units."""
    return nn.Sequential(
        nn.Linear(input_size, HIDDEN_SIZE),
        nn.Tanh(),
        nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
        nn.Tanh(),
    )


class RowMlpExtractor(nn.Module):
    """Stable-Baselines3's MLP extractor, with weights that all rows of the table share.

    Its methods take flattened tables, of shape [batch, CANDIDATE_COUNT * row_size].

    Args:
        row_size: The number of statistics in a row.
    """

    latent_dim_pi, latent_dim_vf = CANDIDATE_COUNT, HIDDEN_SIZE

    def __init__(self, row_size: int) -> None:
        super().__init__()
        self.actor = build_mlp(row_size).append(nn.Linear(HIDDEN_SIZE, 1))
        self.critic = build_mlp(row_size)

    def forward(self, tables: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the results of `forward_actor` and `forward_critic`."""
        return self.forward_actor(tables), self.forward_critic(tables)

    def forward_actor(self, tables: torch.Tensor) -> torch.Tensor:
        """Return the logit of each row, of shape [batch, CANDIDATE_COUNT]."""
        return self.actor(tables.unflatten(1, (CANDIDATE_COUNT, -1))).squeeze(2)

    def forward_critic(self, tables: torch.Tensor) -> torch.Tensor:
        """Return the value features, averaged over the rows, of shape [batch, HIDDEN_SIZE]."""
        return self.critic(tables.unflatten(1, (CANDIDATE_COUNT, -1))).mean(dim=1)


class RowPolicy(MaskableActorCriticPolicy):
    """A maskable actor-critic policy on `RowMlpExtractor`."""

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = RowMlpExtractor(self.features_dim // CANDIDATE_COUNT)

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.action_net = nn.Identity()  # the extractor already outputs the logits


class RandomCandidate:
    """An agent that selects a random candidate, which is the baseline of an untrained policy."""

    access = "prior"

    def __init__(self, problem: Any, rng: np.random.Generator) -> None:
        self.rng, self.shortlist = rng, Shortlist(problem, rng, CANDIDATE_COUNT)

    def act(self, observation: Observation) -> int:
        """Return the action of a random row that is in use."""
        actions, _ = self.shortlist(observation)
        return actions[random_legal(actions >= 0, self.rng)]


def train_policy(kind: str, tasks: list[Any], step_count: int) -> MaskablePPO:
    """Train a policy for the environment `kind` on `tasks`, for at least `step_count` steps."""
    # A query episode has 20 noisy steps, which are learned faster from discounted gains.
    reward, gamma = ("gain", 0.7) if kind == "query" else ("mean", 1.0)

    def make_training_env(index: int) -> gym.Env:
        env = gym.make(ENV_SPECS[kind].env_id, task=tasks[index::ENV_COUNT] or tasks, reward=reward)
        return Candidates(env, CANDIDATE_COUNT)

    model = MaskablePPO(
        RowPolicy,
        DummyVecEnv([partial(make_training_env, index) for index in range(ENV_COUNT)]),
        learning_rate=1e-3,
        n_steps=320,
        batch_size=320,
        n_epochs=4,
        gamma=gamma,
        gae_lambda=0.8,
        seed=1000,
    )
    return model.learn(step_count)


def save_policy(model: MaskablePPO, path: Path) -> None:
    """Write the actor's weights to `path`, in the JSON format that agents/ppo.py reads."""
    layers = [
        [parameter.detach().double().numpy().round(5).tolist() for parameter in layer.parameters()]
        for layer in model.policy.mlp_extractor.actor
        if isinstance(layer, nn.Linear)
    ]
    write_json(path, {"candidates": CANDIDATE_COUNT, "layers": layers})


def estimate_gains(kind: str, weights_path: Path, tasks: list[Any]) -> dict[str, Estimate]:
    """Estimate the policy's gain over each baseline, with the world as the sampling unit."""
    seeds = range(1000, 1010 if kind == "query" else 1001)

    def compute_mean_scores(factory: AgentFactory) -> np.ndarray:
        return np.array(
            [
                np.mean([run_rollout(make_env(task), factory, seed).scores for seed in seeds])
                for task in tasks
            ]
        )

    scores = compute_mean_scores(resolve_agent(f"ppo_{kind}", {"weights": str(weights_path)}))
    baselines = {"RANDOM": "random", "a random candidate": RandomCandidate}
    units = np.arange(len(tasks))
    return {
        name: Estimate.from_samples(units, scores - compute_mean_scores(resolve_agent(agent)))
        for name, agent in baselines.items()
    }


def main() -> None:
    """Train a policy unless --test is set, and print its gains on held-out worlds."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kind", choices=list(DEFAULT_STEP_COUNTS))
    parser.add_argument("--out", type=Path, default="policy.json", help="the weights file to write")
    parser.add_argument("--steps", type=int, help=f"training steps; default: {DEFAULT_STEP_COUNTS}")
    parser.add_argument(
        "--worlds", type=int, default=12, help="the number of training worlds, and of test worlds"
    )
    parser.add_argument("--test", type=Path, metavar="WEIGHTS", help="test without training")
    arguments = parser.parse_args()
    kind = arguments.kind
    if not arguments.test:
        training_tasks = training_worlds(kind, arguments.worlds)
        step_count = arguments.steps or DEFAULT_STEP_COUNTS[kind]
        torch.set_num_threads(1)
        start_time = time.perf_counter()
        with run_single_threaded():
            save_policy(train_policy(kind, training_tasks, step_count), arguments.out)
        print(f"Trained for {time.perf_counter() - start_time:.0f} s and wrote {arguments.out}.")
    test_tasks = training_worlds(kind, arguments.worlds, FIRST_TEST_WORLD)
    for name, gain in estimate_gains(kind, arguments.test or arguments.out, test_tasks).items():
        print(
            f"Gain over {name} on {len(test_tasks)} held-out worlds: "
            f"{format_signed(gain.mean)} ({format_interval(gain)}), p = {gain.p_value:.2g}"
        )


if __name__ == "__main__":
    main()
