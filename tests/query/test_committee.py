"""Committees with third-party learners, and with few or late positive labels."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

import alenv
from alenv.query.committee import Trainer, draw_bootstrap_counts
from alenv.query.disagreement import compute_kl_to_mean
from tests.fixtures.tasks import make_query_arrays, make_query_task
from tests.query.helpers import ScriptedAgent, make_query_env


@pytest.mark.parametrize("learner", [RandomForestClassifier(3), SVC()])
def test_committee_of_nonlinear_learners_is_accurate_and_deterministic(learner):
    first, second = (
        alenv.evaluate("qbbag", make_query_task(), 1, 7, learner=learner, params={"members": 3})
        for _ in range(2)
    )
    assert first.equals(second)
    assert first.score.iloc[-1] > 0.7


def test_committee_learns_when_the_first_positive_is_revealed_at_step_12():
    arrays = make_query_arrays(signal=3)
    arrays[1][:11] = 0
    parameters = {"start": lambda *_: ScriptedAgent(range(12)), "seed_images": 12}
    task = alenv.QueryTask.from_arrays(*arrays)
    scores = alenv.evaluate("qbbag", task, 1, params=parameters).score
    assert (scores[:11] == 0.5).all()
    assert scores.iloc[-1] > 0.95


def test_member_without_a_positive_predicts_the_smoothed_base_rate():
    arrays = make_query_arrays(patches=600)
    arrays[1][:] = 0
    arrays[1][3, 0] = 1
    env = make_query_env(alenv.QueryTask.from_arrays(*arrays))
    env.reset(seed=0)
    observation = [env.step(image)[0] for image in (3, 11, 17, 20, 25)][-1]
    counts = draw_bootstrap_counts(15, 3000, np.random.default_rng(0))
    committee = Trainer(env.problem).fit_bagged(*env.problem.labelled(observation), counts)
    logits, lacks_positive = committee.compute_logits(np.s_[:]), counts[:, 0] == 0
    assert lacks_positive.any()
    assert logits[lacks_positive] == pytest.approx(np.log(0.5 / 3000.5))
    assert np.isfinite(compute_kl_to_mean(logits)).all()
