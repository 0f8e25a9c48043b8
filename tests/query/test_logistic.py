"""The `Logistic` estimator, compared with scikit-learn."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from alenv.query.logistic import Logistic
from tests.query.helpers import make_reference_classifier


def test_fit_on_384_inputs_matches_sklearn():
    rng = np.random.default_rng(0)
    labels = (np.arange(4000) < 60).astype(int)
    inputs = np.float32(rng.normal(size=(4000, 384)) + 0.2 * labels[:, None])
    actual = Logistic(0.01).fit(inputs, labels)
    expected = make_reference_classifier(0.01).fit(np.double(inputs), labels)
    assert actual.coef_ == pytest.approx(expected.coef_, abs=1e-5)
    assert actual.predict_proba(inputs) == pytest.approx(expected.predict_proba(inputs), abs=1e-4)


def test_joint_committee_fit_matches_separate_weighted_fits():
    rng = np.random.default_rng(0)
    labels = (np.arange(2000) < 12).astype(int)
    inputs, counts = rng.normal(size=(2000, 6)) + labels[:, None], rng.poisson(1, (15, 2000))
    committee = Logistic().fit_linear(inputs, labels, counts)
    for coefficients, sample_weights in zip(committee.coefficients, counts, strict=True):
        expected = make_reference_classifier().fit(inputs, labels, sample_weights)
        assert coefficients == pytest.approx([*expected.coef_[0], *expected.intercept_], abs=0.02)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_logistic_passes_sklearn_estimator_checks():
    check_estimator(Logistic())
