"""Manifests read and write the JSON that earlier releases stored."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import alenv
from alenv.tasks.manifest import parse_manifest

TESTS_DIRECTORY = Path(__file__).parents[1]
FORMAT_2_DIRECTORY = TESTS_DIRECTORY / "format2" / "data" / "tasks"


@pytest.fixture
def format_1_manifest_path(empty_data_directory):
    """The query task's manifest, in a data directory with the two format 1 tasks."""
    shutil.copytree(TESTS_DIRECTORY / "format1" / "data", empty_data_directory)
    return empty_data_directory / "tasks" / "toy-query.json"


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", ["drive", "fixation", "query", "search"])
def test_format_2_manifest_round_trips(name):
    document = json.loads((FORMAT_2_DIRECTORY / f"{name}.json").read_text())
    # Compare as text, because 400 and 400.0 are equal but give different fingerprints.
    actual = json.dumps(parse_manifest(document).to_json(), sort_keys=True)
    assert actual == json.dumps(document, sort_keys=True)


@pytest.mark.usefixtures("format_1_manifest_path", "released_agent_rng")
def test_format_1_tasks_load_and_keep_their_fingerprints_when_saved():
    scores = alenv.evaluate("coreset", "toy-query", 1, 3).score
    assert np.allclose(scores, [0.9452, 0.9442, 0.9495], atol=1e-3)
    assert alenv.load_task("toy-scenes").features.shape == (30, 6, 4)
    fingerprints = {"toy-query": "d34624ae99e2bc7c", "toy-scenes": "da3f7edb50768cca"}
    for name, expected in fingerprints.items():
        alenv.save_task(alenv.load_task(name), name)
        assert alenv.load_task(name).fingerprint == expected


@pytest.mark.parametrize(
    ("changes", "expected_learner"),
    [
        ({}, ("logistic", {})),
        ({"C": 0.3, "components": 2}, ("logistic", {"C": 0.3, "components": 2})),
        ({"views": {"colour": [0, 1], "dinov2": [2, 3, 4]}}, ("wide", {})),
    ],
)
def test_format_1_learner_is_migrated(format_1_manifest_path, changes, expected_learner):
    update_json(format_1_manifest_path, **changes)
    assert alenv.load_task("toy-query").learner == expected_learner


@pytest.mark.parametrize(
    ("key", "value"),
    [("format", 3), ("kind", "unknown"), ("grid", [3]), ("folder", None), ("draw", "all")],
)
def test_invalid_manifest_error_names_the_file_and_key(format_1_manifest_path, key, value):
    update_json(format_1_manifest_path, **{key: value})
    with pytest.raises(alenv.AlenvError, match=rf"toy-query\.json.*{key}"):
        alenv.load_task("toy-query")
