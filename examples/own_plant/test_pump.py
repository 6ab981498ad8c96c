import pytest

from streamest_sim import Rig, faults

from .pump import CONFIG, WANTED, Pump, commission


@pytest.fixture
def rig():
    rig = Rig(CONFIG, Pump(), period="1s")
    commission(rig)
    return rig


def test_it_holds_the_flow_without_a_meter(rig, tmp_path):
    with rig.saving_failure(tmp_path / "failed.jsonl"):
        assert rig.run("10min").truth["flow"] == pytest.approx(WANTED, rel=0.03)


def test_it_holds_the_flow_on_a_bad_network(rig):
    rig.inject("gauge", faults.dropouts(0.1), faults.reordering(0.1, by="2s"), faults.repeats(0.1))
    assert rig.run("10min").truth["flow"] == pytest.approx(WANTED, rel=0.04)


def test_it_leaves_the_speed_alone_while_the_gauge_is_dead(rig):
    rig.silence("head")
    rig.run("10s")
    assert rig.latest("flow").quality == "stale"
    speed = rig.controller.speed
    rig.run("1min")
    assert rig.controller.speed == speed


def test_a_restart_forgets_nothing(rig):
    rig.restart()
    run = rig.run("10min")
    assert run["flow"].share("good") > 0.99
    assert run["flow"].worst_good_error < 0.3
