"""Beside the route, round forks, on the globe, and after being carried somewhere else."""

import pickle

import numpy as np
import pytest

from benchmarks.timing import w
from streamest import BranchTracker
from tests.core.tracker.test_blind import TAUGHT, blind, coverage, good, overpass


def ground(points):
    return np.sin(points[:, 0] / 17 + points[:, 1] / 23) + 0.5 * np.cos(points[:, 1] / 11)


def swaths(easts):
    """Up and down a field 100 m long, by half a metre."""
    north = np.arange(0, 100, 0.5)
    return np.vstack([np.c_[np.full(200, east), north[:: (-1) ** turn]] for turn, east in enumerate(easts)])


def noisy(values, size=0.02):
    return values + np.random.default_rng(len(values)).normal(0, size, values.shape)


def taught_field(offsets=0.0, **settings):
    points, tracker = swaths(np.arange(0, 97, 8)), BranchTracker(**settings)
    passes = np.repeat(np.random.default_rng(0).normal(0, offsets, 13), 200)
    tracker.run(noisy(points), noisy(ground(points)) + passes)
    return tracker


@pytest.mark.parametrize(("offsets", "limit"), [(0, 0.05), (0.05, 0.13)])
def test_the_ground_between_swaths_is_known_within_its_bounds(offsets, limit):
    between = swaths(np.arange(4, 97, 8))
    result = taught_field(offsets).run(noisy(between))
    truth = noisy(ground(between)) + np.repeat(np.random.default_rng(1).normal(0, offsets, 12), 200)
    assert w(truth, result.value) < limit
    assert good(result).mean() > 0.8
    assert coverage(truth, result) > 0.8


def test_bounds_grow_away_from_the_data_until_it_is_lost():
    tracker = taught_field()
    tracker.run([[96, 99.5]])
    answers = [tracker.estimate([east, 50.0]) for east in (98, 104, 120, 400)]
    assert (np.diff([answer.upper - answer.lower for answer in answers[:3]]) > 0).all()
    assert [answer.quality for answer in answers[2:]] == ["extrapolating", "lost"]
    assert [answer.off_route for answer in answers[:3]] == pytest.approx([2, 8, 24], rel=0.05)


def test_the_last_swath_gives_look_ahead_on_new_ground_with_this_passes_offset():
    tracker, points = taught_field(ahead=[3.0]), swaths([96, 99])[200:380]
    answers = [
        tracker.step(point, y) for point, y in zip(noisy(points), noisy(ground(points)) + 0.2, strict=True)
    ]
    truth = ground(points - [0, 3])[20:] + 0.2
    ahead, lower, upper = np.array([a.ahead + a.ahead_lower + a.ahead_upper for a in answers[20:]], float).T
    assert np.mean(np.abs(ahead - truth) < 0.1) > 0.9
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.85


def lap(side):
    corners = np.array([[0, 0], [100, 0], [150, 50], [100, 100], [0, 100], [-50, 0], [0, 0]]) * [1, side]
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T))]
    points = np.column_stack([np.interp(np.arange(0, along[-1], 0.5), along, axis) for axis in corners.T])
    return points, 0.15 * points[:, 1] + np.sin(points[:, 0] / 10)


def test_past_a_fork_the_bounds_span_both_arms_and_a_planned_path_picks_one():
    tracker = BranchTracker(ahead=[30])
    for side in (1, -1, 1, -1):
        tracker.run(*map(noisy, lap(side)))
    (points, left), (_, right) = lap(1), lap(-1)
    answer = [tracker.step(point) for point in points[:190]][-1]
    assert answer.ahead == [None]
    assert answer.ahead_lower + answer.ahead_upper == pytest.approx([right[249], left[249]], abs=0.5)
    assert answer.ahead_lower[0] < right[249] < left[249] < answer.ahead_upper[0]

    checksum, planned = tracker.export_state()["checksum"], tracker.along(points[190:300])
    assert tracker.export_state()["checksum"] == checksum
    np.testing.assert_allclose(planned.value, left[190:300], atol=0.1)
    np.testing.assert_array_equal(planned.value, tracker.run(points[190:300]).value)


