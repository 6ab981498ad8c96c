import pytest

from streamest_sim import Column, Rig, faults

from .column import CONFIG, DRIFT, hours_until_alarm, seconds_until_named


@pytest.fixture
def rig():
    return Rig(CONFIG, Column(), period="10s")


def test_the_soft_sensor_beats_the_lab_through_an_outage_and_a_restart(rig):
    learning = rig.run("2d")
    rig.silence("reflux", lasting="1h")
    rig.run("10min")
    assert rig.latest("butane").quality == "stale"
    assert "reflux" in rig.latest("butane").reason

    rig.restart()
    day = rig.run("1d")
    assert day["butane"].rmse < 0.7 * day["butane"].baseline_rmse
    assert learning["thermocouples"].share("inconsistent") == day["thermocouples"].share("inconsistent") == 0


@pytest.mark.parametrize("death", [faults.dropouts(1), faults.stuck(at=1372)], ids=["silent", "burnt out"])
def test_a_dead_thermocouple_is_named_within_five_of_its_intervals(rig, death):
    rig.run("1h")
    rig.inject("t_top", death)
    assert seconds_until_named(rig, "t_top") <= 5 * 30
    assert rig.latest("butane").quality == "stale"


@pytest.mark.parametrize("tag", ["t_top", "t_tray", "t_bottom"])
def test_a_drifting_thermocouple_is_caught_within_a_degree(rig, tag):
    assert rig.run("12h")["thermocouples"].share("inconsistent") == 0
    rig.inject(tag, faults.drift(DRIFT, per="1h"))
    assert DRIFT * hours_until_alarm(rig) < 1
