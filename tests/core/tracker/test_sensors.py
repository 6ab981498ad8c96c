"""Sensors as they really are: noise at a standstill and under dense sampling, gaps, and idle inputs."""

import numpy as np
import pytest

from benchmarks.timing import w
from streamest import BranchTracker
from streamest_sim.hysteresis import sticking_valve
from tests.core.tracker.test_blind import ONWARD, TAUGHT, blind, coverage, good, wrong_yet_good

NOISES = {
    "white": lambda random, count: random.normal(0, 1, count),
    "spiky": lambda random, count: random.laplace(0, 1, count),
    "filtered": lambda random, count: np.convolve(random.normal(0, 1, count + 19), [20**-0.5] * 20, "valid"),
    "hum": lambda _, count: np.sin(0.314 * np.arange(count)),
}


def circle(angle, kind, size, seed=0):
    random = np.random.default_rng(seed)
    return [axis + size * NOISES[kind](random, len(angle)) for axis in (np.cos(angle), np.sin(angle))]


@pytest.mark.parametrize("kind", NOISES)
def test_parking_for_forty_windows_erases_nothing(kind):
    x, y = circle(np.r_[TAUGHT, np.full(50_000, TAUGHT[-1]), ONWARD], kind, 0.005)
    tracker = BranchTracker(window=1250)
    tracker.run(x[:-900], y[:-900])
    assert np.ptp(tracker.refit()()["curve"]["x"][:300]) > 1.99  # the first lap is still there
    assert w(np.sin(ONWARD), tracker.run(x[-900:]).value) < 0.08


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


def test_a_blind_stop_in_noise_usually_stays_good():
    angle = np.r_[TAUGHT, ONWARD[:120], np.full(3000, ONWARD[119]), ONWARD[120:]]
    loops = [circle(angle, "white", 0.005, seed) for seed in range(101)]
    assert np.median([good(blind(x[:900], y[:900], x[900:])).mean() for x, y in loops]) > 0.95


@pytest.mark.parametrize(
    ("kind", "size", "error", "share_good"), [("white", 0.02, 0.06, 0.9), ("filtered", 0.01, 0.35, 0)]
)
def test_thousands_of_noisy_samples_a_lap(kind, size, error, share_good):
    angle = np.arange(0, 32, 0.0005)
    loops, truth = [circle(angle, kind, size, seed) for seed in range(7)], np.sin(angle[38_000:])
    results = [blind(x[:38_000], y[:38_000], x[38_000:]) for x, y in loops]
    assert np.median([w(truth, result.value) for result in results]) < error
    assert np.median([good(result).mean() for result in results]) >= share_good
    wrong = [wrong_yet_good(truth, result) for result in results]
    assert np.median(wrong) == 0
    assert max(wrong) < 0.002


def test_a_coarse_sensor_has_bounds_in_proportion_from_the_first_sample():
    angle = np.r_[np.zeros(30), TAUGHT]
    result = BranchTracker().run(np.cos(angle), np.round(np.sin(angle), 3))
    assert np.nanmax(result.upper - result.lower) < 1
    assert np.max((result.upper - result.lower)[100:]) < 0.05


def ring(metres):
    """Of radius 10 m, over rolling ground."""
    return 10 * np.c_[np.cos(metres / 10), np.sin(metres / 10)], np.sin(metres / 2) + 0.5 * np.cos(
        0.3 * metres
    )


LAP = 20 * np.pi
THREE_LAPS, FASTER_LAP = np.arange(0, 3 * LAP, 0.05), np.arange(3 * LAP, 4 * LAP, 0.08)


def noisy(values, size=0.01, seed=0):
    return values + np.random.default_rng(len(values) + seed).normal(0, size, values.shape)


@pytest.mark.parametrize("gap", [3, 8])
def test_a_stretch_that_was_never_measured_is_not_good_and_wrong(gap):
    (x, y), (later, truth) = ring(THREE_LAPS), ring(FASTER_LAP)
    y[(THREE_LAPS % LAP > 12) & (12 + gap > THREE_LAPS % LAP)] = np.nan
    result = blind(noisy(x), noisy(y), noisy(later))
    assert coverage(truth, result) > 0.8
    assert np.abs(result.value - truth)[good(result)].max() < 0.2
    assert good(result).mean() > 0.8


def test_a_gap_in_one_lap_is_filled_by_the_others_and_look_ahead_allows_for_a_gap_in_all():
    x, y = ring(THREE_LAPS)
    y[(THREE_LAPS > 2 * LAP + 2) & (THREE_LAPS < 2 * LAP + 4)] = np.nan
    y[(THREE_LAPS % LAP > 12) & (THREE_LAPS % LAP < 13.8)] = np.nan
    tracker = BranchTracker(ahead=[1.0, 8.0])
    tracker.run(noisy(x), noisy(y))
    later, truth = ring(FASTER_LAP[:62])
    answers = [tracker.step(position) for position in later]
    assert {answer.quality for answer in answers} == {"good"}
    assert [answer.value for answer in answers] == pytest.approx(truth, abs=0.03)
    near, far = np.subtract(answers[-1].ahead_upper, answers[-1].ahead_lower)
    assert far > 3 * near


