import numpy as np
import pytest

from streamest_sim import Actuator, Column, Playback, Rover, curves
from streamest_sim.catalogue import CATALOGUE


def table(name, samples=300, seed=0, block=1000, **changes):
    blocks = list(CATALOGUE[name]._replace(**changes).table(samples, seed, block))
    return {column: np.concatenate([block[column] for block in blocks]) for column in blocks[0]}


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_plant_is_seeded_and_gives_the_truth_beside_its_reading(name):
    first, target = table(name), CATALOGUE[name].target
    np.testing.assert_equal(first, table(name, block=7))
    assert not np.array_equal(first[target], table(name, seed=1)[target], equal_nan=True)
    assert np.isfinite(first["truth"]).all()
    assert 0 < np.nanmax(np.abs(first[target] - first["truth"])) < 0.2 * np.abs(first["truth"]).max()


def test_the_columns_tags_keep_their_rates_and_their_error_bounds():
    column = Column()
    steps = [column.step(10) for _ in range(8640)]
    counts = {name: sum(step[name].value is not None for step in steps) for name in steps[0]}
    assert sorted(86400 / count for count in counts.values()) == [10, 20, 30, 40, 60, 90, 120, 7200]
    assert max(abs(step["t_tray"].value - step["t_tray"].truth) for step in steps) == pytest.approx(0.1, 0.01)
    assert all(2700 <= step["butane"].delay <= 4500 for step in steps if step["butane"].value)


def test_more_steam_strips_more_butane():
    def butane(steam):
        column = Column()
        return [column.step(60, steam) for _ in range(300)][-1]["butane"].truth

    assert butane(8.3) / butane(8) == pytest.approx(np.exp(-(0.5 * 0.4 + 0.25 * 0.3)), rel=1e-3)


def test_the_rover_crosses_its_own_track_at_another_height():
    rover = table("rover", 1300, noise=0)
    steps = np.hypot(np.diff(rover["east"]), np.diff(rover["north"]))
    assert steps == pytest.approx(0.02 * rover["speed"][1:], rel=0.01)
    assert np.ptp(rover["truth"][np.hypot(rover["east"], rover["north"]) < 0.05]) > 0.3


def test_the_rovers_tool_follows_a_command_late():
    rover = Rover(speed=0)
    clearance = [rover.step(0.02, 1.0)["clearance"].truth for _ in range(50)]
    acting = np.maximum(0, 0.02 * np.arange(1, 51) - Rover.DEAD_TIME)
    assert clearance == pytest.approx(0.5 + acting - Rover.LAG * (1 - np.exp(-acting / Rover.LAG)))


def test_the_actuator_remembers_which_way_it_came():
    actuator = Actuator()
    positions = [actuator.step(1, drive)["position"].truth for drive in (1, 0, -1, 0)]
    assert positions[1] == pytest.approx(-positions[3])
    assert positions[1] > 0.1


def test_playback_names_its_signals_and_starts_again():
    playback = Playback(curves.circle(2), inputs=["east"], target="north")
    assert [playback.step(1)["east"] for _ in range(3)] == [10, -10, 10]
    with pytest.raises(ValueError, match="1 inputs, but 2"):
        Playback(curves.circle(2), inputs=["a", "b"])
