"""Built-in and third-party learners in the environment, compared with scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier

import alenv
from alenv import QueryTask
from tests.fixtures.tasks import make_query_arrays
from tests.query.helpers import (
    ScriptedAgent,
    compute_expected_metrics,
    make_query_env,
    make_reference_classifier,
    select_metrics,
)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("learner", "C"), [("pca", 0.1), ("wide", 0.01), (None, 0.3)])
def test_component_learners_match_sklearn_on_the_drawn_pool(learner, C, dtype):
    """`learner=None` tests a third-party classifier, which inherits the task's scaling rule."""
    rng = np.random.default_rng(0)
    labels = (rng.random((2, 30, 50)) < 0.1).astype(int)
    labels[0, :, :3] = -1
    features = rng.normal(size=(2, 30, 50, 70)) + 0.3 * labels[..., None]
    features = (features * np.linspace(0.3, 3, 70) + 2).astype(dtype)
    arrays = [features[0], labels[0], features[1], labels[1]]
    task = replace(QueryTask.from_arrays(*arrays, learner="wide"), draw={"share": 0.5, "limit": 99})
    env = make_query_env(task, budget=4, learner=learner or make_reference_classifier(C, 1e-6))
    env.reset(seed=3)
    info = [env.step(image)[4] for image in range(4)][-1]
    pool_rows = features[0][env.frames].reshape(-1, 70).astype(float)
    pca = PCA(64 if learner == "pca" else 70).fit(pool_rows)
    variances = pca.transform(pool_rows).var(axis=0)
    scale = np.sqrt(variances.mean() + (0 if learner == "pca" else variances))

    def scale_rows(rows):
        return pca.transform(rows.astype(float)) / scale

    assert len(env.frames) == 15
    for actual, frames in ((select_metrics(info), env.frames[:4]), (env.reference(), env.frames)):
        expected = compute_expected_metrics(
            arrays, frames, make_reference_classifier(C), scale_rows
        )
        assert actual == pytest.approx(expected, abs=1e-4)


def test_each_task_in_a_list_uses_its_own_penalty():
    arrays = make_query_arrays()
    C_by_task = {QueryTask.from_arrays(*arrays, C=C): C for C in (0.001, 10)}
    env, drawn_tasks = make_query_env(list(C_by_task)), set()
    for seed in range(6):
        env.reset(seed=seed)
        drawn_tasks.add(env.task)
        classifier = make_reference_classifier(C_by_task[env.task])
        expected = compute_expected_metrics(arrays, [0], classifier)
        assert select_metrics(env.step(0)[4]) == pytest.approx(expected, abs=1e-4)
    assert len(drawn_tasks) == 2


def test_random_forest_learner_matches_a_direct_fit():
    arrays, forest = make_query_arrays(), RandomForestClassifier(10, random_state=0)
    task = QueryTask.from_arrays(*arrays)
    curve = alenv.evaluate(lambda *_: ScriptedAgent(range(5)), task, 1, 5, learner=forest)
    expected = compute_expected_metrics(arrays, range(5), forest)
    assert curve.score.iloc[-1] == pytest.approx(expected["auc"], abs=1e-3)


def test_oracle_score_accepts_a_fitted_built_in_learner():
    env = make_query_env(QueryTask.from_arrays(*make_query_arrays()))
    env.reset(seed=0)
    observation, *_, info = env.step(0)
    problem = env.get_problem("oracle")
    classifier = problem.make_learner().fit(*problem.labelled(observation))
    assert problem.hidden.score(classifier) == pytest.approx(info["score"], abs=1e-4)
