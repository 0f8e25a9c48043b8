"""Suite files, whose settings and metric derive from `EnvSettings` and `METRICS`."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from alenv import AlenvError
from alenv.config.registry import list_built_in_configs, read_yaml
from alenv.envs.metrics import METRICS
from alenv.envs.settings import EnvSettings
from alenv.records.suites import Suite

pytestmark = pytest.mark.usefixtures("working_directory")


def load_user_suite(**changes):
    """Write and load a suite. A change to None removes the key."""
    tasks = {"toy": {"fingerprint": "abc", "learner": "logistic"}}
    content = {"description": "Test.", "seeds": 2, "budget": 4, "tasks": tasks} | changes
    Path("conf/suite").mkdir(parents=True, exist_ok=True)
    Path("conf/suite/mine.yaml").write_text(
        json.dumps({key: value for key, value in content.items() if value is not None})
    )
    return Suite.from_name("mine")


@pytest.mark.parametrize("name", list_built_in_configs("suite"))
def test_built_in_suite_has_the_settings_of_its_file(name):
    content = read_yaml(list_built_in_configs("suite")[name])
    expected = EnvSettings(
        content["budget"],
        batch=content.get("batch", 1),
        examples=content.get("examples", 0),
        cost=content.get("cost"),
        region=content.get("region", "patch"),
    )
    suite = Suite.from_name(name)
    assert (suite.settings, suite.metric) == (expected, content.get("metric"))


def test_every_env_setting_is_a_suite_key():
    settings = EnvSettings(budget=6, batch=2, reach=1, examples=3, cost=0.1)
    assert load_user_suite(**asdict(settings)).settings == settings


@pytest.mark.parametrize("metric", METRICS)
def test_every_registered_metric_is_accepted(metric):
    assert load_user_suite(metric=metric).metric == metric


@pytest.mark.parametrize(
    ("changes", "expected_fragment"),
    [({"metric": "f1"}, "'f1'"), ({"budget": None}, "`budget`"), ({"cost": "high"}, "$.cost")],
)
def test_invalid_suite_raises_with_the_key_or_value(changes, expected_fragment):
    with pytest.raises(AlenvError) as error:
        load_user_suite(**changes)
    assert expected_fragment in str(error.value)


def test_other_fingerprint_raises_with_both_values():
    suite = load_user_suite()
    suite.check_fingerprint("toy", "abc")
    with pytest.raises(AlenvError, match=r"xyz.*abc"):
        suite.check_fingerprint("toy", "xyz")
