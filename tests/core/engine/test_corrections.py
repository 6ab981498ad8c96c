"""A lab result that comes again with its id."""

import pytest

from tests.support.engines import Driver, line

PLANT = '[sources.s]\ntopic = "s"\ntime = "t"\nsignals = ["x"]\n'
LAB = '[sources.lab]\ntopic = "lab"\ntime = "t"\nid = "n"\nmax_delay = "30s"\nsignals = ["y"]\n'


def run(driver, times):
    for t in times:
        (answer,) = driver.send("s", {"t": t, "x": t % 7}, at=t)
        if t % 5 == 0 and t:
            driver.send("lab", {"t": t - 2, "n": t, "y": 2 * ((t - 2) % 7) + (t == 50)})
    return answer


def kept(driver):
    samples = driver.engine.model("e").kept()
    return dict(zip(samples.times.tolist(), samples.y.tolist(), strict=True))


@pytest.mark.parametrize("until", [55, 400])  # the second is long after its inputs have left the history
def test_a_correction_replaces_the_first_and_the_first_cannot_come_back(until):
    driver = Driver(PLANT + LAB + line("x"))
    assert run(driver, range(until))["quality"] == "inconsistent"
    learned = driver.learned
    driver.restart()
    for y in (12, 13, 12):
        driver.send("lab", {"t": 48, "n": 50, "y": y})
    assert (kept(driver)[48], driver.learned, driver.reasons("lab")) == (
        12,
        learned,
        {"corrected": 1, "repeat": 2},
    )
    assert run(driver, [until])["quality"] == "good"
    assert 13 not in driver.engine.oversight("e")[""].accuracy.rows()["y"]


def test_a_correction_can_move_a_result_or_overtake_its_inputs():
    driver = Driver(PLANT + LAB + line("x"))
    run(driver, range(52))
    driver.send("lab", {"t": 47, "n": 50, "y": 10})
    for y in (9, 8):
        driver.send("lab", {"t": 53, "n": "early", "y": y}, at=55)
    for t in range(52, 56):
        driver.send("s", {"t": t, "x": t % 7})
    assert {t: y for t, y in kept(driver).items() if t > 45} == {47: 10, 53: 8}


def test_a_soft_sensor_takes_a_correction_and_stays_good():
    soft = '[estimators.e]\nkind = "piecewise"\ninputs = ["x"]\ntarget = "y"\n'
    driver = Driver(PLANT + LAB + soft)
    run(driver, range(600))
    driver.send("lab", {"t": 48, "n": 50, "y": 12})
    answer = run(driver, [600])
    assert (kept(driver)[48], answer["quality"]) == (12, "good")
    assert answer["value"] == pytest.approx(10, abs=0.05)
