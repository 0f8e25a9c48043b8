"""Replay of stored records."""

from dataclasses import replace
from pathlib import Path

import pytest

import alenv
from alenv import AlenvError
from alenv.evaluation.job import Job
from alenv.evaluation.replay import replay_record
from alenv.records.record import read_record

pytestmark = pytest.mark.usefixtures("saved_tasks")


def test_runs_that_stop_early_are_stored_and_replayed(tmp_path):
    job = Job(("toyscenes", {}), ("random", {}), settings={"cost": 0.1})
    record = read_record(Path(job.run_missing_seeds([0], tmp_path).record_path))
    assert len(set(record.episode_lengths)) > 1
    assert replay_record(record) == record
    expected = alenv.evaluate("random", "toyscenes", 1, cost=0.1).score
    assert alenv.load_results(tmp_path).score.tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize("component", ["task", "learner"])
@pytest.mark.parametrize("key", ["C", "views", "C._target_"])
def test_replay_does_not_import_a_nested_target(working_directory, component, key):
    Path("untrusted.py").write_text("open('imported', 'w')\nclass X: ...")
    record = Job(("toy", {}), ("coreset", {}), settings={"budget": 2}).compute_record([0])
    changes = {key: "untrusted.X" if "." in key else [{"_target_": "untrusted.X"}]}
    reference = replace(getattr(record, component), changes=changes)
    with pytest.raises(AlenvError):
        replay_record(replace(record, **{component: reference}))
    assert not Path("imported").exists()
