"""Optional dependencies and lazy imports of the commands."""

import subprocess
import sys

import pytest

from tests.fixtures.tasks import write_drive


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("huggingface_hub", "dinov2", "suggest images --model absent"),
        ("hydra_plugins.hydra_optuna_sweeper", "optuna", "run -m hydra/sweeper=optuna"),
        ("skactiveml.pool", "activeml", "run task=toy agent=activeml"),
        (
            "hydra_plugins.hydra_submitit_launcher",
            "cluster",
            "run -m hydra/launcher=submitit_slurm",
        ),
    ],
)
def test_missing_extra_error_contains_the_install_command(
    saved_tasks, cli_error, monkeypatch, module, extra, arguments
):
    write_drive(2)
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install -e '.[{extra}]'" in cli_error(*arguments.split())


def test_list_command_imports_no_heavy_library():
    script = "import sys; from alenv.cli import main; main(['list']); print(*sys.modules)"
    tokens = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "digits" in tokens
    assert not {"numba", "pandas", "scipy", "sklearn", "matplotlib", "torch"} & set(tokens)
