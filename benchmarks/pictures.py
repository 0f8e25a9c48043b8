"""Render the manual's images into docs/images, using only simulated data.

labelling.py renders the image of `alenv suggest`, and the paper scripts render their own figures.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from alenv import cli
from alenv.agents.foresight import Foresight
from alenv.agents.scout import Scout
from alenv.envs.spec import ENV_SPECS
from alenv.labels import is_positive
from alenv.query.observation import get_pick_labels

REPOSITORY_ROOT = Path(__file__).parents[1]
IMAGE_DIRECTORY = REPOSITORY_ROOT / "docs" / "images"


def render_episode(agent_class: Any, task_name: str, max_step_count: int, seed: int) -> None:
    """Run an agent, and save the environment's rendering of the last step as `<kind>.jpg`."""
    env_id = ENV_SPECS[agent_class.kind].env_id
    env = gym.make(env_id, task=task_name, render_mode="rgb_array").unwrapped
    observation, _ = env.reset(seed=seed)
    agent = agent_class(env.get_problem("prior"), np.random.default_rng(seed))
    for step in range(1, max_step_count + 1):
        action = agent.act(observation)
        observation, *_ = env.step(action)
        if env.kind == "query" and step > 11:
            positive_patch_count = is_positive(get_pick_labels(observation)[-1]).sum()
            if positive_patch_count > 3:
                break  # the rendered frame should contain an obstacle
    env.show(agent.explain(action))
    Image.fromarray(env.render()).save(IMAGE_DIRECTORY / f"{env.kind}.jpg", quality=90)


def render_comparison() -> None:
    """Save the `alenv report` figure for five entries of the simulated query suite."""
    suite_directory = REPOSITORY_ROOT / "leaderboard" / "entries" / "query-sim-v1"
    agents = ["random", "manual", "udf", "qbbag", "scout"]
    with TemporaryDirectory() as output_directory:
        cli.main(["report", str(suite_directory), "--agents", *agents, "--out", output_directory])
        shutil.copyfile(Path(output_directory, "curves.png"), IMAGE_DIRECTORY / "comparison.png")


if __name__ == "__main__":
    render_episode(Scout, "sim-course", max_step_count=20, seed=1000)
    render_episode(Foresight, "sim-scenes", max_step_count=4, seed=1003)
    render_comparison()
