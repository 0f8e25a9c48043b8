"""Committees on many classes, compared with members that are fitted one at a time."""

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from alenv.query.committee import Trainer, draw_bootstrap_counts
from alenv.query.ridge import Ridge
from tests.fixtures.tasks import make_query_task
from tests.query.helpers import make_query_env
from tests.region.helpers import VIEWS, make_region_env, run_actions

LEARNERS = [Ridge(alpha=3, whiten=False), LogisticRegression(tol=1e-9)]
parametrize_learner = pytest.mark.parametrize("learner", LEARNERS, ids=["ridge", "softmax"])


def start_problem(learner):
    """Return a problem, and inputs and labels that lack class 1 of 4."""
    env = make_region_env(region="image", learner=learner)
    inputs, labels = env.problem.labelled(run_actions(env, range(3))[0])
    return env.problem, inputs[labels != 1], labels[labels != 1]


def predict_probabilities(problem, inputs, labels, columns=np.s_[:]):
    """Return [classes, patches] for image 5, from a learner that is fitted directly."""
    model, probabilities = problem.make_learner().fit(inputs[:, columns], labels), np.zeros((4, 48))
    probabilities[model.classes_] = model.predict_proba(problem.inputs(5)[:, columns]).T
    return probabilities


@parametrize_learner
def test_bagged_members_and_their_disagreement(learner):
    problem, inputs, labels = start_problem(learner)
    counts = draw_bootstrap_counts(5, len(labels), np.random.default_rng(0))
    committee = Trainer(problem).fit_bagged(inputs, labels, counts)
    samples = [np.repeat(np.arange(len(labels)), row.astype(int)) for row in counts]
    expected = np.array([predict_probabilities(problem, inputs[i], labels[i]) for i in samples])
    assert committee.compute_probabilities(5) == pytest.approx(expected, abs=1e-4)
    assert committee.compute_probabilities([[5]], [[7, 2]])[:, :, 0] == pytest.approx(
        expected[..., [7, 2]], abs=1e-4
    )
    divergence = entropy(expected, expected.mean(axis=0), axis=1).mean(axis=0)
    assert committee.compute_disagreement("kl", 5) == pytest.approx(divergence, abs=1e-4)
    votes = entropy(np.eye(4)[expected.argmax(axis=1)].sum(axis=0), axis=1)
    assert committee.compute_disagreement("vote_entropy", 5) == pytest.approx(votes, abs=1e-5)


@parametrize_learner
def test_member_of_a_sample_with_one_class_predicts_that_class(learner):
    problem, inputs, labels = start_problem(learner)
    committee = Trainer(problem).fit_bagged(inputs, labels, np.float32([labels == 2]))
    assert (committee.compute_probabilities(5)[0].T == [0, 0, 1, 0]).all()


@parametrize_learner
def test_view_members_use_only_their_columns(learner):
    problem, inputs, labels = start_problem(learner)
    committee = Trainer(problem).fit_views(inputs, labels, list(VIEWS.values()))
    expected = [predict_probabilities(problem, inputs, labels, view) for view in VIEWS.values()]
    assert committee.compute_probabilities(5) == pytest.approx(np.array(expected), abs=1e-4)


@parametrize_learner
def test_margin_and_entropy_ignore_classes_without_labels(learner):
    problem, inputs, labels = start_problem(learner)
    committee = Trainer(problem).fit_single(inputs, labels)
    expected = entropy(predict_probabilities(problem, inputs, labels))
    assert committee.compute_entropy(5) == pytest.approx(expected, abs=1e-4)
    scores = np.sort(committee.compute_class_scores(5)[0, [0, 2, 3]], axis=0)
    assert committee.compute_margins(5) == pytest.approx(scores[-1] - scores[-2])


@pytest.mark.parametrize("classes", [[0, 3], [0, 2, 3]])
def test_classifier_without_probabilities_keeps_its_predictions(classes):
    problem, inputs, labels = start_problem(LinearSVC())
    inputs, labels = inputs[np.isin(labels, classes)], labels[np.isin(labels, classes)]
    probabilities = Trainer(problem).fit_single(inputs, labels).compute_probabilities(5)[0]
    expected = problem.make_learner().fit(inputs, labels).predict(problem.inputs(5))
    assert probabilities.argmax(axis=0).tolist() == expected.tolist()
    assert probabilities.sum(axis=0) == pytest.approx(1, abs=1e-6)


def test_incremental_fit_equals_a_new_fit_for_observations_in_any_order():
    env = make_region_env(region="4x3", batch=2)
    observations = [env.step(action)[0] for action in range(0, 60, 5)]
    trainer = Trainer(env.problem)
    for observation in [observations[step] for step in (1, 6, 6, 11, 3)]:
        expected = Trainer(env.problem).fit_single(*env.problem.labelled(observation))
        assert trainer.fit_observed(observation).compute_class_scores(5) == pytest.approx(
            expected.compute_class_scores(5), abs=1e-5
        )


def test_binary_committee_has_the_same_measures():
    env = make_query_env(make_query_task())
    env.reset(seed=0)
    committee = Trainer(env.problem).fit_observed(run_actions(env, range(4))[0])
    (probabilities,) = committee.compute_probabilities(5)
    assert np.log(probabilities[1] / probabilities[0]) == pytest.approx(
        committee.compute_logits(5)[0], abs=1e-5
    )
    assert committee.compute_margins(5) == pytest.approx(np.ptp(probabilities, axis=0), abs=1e-6)
    assert committee.compute_entropy(5) == pytest.approx(entropy(probabilities), abs=1e-6)
