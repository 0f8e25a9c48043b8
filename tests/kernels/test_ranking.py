"""The AUC and the average precision, compared with scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from alenv.errors import AlenvError
from alenv.kernels.ranking import compute_ranking_metrics

TIED_SCORES = st.lists(st.sampled_from([-1e30, -1, 0, 1e-30, 1, 1 + 2e-7, 2, 1e30]), min_size=1)


def assert_matches_sklearn(negative_scores, positive_scores):
    labels = [0] * len(negative_scores) + [1] * len(positive_scores)
    scores = np.append(negative_scores, positive_scores)
    expected = {"auc": roc_auc_score(labels, scores), "ap": average_precision_score(labels, scores)}
    actual = compute_ranking_metrics(negative_scores, positive_scores)
    assert actual == pytest.approx(expected, abs=1e-12)


@given(TIED_SCORES, TIED_SCORES)
def test_metrics_are_exact_with_ties_and_outliers(negative_scores, positive_scores):
    assert_matches_sklearn(np.float32(negative_scores), np.float32(positive_scores))


@pytest.mark.parametrize("positive_count", [1, 40, 9000])
def test_metrics_are_exact_with_densely_spaced_scores(positive_count):
    rng = np.random.default_rng(0)
    negative_scores, positive_scores = rng.normal(size=7000), rng.normal(1, size=positive_count)
    assert_matches_sklearn(
        np.float32(negative_scores.round(4)), np.float32(positive_scores.round(4))
    )


def test_metrics_are_exact_when_a_bin_count_saturates():
    negative_scores = np.repeat(np.float32([0.25, 0.75]), [70_000, 140_000])
    assert_matches_sklearn(negative_scores, np.float32([0, 0.5, 1]))


@pytest.mark.parametrize("score", [3e38, -3e38, np.inf, np.nan])
@pytest.mark.parametrize("class_index", [0, 1])
def test_score_whose_differences_can_overflow_is_rejected(score, class_index):
    scores = np.float32([[0, 1, 2], [-1e38, 1, 3]])
    scores[class_index, 1] = score
    with pytest.raises(AlenvError):
        compute_ranking_metrics(*scores)


def test_metrics_are_exact_for_the_largest_accepted_scores():
    scores = np.float32([[-1.7e38, 0, 1.6e38], [-1.6e38, 1, 1.7e38]])
    assert compute_ranking_metrics(*scores)["auc"] == pytest.approx(6 / 9)
