"""An agent's arguments reveal only what its access level grants."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

import alenv
from alenv.evaluation.job import Job
from alenv.evaluation.rollout import create_agent_rng
from alenv.records.suites import Suite
from tests.fixtures.tasks import make_query_arrays


def list_entropy_words(rng):
    sequence = rng.bit_generator.seed_seq
    return [*np.ravel(sequence.entropy).tolist(), *sequence.spawn_key]


@given(st.integers(0, 2 * 10**9), st.integers(0, 9))
def test_agent_generator_is_reproducible_and_does_not_contain_the_seed(seed, agent_index):
    rng = create_agent_rng(seed, agent_index)
    assert min(list_entropy_words(rng)) > 2**64
    others = [(seed, agent_index), (seed + 1, agent_index), (seed, agent_index + 1)]
    value = rng.random()
    assert [create_agent_rng(*key).random() == value for key in others] == [True, False, False]


def test_agent_cannot_undo_the_pool_shuffle_from_its_generator():
    features, labels, *test_arrays = make_query_arrays(images=40, share=0)
    labels[-2:, 0] = 1
    task = alenv.QueryTask.from_arrays(features, labels, *test_arrays)
    task = replace(task, draw={"share": 1.0, "limit": 40})

    def count_first_hits(guess_seed):
        class LastFrameAgent:
            def __init__(self, problem, rng):
                self.frames = task.draw_pool(np.random.default_rng(guess_seed(rng)))

            def act(self, observation):
                return self.frames.argmax()

        return (alenv.evaluate(LastFrameAgent, task, 20, 1).score != 0.5).sum()

    true_seeds = iter(range(20))
    assert count_first_hits(lambda rng: next(true_seeds)) == 20
    assert count_first_hits(lambda rng: list_entropy_words(rng)[0]) <= 5


@pytest.mark.parametrize(
    ("metric", "score_function"), [("auc", roc_auc_score), ("ap", average_precision_score)]
)
def test_oracle_score_is_the_suite_metric(saved_tasks, working_directory, metric, score_function):
    task = alenv.load_task("toy")
    Path("conf/suite").mkdir(parents=True)
    Path("conf/suite/mine.yaml").write_text(
        f"description: d\nseeds: 1\nbudget: 2\nmetric: {metric}\n"
        f"tasks: {{toy: {{fingerprint: '{task.fingerprint}', learner: logistic}}}}"
    )
    job = Job.from_suite(Suite.from_name("mine"), "toy", ("greedy", {}))
    job.env.reset(seed=0)
    problem = job.env.get_problem("oracle")
    model = LogisticRegression().fit(
        problem.inputs(np.s_[:3]).reshape(-1, 5), problem.hidden.labels[:3].ravel()
    )
    scores = model.decision_function(problem.scaling(task.test_features).reshape(-1, 5))
    expected = score_function(task.test_labels.ravel(), scores)
    assert problem.hidden.score(model) == pytest.approx(expected, abs=1e-4)
    default_version = Job(("toy", {}), ("greedy", {})).header.agent.version
    assert (job.header.agent.version == default_version) == (metric == "auc")
