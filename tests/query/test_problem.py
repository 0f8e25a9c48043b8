"""The passes of `QueryProblem` over a pool, compared with direct NumPy expressions."""

import numpy as np
import pytest

from alenv import Pooling
from alenv.kernels.linear_model import LinearModel
from alenv.query.problem import QueryProblem


@pytest.mark.parametrize("learner", ["logistic", "wide"])
@pytest.mark.parametrize(("dtype", "offset"), [("f2", 3), ("f4", 3), ("f8", 1e8)])
def test_pool_passes_match_numpy(learner, dtype, offset):
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(9, 11, 7)) * np.arange(1, 8) + offset).astype(dtype)
    problem = QueryProblem.from_features(features, {}, (1, 11), 3, learner)
    standardized = np.double(features) - np.double(features).mean(axis=(0, 1))
    standardized /= standardized.std(axis=(0, 1)) if learner == "logistic" else 1
    _, _, axes = np.linalg.svd(standardized.reshape(-1, 7), full_matrices=False)
    inputs, coefficients = problem.inputs(np.s_[:]), rng.normal(size=(3, 8))
    pairs = [
        (problem.standardised(np.s_[:]), standardized),
        (abs(problem.principal_components.axes[:, :2]), abs(axes[:2].T)),
        (problem.residual(2), ((standardized @ axes[2:].T) ** 2).sum(axis=2)),
        (problem.inputs([4, 1], np.float32), inputs[[4, 1]]),
        (problem.covariance, np.cov(inputs.reshape(-1, 7).T, ddof=0)),
    ]
    for rows in (coefficients[:1], coefficients):
        predict = problem.make_predictor(LinearModel.from_coefficients(rows))
        pairs += [
            (problem.project(rows[:, :7]), np.einsum("mf,ipf->mip", rows[:, :7], standardized)),
            (predict(2), rows[:, :7] @ inputs[2].T + rows[:, 7:]),
        ]
    for actual, expected in pairs:
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_patch_scores_are_pooled_identically_from_an_array_and_from_tiles():
    features = np.random.default_rng(0).standard_normal((40, 500, 200), np.float32)
    problem = QueryProblem.from_features(features, {}, (20, 25), 1)
    scores, pooling = features[..., 0], Pooling(k=3)
    expected = np.sort(scores, axis=1)[:, -3:].mean(axis=1)
    assert len(list(problem.iter_tiles())) > 1
    assert problem.action_count == len(expected)
    assert problem.pool_patch_scores(scores, pooling) == pytest.approx(expected)
    assert pooling.over(problem, lambda images: scores[images]) == pytest.approx(expected)
