"""Blind runs in which the hypotheses agree, and are wrong all the same."""

import numpy as np
import pytest

from streamest import BranchTracker
from streamest_sim.hysteresis import bouc_wen, sticking_valve

ANGLE = np.arange(4000) * 0.0211


def blind_from(taught, x, y):
    """The answers after so many `taught` samples, and the truth for them."""
    tracker = BranchTracker()
    tracker.run(x[:taught], y[:taught])
    return tracker.run(x[taught:]), y[taught:]


def wrong_yet_good(result, truth):
    return np.mean((result.quality == "good") & (np.abs(result.value - truth) > 0.1 * np.ptp(truth)))


def coverage(result, truth):
    return np.mean((result.lower <= truth) & (truth <= result.upper))


def noise(size=0.005):
    return np.random.default_rng(0).normal(0, size, len(ANGLE))


@pytest.mark.parametrize("amplitude", [2.0, 2.7, 3.4])
def test_a_loop_smaller_than_any_taught_is_not_good_where_it_is_wrong(amplitude):
    x, y, _ = bouc_wen(3000, noise=0.01, laps=20, amplitudes=[4] * 5 + [amplitude] * 3)
    assert wrong_yet_good(*blind_from(1600, x, y)) < 0.02


@pytest.mark.parametrize("past_the_turn", [-0.6, -0.3, 0.3, 0.5])
def test_backing_up_near_a_turning_point_is_ambiguous(past_the_turn):
    forth = np.arange(0, 7 * np.pi + past_the_turn, 0.02)
    angle = np.r_[forth, forth[-1] - 0.02 * np.arange(1, 141)]
    result, _ = blind_from(900, np.cos(angle), np.sin(angle))
    assert set(result.quality[-128:-70]) == {"ambiguous"}


def test_trust_returns_once_the_laps_are_like_the_taught_ones():
    x, y, _ = bouc_wen(3000, noise=0.01, laps=20, amplitudes=[4] * 6 + [2, 4, 4, 4, 4])
    result, truth = blind_from(1400, x, y)
    assert wrong_yet_good(result, truth) == 0
    assert set(result.quality[-600:]) == {"good"}


@pytest.mark.parametrize("pace", [30, 90])
def test_a_vertical_stretch_at_a_changing_speed_is_not_good_where_it_is_wrong(pace):
    angle = np.r_[ANGLE[:900], ANGLE[899] + np.cumsum(0.02 * 2 ** np.sin(np.arange(2000) / pace))]
    x, y = np.clip([np.cos(angle), np.sin(angle)], -0.7, 0.7)
    result, truth = blind_from(900, x, y)
    assert np.abs(result.value - truth)[result.quality == "good"].max() < 0.75 * truth.std()
    assert wrong_yet_good(result, truth) < 0.02
    assert coverage(result, truth) > 0.65
    assert np.mean(result.quality[np.abs(x[900:]) < 0.5] == "good") > 0.3


def test_an_input_that_is_updated_every_other_sample_keeps_its_branch():
    x, y, _ = sticking_valve(1500)
    result, truth = blind_from(750, np.repeat(x[::2], 2), y)
    assert np.mean((result.quality == "good") & (np.abs(result.value - truth) > 0.75 * truth.std())) < 0.02


@pytest.mark.parametrize("laps", [4, 6])
def test_bounds_keep_up_with_a_drift_that_began_while_teaching(laps):
    y = np.sin(ANGLE) * (1 + 0.003 * ANGLE) + noise()
    assert coverage(*blind_from(int(298 * laps), np.cos(ANGLE), y)) > 0.9


def test_a_drifting_plant_goes_stale_and_a_few_measurements_do_not_renew_it():
    x, y = np.cos(ANGLE), np.sin(ANGLE) + 0.012 * ANGLE + noise()
    tracker = BranchTracker()
    tracker.run(x[:1200], y[:1200])
    quality = tracker.run(x[1200:3300]).quality
    assert np.mean(quality[:100] == "good") > 0.5
    last_lap = quality[-298:]  # its turning points are ambiguous
    assert np.mean(last_lap == "extrapolating") > 0.8
    assert np.mean(last_lap == "good") < 0.02
    tracker.run(x[3300:3303], y[3300:3303])
    result = tracker.run(x[3303:3350])  # the first answers still rest on those measurements
    assert "good" not in set(result.quality[3:])
    assert wrong_yet_good(result, y[3303:3350]) == 0


def test_a_steady_plant_stays_good_and_tight_however_long_it_runs_blind():
    tracker = BranchTracker()
    tracker.run(np.cos(ANGLE[:1200]), (np.sin(ANGLE) + noise())[:1200])
    result = tracker.run(np.cos(np.arange(1200, 40_000) * 0.0211))
    assert set(result.quality) == {"good"}
    assert np.median((result.upper - result.lower)[-300:]) < 0.08
