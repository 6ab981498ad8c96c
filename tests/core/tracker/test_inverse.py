"""The inverse must be safe to wire to any actuator, and say when it is not to be trusted."""

import numpy as np
import pytest

from streamest import BranchTracker
from streamest_sim.actuators import KINDS, ImperfectActuator, random_actuator

TIME = np.arange(3000)
LESSON = 0.6 * np.sin(TIME / 50) + 0.4 * np.sin(TIME / 117 + 1)


def taught(actuator, commands=LESSON, **settings):
    tracker, positions = BranchTracker(invert="wanted", **settings), [actuator.step(c) for c in commands]
    tracker.run(commands, positions)
    return tracker, np.array(positions)


def drive(tracker, actuator, references, measured=False):
    """Apply every command, whatever its status. Gives the commands, the positions and the statuses."""
    command, rows, statuses = LESSON[-1], [], []
    reading = actuator.position
    for wanted in references:
        answer = tracker.step(command, reading if measured else None, {"wanted": wanted})
        command = answer.inverse
        reading = actuator.step(command)
        rows.append((command, actuator.position))
        statuses.append(answer.inverse_status)
    return *np.array(rows).T, np.array(statuses)


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", KINDS)
def test_the_command_is_monotone_continuous_at_rest_and_in_range(kind, seed, measured):
    actuator, random = random_actuator(kind, seed), np.random.default_rng(seed)
    tracker, positions = taught(actuator)
    # Ramps, holds, steps and jitter, some of it out of reach.
    changes = np.repeat(random.choice([0, 0, 1e-6, 0.003, -0.003, 0.02, -0.02], 30), 30)
    changes[::97] += random.normal(0, 0.5, len(changes[::97]))
    changes[300:400] = random.normal(0, 0.002, 100)
    references = np.sin(np.cumsum(changes)) * 1.3
    commands, _, _ = drive(tracker, actuator, references, measured)

    moves, wanted_moves = np.diff(commands), np.diff(references)
    assert (actuator.gain * moves * wanted_moves >= 0).all()
    assert (np.abs(moves) / np.ptp(LESSON) <= 45 * np.abs(wanted_moves) / np.ptp(positions)).all()
    assert LESSON.min() <= commands.min() <= commands.max() <= LESSON.max()


@pytest.mark.parametrize("kind", KINDS)
def test_it_follows_a_new_reference_better_than_a_single_valued_inverse(kind):
    references, ratios = 0.35 * np.sin(TIME[:1200] / 61) + 0.2 * np.sin(TIME[:1200] / 137 + 2), []
    for seed in range(5):
        actuator, twin = random_actuator(kind, seed), random_actuator(kind, seed)
        tracker, positions = taught(actuator)
        commands, reached, statuses = drive(tracker, actuator, references)
        single_valued = np.polynomial.Polynomial.fit(positions, LESSON, 5)
        plain = [(twin.step(single_valued(wanted)), twin.position)[1] for wanted in references]
        ratios.append(np.abs(reached - references)[50:].mean() / np.abs(plain - references)[50:].mean())
        assert np.abs(np.diff(commands)).sum() < 3 * np.abs(np.diff(references)).sum()
        assert np.abs(reached - references)[50:][statuses[50:] == "reachable"].max(initial=0) < 0.2
    assert np.median(ratios) < 0.5


def test_the_slew_limit_holds_and_the_command_still_arrives():
    actuator = ImperfectActuator()
    tracker, _ = taught(actuator, slew=0.01)
    commands, reached, _ = drive(tracker, actuator, np.repeat([0.6, -0.5], 200))
    assert np.abs(np.diff(commands, prepend=LESSON[-1])).max() == pytest.approx(0.01)
    assert reached[[199, 399]] == pytest.approx([0.6, -0.5], abs=0.02)


def test_an_x_that_comes_back_late_and_noisy_does_not_move_the_command():
    tracker, _ = taught(ImperfectActuator())
    commands, random = [LESSON[-1]] * 5, np.random.default_rng(0)
    for _ in range(200):
        commands.append(
            tracker.step(commands[-5] + random.normal(0.02, 0.005), None, {"wanted": 0.7}).inverse
        )
    assert np.ptp(commands[5:]) == 0


def test_a_set_point_that_stood_while_teaching_is_answered_by_the_finished_model():
    actuator, tracker = ImperfectActuator(), BranchTracker(invert="wanted")
    for command in LESSON:
        answer = tracker.step(command, actuator.step(command), {"wanted": 0.3})
    assert answer.inverse_status == "reachable"
    assert actuator.step(answer.inverse) == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        pytest.param(np.cos(TIME / 40), np.sin(TIME / 40), id="a circle"),
        pytest.param(LESSON[:100], LESSON[:100], id="one stroke"),
        pytest.param(LESSON, LESSON + np.sin(TIME / 13) / 2, id="a disturbed plant"),
    ],
)
def test_it_is_untrusted_where_y_does_not_tell_x(x, y):
    tracker = BranchTracker(invert="wanted")
    tracker.run(x, y)
    assert tracker.estimate(x[-1], {"wanted": y.mean()}).inverse_status == "untrusted"
