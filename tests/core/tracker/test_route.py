"""The route's search and smoothing, and the regression, against plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy.signal import savgol_filter

from streamest import BranchTracker
from streamest.core.compiled import entry
from streamest.online.buffer import in_order
from streamest.tracker.regression import fit, new_regression, refit
from streamest.tracker.route.polyline import PER_AXIS, RAW, SMOOTH
from streamest.tracker.route.search import earlier_pass
from streamest_sim import curves


@entry
def mark_passes(route, found):
    before = route.shape[0].newest
    while before > route.shape[0].oldest:
        before, last = earlier_pass(route, before)
        for number in range(before, last):
            found[number - route.shape[0].oldest] = True


@entry
def fit_all(regression, samples):
    for sample in samples:
        fit(regression, sample, 1.0)
    refit(regression, 0.0, 0.0)


@pytest.mark.parametrize("window", [700, 5000])
def test_the_search_finds_every_segment_in_a_box(window):
    x, y, _ = curves.cassini_oval(3000, laps=7.3)
    tracker = BranchTracker(window=window)
    tracker.run(x, y)
    route = tracker._model.route
    points = in_order(route.nodes)[:, RAW]
    lows, highs = np.minimum(points[1:], points[:-1]), np.maximum(points[1:], points[:-1])
    for probe in np.random.default_rng(0).uniform(-15, 15, 30):
        route.scales["probe"], route.scales["reach"] = probe, 1
        found = np.zeros(len(points) - 1, bool)
        mark_passes(route, found)
        np.testing.assert_array_equal(found[1:], ((lows <= probe + 1) & (highs >= probe - 1))[1:])


def test_noise_is_smoothed_by_a_savitzky_golay_filter():
    angle = np.arange(1500) * 0.02
    tracker = BranchTracker()
    tracker.run(angle, np.sin(angle) + np.random.default_rng(0).uniform(-0.1, 0.1, len(angle)))
    nodes = in_order(tracker._model.route.nodes)
    expected = savgol_filter(nodes[:, RAW + PER_AXIS], 33, 2)
    assert np.isclose(nodes[300:600, SMOOTH + PER_AXIS], expected[300:600]).mean() > 0.95  # outliers are kept


def test_the_regression_recovers_coefficients_at_any_scale():
    features = np.random.default_rng(0).normal(size=(300, 4)) * [1e-6, 1, 1e6, 0]
    regression = new_regression(4)
    fit_all(regression, np.c_[features, features @ [2e6, -1, 3e-6, 5]])
    np.testing.assert_allclose(regression.factor[-1, :4], [2e6, -1, 3e-6, 0], rtol=1e-8)
