import numpy as np
import pytest

from streamest.core.compiled import entry
from streamest.online.conformal import new_calibration, observe, quantile


@entry
def publish(calibration, scores, published):
    for i in range(len(scores)):
        published[i] = quantile(calibration)
        observe(calibration, scores[i], published[i])


def quantiles(calibration, scores):
    publish(calibration, scores, published := np.empty(len(scores)))
    return published


def test_the_ranked_scores_are_the_recent_ones_sorted():
    calibration = new_calibration(0.9)
    scores = np.random.default_rng(0).integers(0, 40, 1000).astype(float)
    quantiles(calibration, scores)
    np.testing.assert_array_equal(calibration.ranked, np.sort(scores[-len(calibration.ranked) :]))


def test_ninety_percent_needs_nine_scores():
    published = quantiles(new_calibration(0.9), np.arange(10.0))
    assert np.isnan(published[:9]).all()
    assert published[9] == 8


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("growth", [0, 1, -1])
def test_coverage_holds_while_the_errors_drift(coverage, growth):
    scores = np.abs(np.random.default_rng(0).normal(size=20_000)) * np.logspace(0, 2 * growth, 20_000)
    held = scores <= quantiles(new_calibration(coverage), scores)
    assert held[200:].mean() == pytest.approx(coverage, abs=0.1 * (1 - coverage) + 0.002)
