import numpy as np
import pytest

from streamest_sim.hysteresis import BoucWen, HystereticActuator, bouc_wen, sticking_valve


def test_bouc_wen_follows_its_closed_form():
    element = BoucWen(stiffness=0.1, beta=0.7, gamma=0.3)
    loaded = 1 - np.exp(-2)
    assert element.step(2.0) == pytest.approx(0.2 + loaded, abs=1e-4)
    unloaded = (loaded + 2.5) * np.exp(-0.4 * 0.5) - 2.5  # dz/dx = 1 + (β − γ)·z while z > 0
    assert element.step(1.5) == pytest.approx(0.15 + unloaded, abs=1e-4)


def test_bouc_wen_loops_grow():
    _, _, truth = bouc_wen(1200, laps=12)
    assert (np.diff(truth.reshape(12, -1).max(axis=1)) > 0).all()


def test_the_actuator_spans_its_range_and_closes_its_minor_loops():
    actuator = HystereticActuator()
    assert (actuator.step(1), actuator.step(-1)) == pytest.approx((1, -1))
    rising, turned = actuator.step(0), actuator.step(0.5)
    assert actuator.step(0) > rising + 0.1
    assert actuator.step(0.5) == pytest.approx(turned)


@pytest.mark.parametrize("period", [15, 120])
def test_the_valve_keeps_cycling_and_no_two_cycles_are_alike(period):
    x, _, truth = sticking_valve(40 * period, period=period)
    rises = np.flatnonzero((truth[:-1] < 50) & (truth[1:] >= 50))
    assert 0.7 < np.diff(rises).mean() / period < 1.6
    assert np.std(np.maximum.reduceat(x, rises)[:-1]) > 0.05
