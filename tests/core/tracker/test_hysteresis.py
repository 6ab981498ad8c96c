"""Loops of sizes that were never taught."""

import numpy as np
import pytest

from benchmarks.timing import w
from benchmarks.tracker import nearest_neighbours
from streamest import BranchTracker
from streamest_sim.actuators import KINDS, ImperfectActuator, random_actuator
from streamest_sim.hysteresis import BoucWen, bouc_wen
from tests.core.tracker.test_blind import blind, coverage, wrong_yet_good

MIXED = 1.8 * np.sin(np.arange(3600) / 30) + 1.2 * np.sin(np.arange(3600) / 71 + 1)


@pytest.mark.parametrize("amplitudes", [(1, 4, 1, 4), (1, 4), (4, 4, 4, 1), [4] * 6 + [2] * 3])
def test_nested_loops_beat_nearest_neighbours(amplitudes):
    x, y, _ = bouc_wen(3000, noise=0.01, laps=20, amplitudes=amplitudes)
    result, truth = blind(x[:2000], y[:2000], x[2000:]), y[2000:]
    assert w(truth, result.value) < min(0.025, w(truth, nearest_neighbours(x, y, 2000)))
    assert coverage(truth, result) > 0.75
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
    assert 1e6 * scaled.value[1:] == pytest.approx(plain.value[1:], abs=1e-4)


@pytest.mark.parametrize("measured", [False, True])
def test_jitter_at_a_standstill_does_not_relax_the_model(measured):
    element, tracker, random = BoucWen(), BranchTracker(), np.random.default_rng(0)
    truth = np.array([element.step(x) for x in MIXED])
    sample = np.r_[np.arange(3000), np.full(20_000, 2999), np.arange(3000, 3600)]
    x, y = np.array([MIXED[sample], truth[sample]]) + random.normal(0, 0.004, (2, len(sample)))
    y[-600 if measured else 3000 :] = np.nan
    assert w(truth[3000:], tracker.run(x, y).value[-600:]) < 0.03


def lagging(rates):
    """An actuator with a long lag, swept for 1,200 samples at each of these rates."""
    actuator, x = ImperfectActuator(lag=10, noise=0.003), np.sin(np.cumsum(np.repeat(rates, 1200)))
    return x, np.array([actuator.step(command) for command in x])


def test_a_rate_that_was_not_taught_is_extrapolating_where_y_depends_on_it():
    x, y = lagging([0.01, 0.05, 0.02, 0.05, 0.01, 0.04, 0.03, 0.25])
    result, truth = blind(x[:7200], y[:7200], x[7200:]), y[7200:]
    assert w(truth[:1200], result.value[:1200]) < 0.03
    assert np.mean(result.quality[:1200] == "good") > 0.9
    assert np.mean(result.quality[1250:] == "extrapolating") > 0.9
    assert wrong_yet_good(truth, result) == 0


@pytest.mark.parametrize("samples", [100, 1000, 5000])
def test_the_sampling_rate_does_not_matter(samples):
    actuator, x = (
        ImperfectActuator(asymmetry=0.3, noise=0.003),
        np.sin(np.arange(5 * samples) * 6.2 / samples),
    )
    y = np.array([actuator.step(command) for command in x])
    result, truth = blind(x[: 3 * samples], y[: 3 * samples], x[3 * samples :]), y[3 * samples :]
    assert w(truth, result.value) < 0.007
    assert np.mean(result.quality == "good") > 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_blind_bounds_are_near_the_coverage_asked_for(kind):
    sample, shares = np.arange(6000), []
    for seed, beat in enumerate(np.linspace(61, 81, 11)):
        x, actuator = 0.6 * np.sin(sample / 30) + 0.4 * np.sin(sample / beat + 1), random_actuator(kind, seed)
        y = np.array([actuator.step(command) for command in x])
        result = blind(x[:4000], y[:4000], x[4000:])
        shares.append(coverage(y[4000:], result))
        assert wrong_yet_good(y[4000:], result) == 0
    assert 0.8 < np.median(shares) < 0.98
