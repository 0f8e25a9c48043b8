"""Checkouts, extras and downloads under adverse conditions."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.fixtures.tasks import write_drive

ROOT = Path(__file__).parents[1]


def test_sweep_runs_in_a_checkout_without_symbolic_links(saved_tasks, cli, saved_figures):
    shutil.copytree(ROOT / "conf", "conf")
    Path("alenv").mkdir()
    for name in ("agents", "conf"):  # what Git writes with core.symlinks=false
        Path("alenv", name).write_text(f"../{name}")
    assert cli("run", "task=toy", "agent=random", "seeds=1", "budget=2").code == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_optuna_study_is_stored_in_sqlite_and_resumed(saved_tasks, cli, saved_figures):
    optuna = pytest.importorskip("optuna")
    command = (
        "run -m task=toy agent=udf agent.k=range(1,9) seeds=1 budget=2 hydra/sweeper=optuna "
        "hydra.sweeper.n_trials=2 hydra.sweeper.n_jobs=1 hydra.sweeper.study_name=udf "
        "hydra.sweeper.storage=sqlite:///study.db"
    )
    assert [cli(*command.split()).code for _ in range(2)] == [0, 0]
    assert len(optuna.load_study("udf", "sqlite:///study.db").trials) == 4


class TruncatingHubHandler(BaseHTTPRequestHandler):
    """Announces a file of 1,000 bytes, and closes the connection before sending its content."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "1000")
        self.send_header("ETag", '"0123"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_dropped_model_download_is_an_error_without_a_traceback(working_directory):
    pytest.importorskip("transformers")
    write_drive(3, mask_path=None)
    with ThreadingHTTPServer(("127.0.0.1", 0), TruncatingHubHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(working_directory / "hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1",
        }
        command = [sys.executable, "-m", "alenv", "suggest", "images"]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        server.shutdown()
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "facebook/dinov2-small" in result.stderr.splitlines()[-1]
