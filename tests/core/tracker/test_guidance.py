"""Look-ahead, slope, distance from the route, and inversion."""

import numpy as np
import pytest

from streamest import BranchTracker
from streamest_sim.hysteresis import HystereticActuator

RADIUS = 5.0


def ring(distance, radius=RADIUS):
    return radius * np.c_[np.cos(distance / RADIUS), np.sin(distance / RADIUS)]


def height(distance):
    return 0.3 * np.sin(5 * distance / RADIUS)


def taught_ring(laps, **settings):
    distance = np.arange(0, laps * 2 * np.pi * RADIUS, 0.03)
    noise = np.random.default_rng(0).normal(0, 0.005, (len(distance), 3))
    tracker = BranchTracker(**settings)
    tracker.run(ring(distance) + noise[:, :2], height(distance) + noise[:, 2])
    return tracker, distance[-1]


@pytest.mark.parametrize("laps", [1, 1.4, 2])
@pytest.mark.parametrize("way", [1, -1])
def test_look_ahead_and_slope_wrap_round_a_closed_route(laps, way):
    reaches = np.array([0, 0.5, 2, 40])
    tracker, start = taught_ring(laps, ahead=reaches)
    start += 3
    tracker.run(ring(start - np.arange(3, 0, -0.04)))
    distance = start + way * 0.04 * np.arange(700)
    answers = [tracker.step(position) for position in ring(distance)][20:]
    expected = height(distance[20:, None] + way * reaches)
    misses = np.abs(np.array([answer.ahead for answer in answers], float) - expected)
    assert np.nanmax(misses) < 0.06
    assert np.mean(misses < 0.03) > 0.99
    slopes = way * 0.3 * np.cos(5 * distance[20:] / RADIUS)
    assert np.quantile(np.abs([answer.slope for answer in answers] - slopes), 0.99) < 0.1


def test_look_ahead_is_none_past_an_open_end():
    tracker, end = taught_ring(0.6, ahead=[1, 5])
    for position in ring(np.arange(0, end - 3, 0.04)):
        answer = tracker.step(position)
    assert answer.ahead == [pytest.approx(height(end - 2), abs=0.03), None]


def test_distance_from_the_route():
    tracker, start = taught_ring(2)
    answers = [tracker.step(position) for position in ring(start + 0.04 * np.arange(200), RADIUS + 0.15)]
    errors = np.abs([answer.off_route - 0.15 for answer in answers[5:]])
    assert np.quantile(errors, 0.95) < 0.03
    assert errors.max() < 0.05


def test_the_slope_of_a_single_input_is_that_of_its_branch():
    angle = np.arange(1200) * 0.02
    tracker = BranchTracker()
    tracker.run(np.cos(angle[:800]), np.sin(angle[:800]))
    answers = [tracker.step(x) for x in np.cos(angle[800:])]
    gentle = np.abs(np.sin(angle[800:])) > 0.6
    slopes = np.array([answer.slope for answer in answers], float)
    np.testing.assert_allclose(slopes[gentle], -1 / np.tan(angle[800:][gentle]), atol=0.04)
    assert {(answer.off_route, answer.ahead, answer.inverse) for answer in answers} == {(None, None, None)}


@pytest.mark.parametrize("measured", [False, True])
def test_feed_forward_beats_the_best_single_valued_inverse_five_times(measured):
    actuator, plain, time = HystereticActuator(noise=0.002), HystereticActuator(), np.arange(6000)
    commands = 0.6 * np.sin(time / 30) + 0.4 * np.sin(time / 71 + 1)
    positions = [actuator.step(command) for command in commands]
    tracker = BranchTracker(invert="wanted")
    tracker.run(commands, positions)
    single_valued = np.polynomial.Polynomial.fit(positions, commands, 5)

    command, position, errors = commands[-1], positions[-1], []
    for wanted in 0.45 * np.sin(time[:1500] / 41) + 0.3 * np.sin(time[:1500] / 97 + 2):
        answer = tracker.step(command, position if measured else None, {"wanted": wanted})
        command = command if answer.inverse is None else answer.inverse
        position = actuator.step(command)
        errors.append((actuator.position - wanted, plain.step(single_valued(wanted)) - wanted))
    ours, theirs = np.abs(errors[50:]).mean(axis=0)
    assert theirs > 5 * ours


def test_the_inverse_is_on_the_branch_that_moving_there_takes():
    x = np.sin(np.arange(1600) * 0.02)
    actuator, tracker = HystereticActuator(), BranchTracker(invert="wanted")
    tracker.run(x, [actuator.step(command) for command in x])
    for command in np.linspace(x[-1], 1, 30):
        tracker.step(command, actuator.step(command))
    answer = tracker.estimate(1.0, {"wanted": 0.0})
    assert answer.inverse_status == "reachable"
    assert actuator.step(answer.inverse) == pytest.approx(0, abs=0.02)


def test_unreachable_and_flat_are_flagged():
    x = np.sin(np.arange(1600) * 0.02)
    tracker = BranchTracker(invert="wanted")
    tracker.run(x, np.where(x > 0, x, 0.001 * x))
    beyond, flat = (tracker.estimate(x[-1], {"wanted": wanted}) for wanted in (1.5, -0.0005))
    assert (beyond.inverse_status, beyond.inverse) == ("unreachable", pytest.approx(1, abs=0.02))
    assert flat.inverse_status == "flat"
    assert tracker.estimate(x[-1]).inverse_status is None


@pytest.mark.parametrize(
    ("settings", "x", "message"),
    [
        ({"invert": "wanted"}, [1.0, 2.0], "single input"),
        ({"ahead": [-1]}, 1.0, "greater than or equal to 0"),
        ({"method": "gated", "ahead": [1]}, 1.0, "need method"),
        ({"width": 1.0}, 1.0, "belong to the paper"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, x, message):
    with pytest.raises(ValueError, match=message):
        BranchTracker(**settings).step(x)


@pytest.mark.parametrize("seed", range(3))
def test_steps_of_the_set_point_are_reached_and_never_misjudged(seed):
    actuator, tracker, random = (
        HystereticActuator(noise=0.002),
        BranchTracker(invert="w"),
        np.random.default_rng(seed),
    )
    commands = np.sin(np.arange(3000) / 30)
    tracker.run(commands, [actuator.step(command) for command in commands])
    command = commands[-1]
    for wanted in random.uniform(-0.8, 0.8, 20):
        for _ in range(30):
            answer = tracker.step(command, actuator.step(command), {"w": wanted})
            assert answer.quality != "good" or abs(answer.value - actuator.position) < 0.2
            command = answer.inverse if answer.inverse_status == "reachable" else command
        assert actuator.position == pytest.approx(wanted, abs=0.05)
