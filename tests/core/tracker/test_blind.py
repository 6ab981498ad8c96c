"""Taught with y, then run on x alone."""

import numpy as np
import pytest

from benchmarks.timing import w
from benchmarks.tracker import nearest_neighbours
from streamest import BranchTracker
from streamest_sim import curves
from streamest_sim.hysteresis import sticking_valve

TAUGHT = np.arange(900) * 0.0211
ONWARD = TAUGHT[-1] + 0.02 * np.arange(1, 901)


def blind(taught_x, taught_y, x, **settings):
    tracker = BranchTracker(**settings)
    tracker.run(taught_x, taught_y)
    return tracker.run(x)


def round_a_circle(angle, x=None):
    return blind(np.cos(TAUGHT), np.sin(TAUGHT), np.cos(angle) if x is None else x)


def overpass(angle):
    return np.c_[np.sin(angle), np.sin(2 * angle)], np.cos(angle)


def good(result):
    return result.quality == "good"


def wrong_yet_good(truth, result):
    return np.mean(good(result) & (np.abs(result.value - truth) > 0.75 * truth.std()))


def coverage(y, result):
    return np.mean((result.lower <= y) & (y <= result.upper))


@pytest.mark.parametrize(
    "curve", [curves.circle, curves.ellipse, curves.cassini_oval, curves.figure_of_eight]
)
@pytest.mark.parametrize("samples", [250, 800, 6000])
def test_one_lap_is_enough_at_any_later_speed(curve, samples):
    taught, later = curve(400, noise=0.02), curve(samples, laps=2)
    result = blind(taught.x, taught.y, later.x)
    assert w(later.truth, result.value) < 0.03
    assert wrong_yet_good(later.truth, result) == 0


@pytest.mark.parametrize(
    ("samples", "noise", "paper"), [(50, 0, 0.1098), (100, 0.05, 0.057), (500, 0.1, 0.055)]
)
def test_random_samples_of_a_circle_beat_the_paper(samples, noise, paper):
    errors = []
    for seed in range(15):
        taught = curves.circle(samples, noise=noise, seed=seed, uneven=True)
        later = curves.circle(samples, seed=100 + seed, uneven=True)
        errors.append(w(later.truth, blind(taught.x, taught.y, later.x).value))
    assert np.median(errors) < 0.75 * paper


def test_stops_and_noise_that_were_never_taught():
    speed = 0.02 * 2 ** np.sin(np.arange(2000) / 90)
    speed[700:1100] = 0
    angle = TAUGHT[-1] + np.cumsum(speed)
    noises = np.random.default_rng(0).normal(0, 0.01, (21, len(angle)))
    results = [round_a_circle(angle, np.cos(angle) + noise) for noise in noises]
    assert np.median([w(np.sin(angle), result.value) for result in results]) < 0.03
    assert np.quantile([wrong_yet_good(np.sin(angle), result) for result in results], 0.8) == 0


def test_dense_samples_whose_noise_hides_each_step():
    angle = np.arange(24_000) * 2 * np.pi / 6000
    x, y = np.array([np.cos(angle), np.sin(angle)]) + np.random.default_rng(0).normal(
        0, 0.005, (2, len(angle))
    )
    assert w(np.sin(angle[15_000:]), blind(x[:15_000], y[:15_000], x[15_000:]).value) < 0.06


def test_a_route_is_retraced_in_reverse():
    angle = TAUGHT[-1] + np.cumsum(np.where(np.arange(1200) % 300 < 180, 0.02, -0.02))
    position, height = overpass(angle)
    result = blind(*overpass(TAUGHT), position)
    assert np.abs(result.value - height).max() < 0.03
    assert good(result).mean() > 0.98


def test_a_single_input_that_turns_back_mid_branch_is_ambiguous_with_its_branch_in_bounds():
    forth = np.arange(TAUGHT[-1], 6.5 * np.pi, 0.02)
    angle = np.r_[forth, forth[-1] - 0.02 * np.arange(1, 25)]
    result = round_a_circle(angle)
    assert ((result.lower <= np.sin(angle) + 0.01) & (np.sin(angle) - 0.01 <= result.upper))[-24:].all()
    assert set(result.quality[-18:]) == {"ambiguous"}


