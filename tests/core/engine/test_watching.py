"""A monitor in the engine."""

import numpy as np
import pytest

from benchmarks.monitor import plant
from streamest.core.errors import UserError
from streamest.engine.config import parse_config
from tests.support.engines import Driver, tags

TAGS = list("abcdef")
SOURCE = f'[sources.s]\ntopic = "s"\ntime = "t"\nsignals = {[*TAGS, "sound"]}\n'
MONITOR = f'[estimators.e]\nkind = "monitor"\ninputs = {TAGS}\n'
X = plant(np.random.default_rng(0), 700, 6)


def send(driver, times, topic="s", apart=False, **changes):
    """The last answer. A change is a function of the reading, which gives None to leave it out."""
    answers = []
    for t in times:
        row = {tag: changes.get(tag, float)(value) for tag, value in zip(TAGS, X[t], strict=True)}
        row = {tag: value for tag, value in row.items() if value is not None}
        if apart:
            answers += [answer for tag, value in row.items() for answer in driver.tag(tag, t, value)]
        else:
            answers += driver.send(topic, {"t": t} | row, at=t)
    return answers[-1]


def active(driver, key=""):
    alarms = driver.engine.oversight("e")[key].annunciator.alarms
    return {cause: alarm.signals for cause, alarm in alarms.items() if alarm.cleared is None}


def biased(value):
    return value + 30


@pytest.mark.parametrize("reference", ["300", '"5min"'])
def test_the_first_stretch_is_learned_and_then_kept(reference):
    driver = Driver(SOURCE + MONITOR + f"reference = {reference}")
    assert send(driver, range(150))["quality"] == "warming"
    driver.restart()
    assert send(driver, range(150, 301))["alarm"] is not None
    answer = send(driver, range(301, 700), c=biased)
    assert (answer["alarm"], answer["suspects"][0], driver.learned) == (True, "c", 300)
    assert answer["reason"].startswith("c reads") and active(driver)["inconsistent"][0] == "c"


def test_it_learns_only_while_told_to():
    driver = Driver(SOURCE + MONITOR + 'learn_when = "sound"')
    assert send(driver, range(200))["quality"] == "warming"
    driver.send("s", {"t": 199.5, "sound": 1})
    send(driver, range(200, 500))
    driver.send("s", {"t": 499.5, "sound": 0})
    assert send(driver, range(500, 700), a=biased)["suspects"][0] == "a" and driver.learned == 300


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("dead", ["a", "d"])
def test_it_carries_on_without_a_tag_even_the_first(dead, apart):
    driver = Driver((tags(*TAGS) if apart else SOURCE) + MONITOR + "reference = 300")
    send(driver, range(320), apart=apart)
    answer = send(driver, range(320, 360), apart=apart, **{dead: lambda _: None})
    assert (answer["t"], answer["missing"], active(driver)["stale"]) == (359, [dead], [dead])
    assert answer["score"] < 2
    driver.restart()
    answer = send(driver, range(360, 370), apart=apart, c=biased, **{dead: lambda _: None})
    assert (answer["t"], answer["suspects"][0]) == (369, "c")
    answer = send(driver, range(370, 400), apart=apart)
    assert (answer["t"], answer["missing"]) == (399, []) and "stale" not in active(driver)
    assert driver.wait_until(500)[-1]["quality"] == "stale"


def test_a_frozen_tag_and_a_fault_code_raise_the_alarm():
    driver = Driver(SOURCE + MONITOR + "reference = 300")
    send(driver, range(320))
    answer = send(driver, range(320, 380), b=lambda _: 0.123)
    assert answer["alarm"] and "b" in answer["suspects"] and active(driver)["frozen"] == ["b"]
    assert send(driver, [380], e=lambda _: -9999)["suspects"][0] == "e"


def test_each_unit_of_a_fleet_has_its_own_reference():
    driver = Driver(SOURCE.replace('"s"', '"s/{key}"') + MONITOR + "reference = 200\nevery = 1")
    for t in range(230):
        for key, change in (("p", biased if t > 210 else float), ("q", biased)):
            driver.send(
                f"s/{key}", {"t": t} | dict(zip(TAGS, [change(X[t, 0]), *X[t, 1:]], strict=True)), at=t
            )
    scores = {answer["topic"][-1]: answer["score"] for answer in driver.wait_until(229.5)}
    assert scores["p"] > 5 > scores["q"] and active(driver, "p")["inconsistent"][0] == "a"


def test_a_derived_tag_is_missing_when_what_it_reads_is():
    derived = '[derived]\ntop = "max(a, b)"\n' + MONITOR.replace("'a'", "'top'").replace("'b', ", "")
    driver = Driver(SOURCE + derived + "reference = 200")
    send(driver, range(220))
    assert send(driver, range(220, 240), b=lambda _: None)["missing"] == ["top"]


@pytest.mark.parametrize(
    ("more", "words"), [('target = "a"', "has none"), ('reference = "soon"', "not a duration")]
)
def test_a_mistake_is_named(more, words):
    with pytest.raises(UserError, match=words):
        parse_config(SOURCE + MONITOR + more)
