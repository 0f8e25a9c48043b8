"""Tests of interval coverage, by simulation from distributions with known means."""

import numpy as np
import pytest
from scipy import stats

from alenv.reporting.statistics import (
    Estimate,
    apply_holm_correction,
    estimate_across_sources,
    is_significant,
)

SEEDS = np.arange(20)
EIGHT_SOURCES, FOUR_SOURCES = "aabcddeefgh", "aabcdd"  # the source of each task, as in the suites


def measure_coverage(sample_estimate, true_mean, trial_count=400):
    estimates = (sample_estimate(np.random.default_rng(trial)) for trial in range(trial_count))
    intervals = (estimate.interval for estimate in estimates)
    return np.mean([lower <= true_mean <= upper for lower, upper in intervals])


def simulate_suite(rng, sources, is_skewed=False):
    """Return gains, sources and gaps. The gap fraction has mean 0.5 and varies between sources."""
    gains, gaps = [], []
    for source in sorted(set(sources)):
        gap = rng.uniform(0.05, 0.4)
        source_fraction = 1 - rng.gamma(2, 0.25) if is_skewed else rng.normal(0.5, 0.35)
        for _ in range(sources.count(source)):
            baseline = rng.normal(0, 0.12, 20)
            gain = gap * (source_fraction + rng.normal(0, 0.15))
            gains.append(Estimate.from_samples(SEEDS, rng.normal(gain, 0.1, 20) - baseline))
            gaps.append(Estimate.from_samples(SEEDS, rng.normal(gap, 0.03, 20) - baseline))
    return gains, list(sources), gaps


def make_constant_estimates(*means):
    return [Estimate.from_samples(SEEDS, np.full(20, mean)) for mean in means]


@pytest.mark.parametrize("seed_count", [3, 10, 50])
@pytest.mark.parametrize(
    ("sample_values", "true_mean"),
    [
        (lambda rng, size: rng.normal(0.1, 1, size), 0.1),
        (lambda rng, size: rng.beta(0.5, 1, size) - rng.beta(0.3, 1, size), 1 / 3 - 3 / 13),
    ],
    ids=["normal", "skewed_like_rare_tasks"],
)
def test_interval_has_nominal_coverage(seed_count, sample_values, true_mean):
    def sample_estimate(rng):
        return Estimate.from_samples(np.arange(seed_count), sample_values(rng, seed_count))

    assert 0.92 <= measure_coverage(sample_estimate, true_mean) <= 0.99


def test_scene_repeated_across_seeds_is_one_sampling_unit():
    def sample_estimate(rng, unit_ids):
        values = rng.normal(size=100) + 0.3 * rng.normal(size=(3, 100))
        return Estimate.from_samples(unit_ids, values.ravel())

    scene_ids, episode_ids = np.tile(np.arange(100), 3), np.arange(300)
    assert 0.92 <= measure_coverage(lambda rng: sample_estimate(rng, scene_ids), 0) <= 0.98
    assert measure_coverage(lambda rng: sample_estimate(rng, episode_ids), 0, 100) < 0.85


def test_ratio_interval_has_nominal_coverage():
    def sample_estimate(rng):
        baseline, unit_ids = rng.normal(0, 0.1, 50), np.arange(50)
        gain, gap = (
            Estimate.from_samples(unit_ids, rng.normal(mean, 0.05, 50) - baseline)
            for mean in (0.1, 0.2)
        )
        return gain.compute_ratio(gap)

    assert 0.92 <= measure_coverage(sample_estimate, 0.5) <= 0.98


def test_coverage_across_sources_requires_resampling_sources():
    def resample_sources(rng):
        return estimate_across_sources(*simulate_suite(rng, EIGHT_SOURCES))

    def resample_seeds(rng):
        gains, _, gaps = simulate_suite(rng, EIGHT_SOURCES)
        return Estimate.from_sum(gains).compute_ratio(Estimate.from_sum(gaps))

    assert 0.92 <= measure_coverage(resample_sources, 0.5, 200) < 1
    assert measure_coverage(resample_seeds, 0.5, 100) < 0.6


@pytest.mark.slow
@pytest.mark.parametrize("sources", [EIGHT_SOURCES, FOUR_SOURCES])
@pytest.mark.parametrize("is_skewed", [False, True])
def test_coverage_with_few_or_skewed_sources(sources, is_skewed):
    def sample_estimate(rng):
        return estimate_across_sources(*simulate_suite(rng, sources, is_skewed))

    coverage = measure_coverage(sample_estimate, 0.5, 500)
    print(f"{len(set(sources))} sources, skewed {is_skewed}: {coverage:.1%}")
    assert 0.93 <= coverage <= 0.995


def test_estimate_across_sources_is_ratio_of_sums_or_mean():
    gains, gaps = make_constant_estimates(0.1, 0.1, -0.05), make_constant_estimates(0.4, 0.19, 0.01)
    assert estimate_across_sources(gains, "aab", gaps).mean == pytest.approx(0.25)
    assert estimate_across_sources(gains, "aab").mean == pytest.approx(0.05)


def test_identical_sources_retain_seed_variance():
    noisy_estimate = Estimate.from_samples(SEEDS, 0.01 + np.tile([-0.2, 0.2], 10))
    precise_estimate = Estimate.from_samples(SEEDS, 0.01 + np.tile([-0.002, 0.002], 10))
    assert is_significant(estimate_across_sources([precise_estimate] * 4, "abcd"))
    assert not is_significant(estimate_across_sources([noisy_estimate] * 4, "abcd"))


def test_interval_is_unbounded_if_resampled_gap_can_be_negative():
    gains, gaps = make_constant_estimates(0.1, 0.1), make_constant_estimates(0.3, -0.1)
    assert estimate_across_sources(gains, "ab", gaps).interval == (-np.inf, np.inf)


def test_p_value_approximates_t_test():
    values = np.random.default_rng(0).normal(0.15, 1, 200)
    expected = stats.ttest_1samp(values, 0).pvalue
    estimate = Estimate.from_samples(np.arange(200), values)
    assert estimate.p_value == pytest.approx(expected, abs=0.01)


def test_holm_correction_ignores_nan():
    adjusted = apply_holm_correction([0.04, np.nan, 0.01, 0.03])
    assert adjusted == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)
