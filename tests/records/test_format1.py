"""Migration of format 1 records."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import alenv
from alenv.evaluation.job import Job
from alenv.evaluation.replay import replay_record
from alenv.records.record import read_record
from alenv.records.store import find_record_paths
from alenv.utils.files import hash_json
from tests.fixtures.tasks import make_query_task

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "format1"


def test_released_records_load_and_replay(cli, monkeypatch):
    shutil.copytree(FORMAT_1_DIRECTORY, "old")
    monkeypatch.setenv("ALENV_DATA", "old/data")
    row_counts = alenv.load_results("old/results").groupby("task").size().to_dict()
    assert row_counts == {"toy-query": 6, "toy-scenes": 6}
    replayed = [replay_record(read_record(path)) for path in find_record_paths(Path("old/results"))]
    assert [record.from_format_1 for record in replayed] == [False, False]
    assert cli("verify", "old/results").code == 0


@pytest.mark.parametrize(
    ("task_name", "task_learner", "equivalent_learner"),
    [
        ("sampled", ("logistic", {"C": 0.5, "components": 3}), "default"),
        ("sampled-dinov2", ("wide", {}), "pca"),
    ],
)
def test_actions_index_the_sorted_pool_and_the_task_sets_the_scaling(
    tmp_path, task_name, task_learner, equivalent_learner
):
    task = make_query_task()
    task = replace(
        task,
        pool_features=np.tile(task.pool_features, 14),
        test_features=np.tile(task.test_features, 14),
        draw={"share": 0.5, "limit": 400},
        learner=task_learner,
    )
    alenv.save_task(task, task_name)
    job = Job((task_name, {}), ("coreset", {}), (equivalent_learner, {}), {"budget": 4})
    expected = job.compute_record([0])
    (expected_run,) = expected.runs
    sorted_frames = sorted(job.env.frames.tolist())
    assert sorted_frames != job.env.frames.tolist()

    expected.write_json(path := tmp_path / "old.json")
    run = {
        "seed": 0,
        "actions": [sorted_frames.index(frame) for frame in expected_run.actions[0]],
        "scores": expected_run.scores["auc"],
        "seconds": 0,
    }
    content = json.loads(path.read_text()) | {
        "format": 1,
        "code": "hash",
        "learner": {"name": "logistic", "changes": {}, "version": "old"},
        "runs": [run | {"checksum": hash_json(run)}],
    }
    path.write_text(json.dumps(content))

    migrated = replay_record(read_record(path))
    assert migrated.runs[0].is_equivalent_to(expected_run)
    assert replay_record(migrated).learner == expected.learner
