import pytest

from streamest_sim import Rig, Rover

from .rover import CONFIG, HeightController, drive, teach
from .swaths import TrackerMap, no_map, work


def taught(seed=0):
    rig = Rig(CONFIG, Rover(seed=seed), period="20ms")
    teach(rig)
    return rig


def on_feedback_alone(seed=0):
    rig = taught(seed)
    rig.controller = HeightController(look_ahead=False)
    return drive(rig, 2)


@pytest.mark.parametrize("seed", range(3))
def test_looking_ahead_at_least_halves_the_error(seed):
    assert drive(taught(seed), 2) <= on_feedback_alone(seed) / 2


def test_the_last_swath_cuts_the_error_on_ground_never_driven():
    assert sum(work(TrackerMap(), seed) for seed in range(2)) < 0.6 * sum(
        work(no_map, seed) for seed in range(2)
    )


def test_the_map_stays_frozen():
    rig = taught()
    route = rig.model("terrain")
    drive(rig, 1)
    assert rig.model("terrain") == route


def test_the_controller_falls_back_while_the_service_is_dead():
    rig = taught()
    drive(rig, 0.5)
    assert rig.controller.looking

    rig.stop()
    assert rig.run("1s", until=lambda: not rig.controller.looking).seconds <= 0.1
    assert rig.latest("terrain").reason == "the last estimate has expired"
    assert drive(rig, 2) == pytest.approx(on_feedback_alone(), rel=0.1)

    rig.restart()
    rig.run("1s")
    assert drive(rig, 2) <= on_feedback_alone() / 2
