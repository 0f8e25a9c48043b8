"""The schema and the help of `alenv run`, which derive from `EnvSettings`, and other help pages."""

import pytest
import yaml

from alenv.envs.settings import SETTING_DESCRIPTIONS


def test_composed_config_has_the_documented_defaults(cli):
    config = yaml.safe_load(cli("run", "--cfg", "job").out)
    assert {key: value for key, value in config.items() if key not in ("task", "agent")} == {
        "learner": {},
        "suite": None,
        "part": None,
        "out": "results",
        "seeds": None,
        "first_seed": 0,
        "budget": None,
        "batch": None,
        "examples": 0,
        "reach": None,
        "cost": None,
        "region": "patch",
        "labelling_cost": "regions",
        "label_noise": 0.0,
        "initial_region_count": 0,
        "inputs": [],
        "fresh": False,
    }


@pytest.mark.parametrize("override", ["budget=1.5", "examples=null", "reach=far", "cost=high"])
def test_env_setting_of_the_wrong_type_is_rejected(cli_error, override):
    assert override in cli_error("run", "--cfg", "job", override)


def test_help_lists_every_env_setting(cli, capsys):
    with pytest.raises(SystemExit):
        cli("run", "--help")
    help_text = capsys.readouterr().out
    for name, description in SETTING_DESCRIPTIONS.items():
        assert f"  {name}=" in help_text
        assert description in help_text


@pytest.mark.parametrize(
    "command",
    [
        "list",
        "run",
        "report",
        "prepare",
        "prepare ycor",
        "prepare masks",
        "prepare scenes",
        "check",
        "submit",
        "verify",
        "board",
        "suggest",
    ],
)
def test_every_command_has_help(cli, capsys, command):
    with pytest.raises(SystemExit) as exit_info:
        cli(*command.split(), "--help")
    assert exit_info.value.code == 0
    assert f"usage: alenv {command}" in capsys.readouterr().out
