import pytest

from streamest_sim import Rig, faults

from .exchanger import CONFIG, Exchanger, commission


def test_from_a_sound_reference_to_a_named_fault():
    rig = Rig(CONFIG, Exchanger(), period="10s")
    commission(rig)
    assert rig.run("4h")["health"].share("inconsistent") < 0.02
    assert [mode["drifting"] for mode in rig.model("health")["modes"]] == [["cold_in"]] * 2

    rig.inject("hot_out", faults.bias(2))
    truth = rig.run("30min").truth["hot_out"][-1]
    answer = rig.latest("health")
    assert (answer.alarm, answer.suspects) == (True, ["hot_out"])
    assert answer.expected[0] == pytest.approx(truth, abs=0.5)

    rig.restart()
    assert [alarm.signals[0] for alarm in rig.alarms("health") if not alarm.cleared] == ["hot_out"]