@pytest.mark.parametrize("told", [BranchTracker.locate, BranchTracker.step])
@pytest.mark.parametrize("level", [1, -1])
@pytest.mark.parametrize("inputs", [1, 2])
def test_a_parked_robot_is_good_once_it_is_told_its_place_or_measured(inputs, level, told):
    tracker, (position, height) = BranchTracker(), overpass(TAUGHT + 1)
    tracker.run(position[:, :inputs], height)
    tracker.run(position[-1:, :inputs].repeat(10, axis=0))
    crossing = [0.0] * inputs
    assert not good(tracker.run([crossing] * 50)).any()
    told(tracker, crossing, level)
    result = tracker.run([crossing] * 50)
    assert good(result).all()
    np.testing.assert_allclose(result.value, level, atol=0.05)


def test_an_input_with_a_period_wraps():
    shaft = (np.arange(1500) * 3.7 + 180) % 360 - 180
    ripple = np.sin(np.radians(shaft)) + 0.3 * np.cos(np.radians(3 * shaft))
    result = blind(shaft[:1000], noisy(ripple[:1000], 0.01), shaft[1000:], input_periods=[360])
    assert good(result).all()
    np.testing.assert_allclose(result.value, ripple[1000:], atol=0.04)


@pytest.mark.parametrize("lowest", [0, -180])
@pytest.mark.parametrize("period", [360, None])
def test_a_heading_wraps_with_a_period_and_is_never_good_and_wrong_without(period, lowest):
    angle = np.arange(1800) * 0.0211
    x, heading = np.c_[np.cos(angle), np.sin(angle)], (noisy(np.degrees(angle), 0.3) - lowest) % 360 + lowest
    tracker = BranchTracker(target_period=period)
    tracker.run(x[:1200], heading[:1200])
    result = pickle.loads(pickle.dumps(tracker)).run(x[1200:])
    assert np.abs((result.value - heading[1200:] + 180) % 360 - 180)[good(result)].max() < (
        2 if period else 30
    )
    assert good(result).mean() > 0.9
    if period:
        assert lowest <= result.value.min() <= result.value.max() <= lowest + 360


@pytest.mark.parametrize("relearned", [False, True])
@pytest.mark.parametrize(("latitude", "longitude"), [(60, 10), (-17, 180)])
def test_latitude_and_longitude_give_distances_in_metres(latitude, longitude, relearned):
    def ring(metres, radius=100):
        north, east = (
            radius * np.sin(metres / 100),
            radius * np.cos(metres / 100) / np.cos(np.radians(latitude)),
        )
        return np.c_[latitude + north / 111_100, (longitude + east / 111_400 + 180) % 360 - 180]

    taught, later = np.arange(0, 1300.0), np.arange(1300, 1500.0)
    first, tracker = (BranchTracker(geographic=True, ahead=[20]) for _ in range(2))
    first.run(ring(taught), np.sin(taught / 20))
    state = first.export_state()
    np.testing.assert_allclose(state["durable.x"][-99:], ring(taught)[-99:], atol=1e-9)
    tracker.restore_state(state | {"version": "another"} if relearned else state)
    answers = [tracker.step(point) for point in ring(later)]
    misses = np.abs(np.array([a.ahead[0] for a in answers], float) - np.sin((later + 20) / 20))
    assert np.mean(misses < 0.02) > 0.98
    np.testing.assert_allclose([a.slope for a in answers], np.cos(later / 20) / 20, atol=0.003)
    assert [tracker.step(point) for point in ring(later[-1] + np.arange(1, 5), 103)][
        -1
    ].off_route == pytest.approx(3, abs=0.4)
