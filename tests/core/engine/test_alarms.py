"""Alarms and live accuracy."""

import numpy as np
import pytest

from streamest.engine.supervision import Supervisor
from tests.support.engines import ONE_SOURCE, START, Driver, line

SOFT = ONE_SOURCE + '[estimators.e]\nkind = "piecewise"\ninputs = ["x"]\ntarget = "y"\n'


def send(driver, times, off=0.0, topic="s"):
    for t in times:
        driver.send(topic, {"t": t, "x": t % 7, "y": 2 * (t % 7) + off}, at=t)


def story(notices):
    return [
        [(a.cause, a.began - START, a.cleared and a.cleared - START) for a in n.alarms.alarms]
        for n in notices
    ]


def test_a_contradiction_is_raised_after_its_delay_and_cleared_after_a_quiet_stretch():
    driver = Driver(ONE_SOURCE + line("x", more="window = 20"))
    notices = driver.engine.watch_alarms()
    send(driver, range(30))
    send(driver, [30], off=1)
    send(driver, [31, 32])
    assert not notices
    driver.restart()
    notices = driver.engine.watch_alarms()
    send(driver, range(33, 80))
    assert story(notices) == [[("inconsistent", 31, None)], [("inconsistent", 31, 60)]]
    assert notices[0].topic == "streamest/streamest/status/alarms/e"
    assert (notices[1].alarms.active, notices[1].alarms.unacknowledged) == (False, True)


def test_an_input_that_comes_and_goes_raises_one_alarm():
    driver = Driver(ONE_SOURCE + line("x"))
    notices = driver.engine.watch_alarms()
    send(driver, range(20))
    for start in (30, 45, 60):
        send(driver, range(start, start + 5))
    send(driver, range(65, 90))
    raised, cleared = (notice.alarms.alarms[0] for notice in notices)
    assert (raised.cause, raised.signals, cleared.cleared - START) == ("stale", ["x"], 69)
    assert "silent" in raised.reason


@pytest.mark.parametrize(("stuck", "cause"), [("x", "frozen"), ("y", "frozen_target")])
def test_a_frozen_sensor_is_named(stuck, cause):
    driver, random = Driver(ONE_SOURCE + line("x")), np.random.default_rng(0)
    for t, x in enumerate(random.normal(size=200)):
        driver.send("s", {"t": t, "x": x, "y": 2 * x} | ({stuck: 0.1} if t > 150 else {}), at=t)
    assert driver.engine.oversight("e")[""].annunciator.alarms[cause].signals == [stuck]


@pytest.mark.parametrize(("bias", "lasting", "raised"), [(1.0, 400, True), (1.0, 1, False), (0, 0, False)])
def test_a_shift_that_the_model_absorbs_stays_in_alarm(bias, lasting, raised):
    driver, random = Driver(SOFT), np.random.default_rng(0)
    for t in range(1200):
        x = np.sin(t / 9) + 0.1 * random.normal()
        y = 2 * x + 0.05 * random.normal() + bias * (800 <= t < 800 + lasting)
        (answer,) = driver.send("s", {"t": t, "x": x, "y": y}, at=t)
    annunciator = driver.engine.oversight("e")[""].annunciator
    assert annunciator.is_active("shift") == raised and answer["quality"] == "good"
    assert not raised or annunciator.alarms["shift"].began - START == pytest.approx(800, abs=2)


def test_accuracy_is_of_the_latest_measurements_and_names_the_worst_unit():
    config = ONE_SOURCE.replace('"s"', '"s/{key}"') + line("x").replace("0.001", "1")
    driver, random, rows = Driver(config), np.random.default_rng(0), []
    for t in range(300):
        for key, noise in (("calm", 0.01), ("rough", 0.5)):
            y = 2 * (t % 7) + random.uniform(-noise, noise)
            (answer,) = driver.send(f"s/{key}", {"t": t, "x": t % 7, "y": y}, at=t)
        rows.append((y, answer["value"] or 0))
    driver.restart()
    driver.wait_until(309)
    status = Supervisor().accuracy([*driver.engine.oversight("e").values()], driver.engine.now)
    y, value = np.array(rows).T
    misses, worst = (y - value)[-100:], status.worst[0]
    rmse, baseline = (np.sqrt(np.mean(errors**2)) for errors in (misses, np.diff(y)[-100:]))
    assert (status.measurements, status.age, worst.key, worst.coverage) == (200, 10, "rough", 1)
    assert (worst.rmse, worst.bias, worst.skill) == pytest.approx((rmse, misses.mean(), 1 - rmse / baseline))


def test_a_slow_sender_raises_none_while_its_pace_is_unknown():
    driver = Driver(ONE_SOURCE + line("x"))
    notices = driver.engine.watch_alarms()
    send(driver, range(0, 6000, 600))
    assert not notices
    driver.wait_until(10_000)
    assert notices[0].alarms.alarms[0].cause == "stale"
