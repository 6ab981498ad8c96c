"""Noise as real sensors make it, at a standstill and under dense sampling."""

import numpy as np
import pytest

from benchmarks.timing import w
from streamest import BranchTracker
from tests.core.tracker.test_blind import ONWARD, TAUGHT, blind, good, wrong_yet_good

NOISES = {
    "white": lambda random, count: random.normal(0, 1, count),
    "spiky": lambda random, count: random.laplace(0, 1, count),
    "filtered": lambda random, count: np.convolve(random.normal(0, 1, count + 19), [20**-0.5] * 20, "valid"),
    "hum": lambda _, count: np.sin(0.314 * np.arange(count)),
}


def circle(angle, kind, size):
    random = np.random.default_rng(0)
    return [axis + size * NOISES[kind](random, len(angle)) for axis in (np.cos(angle), np.sin(angle))]


@pytest.mark.parametrize("kind", NOISES)
def test_parking_for_forty_windows_erases_nothing(kind):
    x, y = circle(np.r_[TAUGHT, np.full(50_000, TAUGHT[-1]), ONWARD], kind, 0.005)
    tracker = BranchTracker(window=1250)
    tracker.run(x[:-900], y[:-900])
    assert np.ptp(tracker.refit()()["curve"]["x"][:300]) > 1.99  # the first lap is still there
    assert w(np.sin(ONWARD), tracker.run(x[-900:]).value) < 0.05


def test_parking_with_a_full_window_leaves_the_curve_in_order():
    x, y = circle(np.r_[TAUGHT, np.full(3000, TAUGHT[-1])], "hum", 0.01)
    tracker = BranchTracker(window=512)
    tracker.run(x, y)
    curve = tracker.refit()()["curve"]
    turned = np.diff(np.unwrap(np.arctan2(curve["y"], np.ravel(curve["x"]))))
    assert turned.sum() > 2 * np.pi
    assert np.abs(turned).max() < 0.1


def test_a_small_loop_after_a_long_start_is_no_standstill():
    angle, start = np.arange(4000) * 0.03, np.linspace(-100, 0, 200)
    result = blind(
        np.r_[start, np.cos(angle[:3000])], np.r_[start, np.sin(angle[:3000])], np.cos(angle[3000:])
    )
    assert w(np.sin(angle[3000:]), result.value) < 0.1


def test_a_blind_stop_in_noise_stays_good():
    angle = np.r_[TAUGHT, ONWARD[:120], np.full(3000, ONWARD[119]), ONWARD[120:]]
    x, y = circle(angle, "white", 0.005)
    assert good(blind(x[:900], y[:900], x[900:])).mean() > 0.95


@pytest.mark.parametrize(("kind", "size"), [("white", 0.02), ("filtered", 0.01)])
def test_thousands_of_noisy_samples_a_lap(kind, size):
    angle = np.arange(0, 32, 0.0005)
    x, y = circle(angle, kind, size)
    result, truth = blind(x[:38_000], y[:38_000], x[38_000:]), np.sin(angle[38_000:])
    assert w(truth, result.value) < 0.1
    assert good(result).mean() > 0.8
    assert wrong_yet_good(truth, result) == 0


def test_a_coarse_sensor_has_bounds_in_proportion_from_the_first_sample():
    angle = np.r_[np.zeros(30), TAUGHT]
    result = BranchTracker().run(np.cos(angle), np.round(np.sin(angle), 3))
    assert np.nanmax(result.upper - result.lower) < 1
    assert np.max((result.upper - result.lower)[100:]) < 0.05
