"""Loops of sizes that were never taught."""

import numpy as np
import pytest

from benchmarks.timing import w
from benchmarks.tracker import nearest_neighbours
from streamest import BranchTracker
from streamest_sim.hysteresis import BoucWen, bouc_wen
from tests.core.tracker.test_blind import blind, coverage, wrong_yet_good

MIXED = 1.8 * np.sin(np.arange(3600) / 30) + 1.2 * np.sin(np.arange(3600) / 71 + 1)


@pytest.mark.parametrize("amplitudes", [(1, 4, 1, 4), (1, 4), (4, 4, 4, 1), [4] * 6 + [2] * 3])
def test_nested_loops_beat_nearest_neighbours(amplitudes):
    x, y, _ = bouc_wen(3000, noise=0.01, laps=20, amplitudes=amplitudes)
    result, truth = blind(x[:2000], y[:2000], x[2000:]), y[2000:]
    assert w(truth, result.value) < min(0.025, w(truth, nearest_neighbours(x, y, 2000)))
    assert coverage(truth, result) > 0.9
    assert wrong_yet_good(truth, result) == 0


def test_loops_that_outgrow_the_map_say_so():
    x, y, _ = bouc_wen(3000, noise=0.01, laps=20)
    result = blind(x[:2000], y[:2000], x[2000:])
    assert set(result.quality[np.abs(x[2000:]) > 3.4]) == {"extrapolating"}


def test_the_model_does_not_smooth_over_a_notch_that_the_map_knows():
    x, y, _ = bouc_wen(3000, noise=0.003, laps=12, amplitudes=[4])
    y -= 0.3 * np.exp(-(((x - 1) / 0.1) ** 2))
    result = blind(x[:2000], y[:2000], x[2000:])
    assert np.abs(result.value - y[2000:]).max() < 0.06


def test_other_units_change_nothing():
    x, y, _ = bouc_wen(3000, noise=0.01, laps=20)
    plain = blind(x[:2000], y[:2000], x[2000:])
    scaled = blind(1e5 + 1e3 * x[:2000], 1e-6 * y[:2000], 1e5 + 1e3 * x[2000:])
    assert 1e6 * scaled.value[1:] == pytest.approx(plain.value[1:], abs=1e-6)


@pytest.mark.parametrize("measured", [False, True])
def test_jitter_at_a_standstill_does_not_relax_the_model(measured):
    element, tracker, random = BoucWen(), BranchTracker(), np.random.default_rng(0)
    truth = np.array([element.step(x) for x in MIXED])
    sample = np.r_[np.arange(3000), np.full(20_000, 2999), np.arange(3000, 3600)]
    x, y = np.array([MIXED[sample], truth[sample]]) + random.normal(0, 0.004, (2, len(sample)))
    y[-600 if measured else 3000 :] = np.nan
    assert w(truth[3000:], tracker.run(x, y).value[-600:]) < 0.02
