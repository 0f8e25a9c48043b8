"""`Ridge` and its incremental form, compared with scikit-learn's weighted fit."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.utils.estimator_checks import check_estimator

from alenv.errors import AlenvError
from alenv.query.ridge import Ridge, RidgeSums


def make_training_set(patch_count, input_count=40):
    """Return inputs with an offset, and unbalanced labels of five classes that lack class 1."""
    rng = np.random.default_rng(patch_count)
    labels = np.r_[0, 2, 3, 4, rng.choice([0, 2, 3, 4], patch_count - 4, p=[0.7, 0.2, 0.09, 0.01])]
    return rng.normal(size=(patch_count, input_count)) + labels[:, None] + 3, labels


def compute_weights(labels, balance=0.5):
    weights = np.bincount(labels)[labels] ** -float(balance)
    return weights / weights.mean()


def compute_expected_coefficients(inputs, labels, balance=0.5):
    model = linear_model.Ridge(100).fit(inputs, np.eye(5)[labels], compute_weights(labels, balance))
    return np.column_stack([model.coef_, model.intercept_])


@pytest.mark.parametrize("patch_count", [10, 300])
@pytest.mark.parametrize("balance", [0, 0.5, 1])
def test_fit_equals_scikit_learn(patch_count, balance):
    inputs, labels = make_training_set(patch_count)
    ridge = Ridge(balance=balance).fit(inputs, labels)
    expected = compute_expected_coefficients(inputs, labels, balance)[[0, 2, 3, 4]]
    assert np.column_stack([ridge.coef_, ridge.intercept_]) == pytest.approx(expected, abs=1e-10)
    classifier = linear_model.RidgeClassifier(100)
    classifier.fit(inputs, labels, compute_weights(labels, balance))
    assert ridge.predict(inputs).tolist() == classifier.predict(inputs).tolist()


def test_sums_give_the_same_model_after_each_addition():
    (inputs, labels), sums = make_training_set(300), RidgeSums(40, 5)
    for start, stop in [(0, 5), (5, 5), (5, 6), (6, 40), (40, 43), (43, 300)]:
        sums.add_patches(inputs[start:stop], labels[start:stop])
        expected = compute_expected_coefficients(inputs[:stop], labels[:stop])
        assert Ridge().fit_sums(sums).coefficients == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("patch_count", [20, 300])
def test_counts_are_equivalent_to_repeated_rows(patch_count):
    inputs, labels = make_training_set(patch_count)
    counts = np.random.default_rng(0).integers(3, size=patch_count)
    model = Ridge().fit_rows(inputs.astype(np.float32), labels, 5, counts.astype(np.float32))
    expected = compute_expected_coefficients(inputs.repeat(counts, axis=0), labels.repeat(counts))
    assert model.coefficients == pytest.approx(expected, abs=1e-4)


def test_penalty_below_the_rounding_error_still_fits_collinear_inputs():
    labels = np.arange(60) % 2
    inputs = np.repeat(labels[:, None], 8, axis=1).astype(np.float32) * 1000
    assert Ridge(alpha=1e-12).fit(inputs, labels).score(inputs, labels) == 1


@pytest.mark.parametrize(
    "parameters",
    [{"alpha": 0}, {"alpha": np.nan}, {"balance": 2}, {"temperature": -1}, {"components": 0}],
)
def test_invalid_parameter_is_rejected(parameters):
    with pytest.raises(AlenvError, match=next(iter(parameters))):
        Ridge(**parameters).fit(*make_training_set(10))


@pytest.mark.slow
def test_scikit_learn_estimator_checks_pass():
    check_estimator(Ridge(alpha=1.0), on_skip=None)
