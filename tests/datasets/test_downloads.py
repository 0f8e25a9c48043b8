"""Downloads from an HTTP server that the tests start on the loopback interface."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

import alenv
from alenv.datasets.scene_layouts import find_scenes8_scenes
from alenv.datasets.scenes import hash_scenes
from alenv.media.files import find_files
from alenv.tasks import registry, store
from tests.fixtures.datasets import write_image, write_scenes8

TRUNCATED_BODY = b"truncated"  # sent with the Content-Length of the whole archive


@pytest.fixture
def server(empty_data_directory, monkeypatch):
    """Serves a synthetic scenes8, after each of `failures`: a status code or a response body."""
    write_scenes8(Path("repository/data/MIT_split"))
    write_image(7, "repository/figures/coast_1.jpg")
    archive = Path(shutil.make_archive("pinned", "zip", ".", "repository")).read_bytes()
    config = registry.read_dataset_config("scenes8")
    state = SimpleNamespace(failures=[], request_count=0, config=config)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.request_count += 1
            response = state.failures.pop(0) if state.failures else archive
            if isinstance(response, int):
                return self.send_error(response)
            self.send_response(200)
            content_length = len(archive if response == TRUNCATED_BODY else response)
            self.send_header("Content-Length", content_length)
            self.end_headers()
            return self.wfile.write(response)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{http_server.server_port}/a.zip"
        config["download"] = {state.url: "/MIT_split/"}
        config["content_hash"] = hash_scenes(find_scenes8_scenes(find_files("repository/data")))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(registry, "read_dataset_config", lambda _: config)
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
        yield state
        http_server.shutdown()


def assert_prepares_scenes8(cli):
    result = cli("prepare", "scenes8")
    assert result.code == 0
    assert len(result.out.splitlines()) == 1  # no warning about unpinned files
    task = alenv.load_task("scenes8")
    assert (len(task.labels), len(task.classes)) == (6, 2)


def test_download_is_retried_and_reused_for_other_features(cli, server):
    server.failures = [503, TRUNCATED_BODY]
    assert_prepares_scenes8(cli)
    assert server.request_count == 3
    assert cli("prepare", "scenes8", "--features", "rich").code == 0
    assert (server.request_count, store.list_task_names()) == (3, ["scenes8", "scenes8-rich"])


@pytest.mark.parametrize(("status", "reason"), [(404, "Not Found"), (429, "Too Many Requests")])
def test_download_error_contains_the_url_and_status(
    cli_error, server, empty_data_directory, status, reason
):
    server.failures = [status] * 4
    message = cli_error("prepare", "scenes8")
    assert server.url in message
    assert f"{status} {reason}" in message
    assert not [p for p in empty_data_directory.rglob("*") if p.is_file() and p.stat().st_size]


def test_response_that_is_not_an_archive_is_not_cached(cli, server):
    server.failures = [b"<html>Sign in to this network</html>"]
    result = cli("prepare", "scenes8")
    assert result.code == 1
    assert server.url in result.err
    assert_prepares_scenes8(cli)


def test_download_with_another_hash_is_neither_prepared_nor_cached(
    cli, server, empty_data_directory
):
    actual_hash, server.config["content_hash"] = server.config["content_hash"], "pinned-hash"
    result = cli("prepare", "scenes8")
    assert result.code == 1
    assert actual_hash in result.err
    assert "pinned-hash" in result.err
    assert not store.list_task_names()
    assert not list(empty_data_directory.glob("downloads/*"))
