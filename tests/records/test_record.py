"""The record format: serialization, validation and scores."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv import AlenvError
from alenv.envs.settings import SETTING_DEFAULTS, EnvSettings
from alenv.records.record import ComponentRef, Record, read_record
from alenv.records.run import Run
from alenv.records.store import get_record_path
from tests.fixtures.tasks import make_query_task

TEST_DIRECTORY = Path(__file__).parents[1]


def make_record(runs, environment="alenv/ImageQuery-v0", name="a", **settings):
    return Record(
        environment=environment,
        task=ComponentRef(name, {}, "fingerprint"),
        learner=ComponentRef("learner", {}, ""),
        settings=EnvSettings(**settings),
        agent=ComponentRef(name, {}, "version"),
        target="module.Class",
        parameters={},
        access="none",
        runs=tuple(runs),
    )


@given(
    st.text(min_size=1),
    st.lists(st.lists(st.floats(0, 1), min_size=3, max_size=3), min_size=1, max_size=4),
)
def test_record_round_trips_and_its_path_stays_in_the_directory(tmp_path_factory, name, curves):
    runs = [
        Run(seed, [[5, 1, 9]], {"auc": curve, "ap": curve[::-1]})
        for seed, curve in enumerate(curves)
    ]
    record = make_record(runs, name=name, budget=3)
    directory = tmp_path_factory.getbasetemp() / "records"
    path = get_record_path(directory, record)
    record.write_json(path)
    assert path.resolve().parent.parent == directory.resolve()
    assert read_record(path) == record


def test_released_records_are_rewritten_with_the_same_path_and_values(tmp_path):
    directory = TEST_DIRECTORY / "format2" / "results"
    paths = list(directory.rglob("*.record.json"))
    assert paths
    for path in paths:
        record = read_record(path)
        record.write_json(tmp_path / "copy.json")
        assert get_record_path(directory, record) == path
        expected = json.loads(path.read_bytes())
        expected["settings"] = SETTING_DEFAULTS | expected["settings"]
        assert json.loads((tmp_path / "copy.json").read_bytes()) == expected


@given(st.data())
def test_corrupted_record_is_valid_or_raises_with_its_path(tmp_path_factory, data):
    source_path = next(TEST_DIRECTORY.glob("format1/results/toy-scenes/*.json"))
    content = json.loads(source_path.read_text())
    nodes = [content, content["agent"], content["settings"], content["runs"][0]]
    node = data.draw(st.sampled_from(nodes))
    key = data.draw(st.sampled_from(sorted(node)))
    node[key] = data.draw(st.sampled_from([None, -1, "x", [], {}, [[1]], 1.5]))
    path = tmp_path_factory.getbasetemp() / "corrupted.json"
    path.write_text(json.dumps(content))
    try:
        scores = read_record(path).compute_episode_scores()
    except AlenvError as error:
        assert path.name in str(error)
    else:
        assert 0 <= scores.mean() <= 1


def test_setting_of_another_environment_is_rejected(tmp_path):
    record = make_record([Run(0, [[0]], {"auc": [0.5]})], budget=1, reach=2)
    record.write_json(tmp_path / "record.json")
    with pytest.raises(AlenvError, match="reach"):
        read_record(tmp_path / "record.json")


def test_batched_score_averages_only_steps_that_reveal_labels():
    curve = np.arange(1, 8) / 10
    record = make_record([Run(0, [[*range(7)]], {"auc": curve.tolist()})], budget=7, batch=3)
    assert record.compute_episode_scores() == pytest.approx([(0.3 + 0.6 + 0.7) / 3])


def test_batched_mean_reward_sums_to_the_same_score():
    env = gym.make("alenv/ImageQuery-v0", task=make_query_task(), budget=7, batch=3, reward="mean")
    env.reset(seed=0)
    _, rewards, _, _, infos = zip(*(env.step(action) for action in range(7)))
    expected = np.mean([infos[step - 1]["score"] for step in (3, 6, 7)])
    assert sum(rewards) == pytest.approx(expected)


def test_stopped_episode_keeps_its_last_score_minus_its_cost():
    run = Run(0, [[2, -1], [0, 1, 3]], {"accuracy": [0.5, 0.5, 1]}, 0, [7, 8], ["11", "001"])
    run.check_consistency(3, allows_early_stop=True)
    record = make_record([run], "alenv/Fixation-v0", budget=3, cost=0.1)
    assert record.episode_lengths.tolist() == [1, 3]
    assert record.compute_episode_scores() == pytest.approx([0.9, 0.7])
    assert record.compute_episode_scores("accuracy").tolist() == [1, 1]
