"""Every `EnvSpec` agrees with its environment and with the registries of settings and metrics."""

import gymnasium as gym
import pytest

from alenv.envs.metrics import METRICS
from alenv.envs.settings import SETTING_DEFAULTS
from alenv.envs.spec import ENV_SPECS, FIXATION_SPEC, QUERY_SPEC
from tests.fixtures.tasks import make_fixation_task, make_query_task
from tests.region.helpers import make_region_task

TASK_FACTORIES = {
    "query": make_query_task,
    "fixation": make_fixation_task,
    "region": make_region_task,
}


@pytest.mark.parametrize("kind", ENV_SPECS)
def test_environment_accepts_its_settings_and_reports_its_metrics(kind):
    spec = ENV_SPECS[kind]
    settings = {name: SETTING_DEFAULTS[name] for name in spec.setting_names}
    env = gym.make(spec.env_id, task=TASK_FACTORIES[kind](), **settings).unwrapped
    env.reset(seed=0)
    info = env.step(0)[4]
    assert (env.kind, env.budget) == (kind, spec.default_budget)
    assert info.keys() & METRICS.keys() == env.reference().keys() == set(spec.metric_names)
    assert info["score"] == info[spec.default_metric]


def test_unsupported_settings_exclude_defaults_and_unknown_names():
    settings = {"budget": 5, "batch": 2, "examples": 0, "reach": 1, "cost": 0.0, "metric": "ap"}
    assert QUERY_SPEC.find_unsupported_settings(settings) == ["cost", "reach"]
    assert FIXATION_SPEC.find_unsupported_settings(settings) == ["batch"]