def test_it_finds_its_place_after_being_moved():
    angle = ONWARD + 2.1 * (np.arange(900) // 200)
    position, height = overpass(angle)
    for truth, result in [
        (np.sin(angle), round_a_circle(angle)),
        (height, blind(*overpass(TAUGHT), position)),
    ]:
        assert wrong_yet_good(truth, result) == 0
        assert good(result)[199::200].all()
        assert np.abs(result.value - truth)[199::200].max() < 0.02


def test_a_glitch_costs_one_answer():
    x = np.cos(ONWARD)
    x[300] = 1e6
    result = round_a_circle(ONWARD, x)
    assert result.quality[300] == "lost"
    assert good(result)[301:].mean() > 0.99


@pytest.mark.parametrize("where", [0, 450])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_glitch_while_teaching_does_not_spoil_the_map(axis, where):
    taught = np.array([np.cos(TAUGHT), np.sin(TAUGHT)])
    taught[axis, where] = 1e6
    assert w(np.sin(ONWARD), blind(*taught, np.cos(ONWARD)).value) < 0.02


def test_units_and_offsets_change_nothing():
    loop = sticking_valve(900)
    plain = blind(loop.x[:600], loop.y[:600], loop.x[600:])
    scaled = blind(1e5 + 1e3 * loop.x[:600], 1e-6 * loop.y[:600], 1e5 + 1e3 * loop.x[600:])
    np.testing.assert_allclose(1e6 * scaled.value, plain.value, atol=0.05)  # half the noise
    assert np.mean(scaled.quality == plain.quality) > 0.95


def test_a_fork_is_ambiguous_only_where_the_routes_part():
    angle = np.arange(300 * 9) * 2 * np.pi / 300
    bump = 4 * np.clip(np.sin(angle) - 0.5, 0, None) ** 2
    y = np.sin(angle) + np.repeat([1, -1, -1, 1, -1, 1, 1, 1, -1], 300) * bump
    result = blind(np.cos(angle[:2400]), y[:2400], np.cos(angle[2400:]))
    assert set(result.quality[bump[2400:] > 0.5]) == {"ambiguous"}
    assert good(result)[170:].all()


def test_off_the_map_is_lost_and_past_its_range_is_extrapolating():
    assert set(round_a_circle(ONWARD, 5 + np.cos(ONWARD)).quality) == {"lost"}
    assert set(blind(*overpass(TAUGHT), overpass(ONWARD)[0] + 3).quality) == {"lost"}
    wider = 1.2 * np.cos(ONWARD)
    assert set(round_a_circle(ONWARD, wider).quality[np.abs(wider) > 1.05][5:]) == {"extrapolating"}


def test_an_input_that_jumps_at_random_is_never_good():
    for seed in range(30):
        result = round_a_circle(ONWARD, np.random.default_rng(seed).uniform(-1, 1, 900))
        assert not good(result)[8:].any()  # the first few may happen to follow the route


@pytest.mark.parametrize("period", [15, 40, 120])
def test_a_sticking_valve_is_no_worse_than_nearest_neighbours(period):
    ratios, covered, wrong = [], [], []
    for seed in range(31):
        x, y, _ = sticking_valve(1500, period=period, seed=seed)
        result, truth = blind(x[:750], y[:750], x[750:]), y[750:]
        ratios.append(w(truth, result.value) / w(truth, nearest_neighbours(x, y, 750)))
        covered.append(coverage(truth, result))
        wrong.append(wrong_yet_good(truth, result))
    assert np.quantile(ratios, 0.8) < 1.05
    assert np.median(covered) > 0.85
    assert np.quantile(wrong, 0.8) < 0.01


@pytest.mark.parametrize(("across", "up"), [(2, 1), (3, 2)])
def test_a_route_that_starts_at_a_crossing_is_not_taken_for_a_fork(across, up):
    result = blind(np.sin(across * TAUGHT), np.sin(up * TAUGHT), np.sin(across * ONWARD))
    assert w(np.sin(up * ONWARD), result.value) < 0.02
    assert good(result).mean() > 0.95


@pytest.mark.parametrize(
    ("name", "x", "y", "taught", "limit"),
    [
        ("pneumatic_friction", "position_mm", "force_N", 3170, 0.04),
        ("voltammetry_pt", "potential_V", "current_mA", 3000, 0.05),
        ("kart_13_laps", "x_m", "y_m", 9000, 0.03),
    ],
)
def test_real_curves(real_data, name, x, y, taught, limit):
    table = np.genfromtxt(real_data / f"{name}.csv", delimiter=",", names=True)[:20_000]
    result = blind(table[x][:taught], table[y][:taught], table[x][taught:])
    assert w(table[y][taught:], result.value) < limit
    assert good(result).mean() > 0.9
    assert wrong_yet_good(table[y][taught:], result) < 0.002
