"""Compatibility with release 0.2.0, which wrote every file under `tests/format2`.

The tests use only the documented commands and names. The stored files must never be regenerated.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import alenv
from alenv.cli import main

FIXTURE_DIRECTORY = Path(__file__).parent / "format2"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
RECORD_PATHS = sorted((FIXTURE_DIRECTORY / "results").rglob("*.record.json"))
AGENT_EXTRAS = {"activeml": "skactiveml"}


@pytest.fixture(autouse=True)
def fixture_copy(tmp_path, monkeypatch):
    """Run each test in a copy of the fixtures, with their task store as the data directory."""
    shutil.copytree(FIXTURE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALENV_DATA", str(tmp_path / "data"))


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def compute_fingerprint(arguments):
    assert main(["prepare", *arguments, "--name", "fresh"]) == 0
    (manifest_path,) = Path("data/tasks").glob("fresh*.json")
    return alenv.load_task(manifest_path.stem).fingerprint


@pytest.mark.parametrize("name", EXPECTED["tasks"])
def test_stored_task_loads_and_saves_with_the_same_fingerprint(name):
    task = alenv.load_task(name)
    alenv.save_task(task, "copy")
    assert [task.fingerprint, alenv.load_task("copy").fingerprint] == EXPECTED["tasks"][name]


@pytest.mark.parametrize("case", EXPECTED["fingerprints"])
def test_prepared_task_has_the_released_fingerprint(case):
    expected = EXPECTED["fingerprints"][case]
    assert compute_fingerprint(expected["arguments"]) == expected["fingerprint"]


@pytest.mark.slow
@pytest.mark.parametrize("case", EXPECTED["network_fingerprints"])
def test_task_with_network_features_has_the_released_fingerprint(case):
    pytest.importorskip("transformers")
    expected = EXPECTED["network_fingerprints"][case]
    assert compute_fingerprint(expected["arguments"]) == expected["fingerprint"]


def test_stored_records_load_and_replay():
    results = alenv.load_results("results")
    assert len(results.groupby(["task", "agent"])) == len(RECORD_PATHS)
    assert results["score"].sum() == pytest.approx(EXPECTED["score_sum"])
    assert main(["verify", "results"]) == 0


@pytest.mark.parametrize("path", RECORD_PATHS, ids=lambda p: f"{p.parent.name}/{p.name[:-12]}")
def test_agent_takes_the_released_actions(path, monkeypatch, released_agent_rng):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, to, **__: Path(to).touch())
    stored = read_json(path)
    agent_name, task_name = stored["agent"]["name"], stored["task"]["name"]
    if agent_name in AGENT_EXTRAS:
        pytest.importorskip(AGENT_EXTRAS[agent_name])
    if (task_name, agent_name) == ("search", "foresight"):
        # With the lowest supported libraries, 0.2.0 itself selects other cells than it recorded.
        pytest.importorskip("sklearn", minversion=stored["libraries"]["scikit-learn"])
    overrides = [f"task={task_name}", f"agent={agent_name}", *EXPECTED["overrides"][task_name]]
    shutil.rmtree("results")
    assert main(["run", *overrides]) == 0
    (fresh_path,) = Path("results", task_name).glob("*.record.json")
    (fresh_run,), (stored_run,) = read_json(fresh_path)["runs"], stored["runs"]
    assert fresh_run["actions"] == stored_run["actions"]
    assert fresh_run.keys() == stored_run.keys()
    assert read_json(fresh_path).keys() == stored.keys()
    for metric, curve in stored_run["scores"].items():
        assert fresh_run["scores"][metric] == pytest.approx(curve, abs=1e-3)


def test_stored_detector_predicts_the_released_probabilities():
    detector = alenv.load_detector("suggestions")
    probabilities = detector.predict(np.asarray(Image.open("frames/frame0.png")))
    np.testing.assert_allclose(probabilities, EXPECTED["probabilities"], atol=1e-4)
    assert detector.mask(probabilities, (96, 64)).sum() == EXPECTED["mask_pixel_count"]


def test_stored_suggestions_directory_continues_from_its_labels_and_rounds():
    stored_detector = alenv.load_detector("suggestions")
    Path("suggestions/detector.json").unlink()
    assert main(["suggest", "frames", "--masks", "", "-k", "2"]) == 0
    retrained_detector = alenv.load_detector("suggestions")
    np.testing.assert_allclose(retrained_detector.weights, stored_detector.weights, atol=1e-3)
    rows = [
        line.split(",")[1]
        for path in sorted(Path("suggestions").glob("round-0?.csv"))
        for line in path.read_text(encoding="utf-8").splitlines()[1:]
    ]
    assert len({Path(row).name for row in rows}) == len(rows) == 6