def test_an_input_that_is_only_noise_does_no_harm():
    (x, y), (later, truth) = ring(THREE_LAPS), ring(FASTER_LAP)
    result = blind(noisy(np.c_[x, 0 * y]), noisy(y), noisy(np.c_[later, 0 * truth]))
    assert good(result).all()
    assert np.abs(result.value - truth).max() < 0.06


def test_a_noisy_position_is_not_trailed():
    (x, y), (later, truth) = ring(THREE_LAPS), ring(FASTER_LAP)
    results = [blind(noisy(x, 0.2, seed), noisy(y), noisy(later, 0.2, seed)) for seed in range(15)]
    assert max(w(truth, result.value) for result in results) < 0.07
    assert np.median([coverage(truth, result) for result in results]) == pytest.approx(0.9, abs=0.05)


def test_bounds_widen_beside_the_route():
    def ground(x):
        return np.sin(x[:, 0] / 2) + 0.7 * np.cos(x[:, 1] / 1.5)

    x, later = ring(THREE_LAPS)[0], 1.03 * ring(FASTER_LAP)[0]
    assert coverage(ground(later), blind(noisy(x), noisy(ground(x)), noisy(later))) > 0.8


def test_level_ground_is_good():
    x, later = ring(THREE_LAPS)[0], ring(FASTER_LAP)[0]
    assert good(blind(noisy(x), noisy(np.full(len(x), 3.0)), noisy(later))).mean() > 0.9


def test_a_wild_last_measurement_fades():
    (x, y), (later, truth) = ring(THREE_LAPS), ring(FASTER_LAP)
    result = blind(noisy(x), np.r_[noisy(y)[:-1], 9999], noisy(later))
    assert good(result)[200:].all()
    assert np.abs(result.value - truth)[good(result)].max() < 0.25


def test_a_wandering_loop_after_a_long_start_is_no_standstill():
    x, y, _ = sticking_valve(1500)
    result = blind(np.r_[np.linspace(0, 50, 30), x[:750]], np.r_[np.linspace(0, 48, 30), y[:750]], x[750:])
    assert w(y[750:], result.value) < 0.2


def test_a_power_on_value_far_from_a_quiet_standstill_leaves_every_answer_whole():
    for seed in range(40):
        x, y = np.random.default_rng(seed).normal(0, 1e-9, (2, 100))
        result = BranchTracker().run(np.r_[1.0, 30 + x[1:]], y)
        assert (np.isnan(result.value) == np.isin(result.quality, ["warming", "lost"])).all()


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_of_moves_stops_and_noise_is_answered_whole_and_restores_exactly(seed):
    random = np.random.default_rng(seed)
    angle = np.cumsum(np.repeat(random.choice([0, 0, 0.0005, 0.02, 0.02, 0.3, -0.02], 8), 400))
    x, y = circle(angle, random.choice(list(NOISES)), random.choice([1e-9, 0.002, 0.01, 0.1]))
    y[np.repeat(random.random(32) < 0.3, 100)] = np.nan
    window, cut = int(random.choice([17, 64, 700, 5000])), random.integers(len(x))
    whole, first, second = (BranchTracker(window) for _ in range(3))
    result = whole.run(x, y)
    assert ((result.lower <= result.upper) != np.isin(result.quality, ["warming", "lost"])).all()
    first.run(x[:cut], y[:cut])
    second.restore_state(first.export_state())
    np.testing.assert_array_equal(second.run(x[cut:], y[cut:]).value, result.value[cut:])


@pytest.mark.parametrize("code", [-9999, 3.4e38])
@pytest.mark.parametrize(("start", "length"), [(0, 1), (0, 2), (0, 50), (1500, 1), (1500, 5), (1500, 400)])
def test_a_fault_code_while_teaching_leaves_no_trace(code, start, length):
    angle = np.arange(5000) * 0.0211
    truth, y = np.sin(angle), noisy(np.sin(angle))
    y[start : start + length], y[4000:] = code, np.nan
    result, stepper = BranchTracker().run(np.cos(angle), y), BranchTracker()
    assert np.abs(result.value - truth)[good(result)].max() < 0.3
    assert good(result)[4000:].mean() > 0.95
    assert np.median((result.upper - result.lower)[4000:]) < 0.2
    stepped = [stepper.step(*sample).value for sample in zip(np.cos(angle), y, strict=True)]
    np.testing.assert_array_equal(np.array(stepped, float), result.value)
