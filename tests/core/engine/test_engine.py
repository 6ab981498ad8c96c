"""Fleets, arrays, faults, and the promise that the same events give the same answers."""

import json
import math
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamest.core.errors import UserError
from streamest.engine.messages import Adoption, Message
from streamest.engine.state.packing import pack_event, unpack_events
from streamest.engine.state.recording import event_line, read_lines, start_line
from tests.support.engines import ONE_SOURCE, START, Driver, line, models, tags

FLEET = ONE_SOURCE.replace('"s"', '"fleet/{key}/pose"')


def test_each_key_has_its_own_model_up_to_the_cap():
    driver = Driver("max_keys = 2\n" + FLEET + line("x"))
    for gain, key in enumerate(["a", "b {key}", "c", "", "$SYS"], start=1):
        driver.teach(f"fleet/{key}/pose", gain=gain)
    answers = [
        a for key in ("a", "b {key}", "c") for a in driver.send(f"fleet/{key}/pose", {"t": 20, "x": 3})
    ]
    assert [(a["topic"], round(a["value"])) for a in answers] == [
        ("streamest/streamest/e/a", 3),
        ("streamest/streamest/e/b {key}", 6),
    ]
    assert driver.reasons("s") == {"too_many_keys": 21, "bad_key": 40}


def test_a_source_without_a_key_serves_the_whole_fleet():
    driver = Driver(FLEET + tags("air") + line("x", "air"))
    driver.tag("air", 0, 20)
    assert [driver.send(f"fleet/{key}/pose", {"t": 0, "x": 1})[0]["quality"] for key in "ab"] == [
        "warming"
    ] * 2


def test_one_estimators_exception_does_not_stop_the_others():
    driver = Driver(ONE_SOURCE + line("x", name="broken") + line("x"))
    driver.engine.model("broken").step = lambda *_: 1 / 0
    driver.teach()
    broken, sound = driver.send("s", {"t": 20, "x": 3})
    assert (broken["quality"], broken["value"], sound["quality"]) == ("lost", None, "good")
    assert driver.reasons("broken") == {"error": 21}


def test_a_refit_is_due_on_its_period_and_only_after_a_change():
    driver, due = Driver(ONE_SOURCE + line("x", more='refit_every = "10s"')), []
    for t in range(60):
        driver.send("s", {"t": t, "x": t % 7} | ({"y": 2 * (t % 7)} if t < 25 else {}), at=t)
        due += [(t, refit) for refit in driver.engine.refits(adopted=False)]
    assert [t for t, _ in due] == [0, 10, 20, 30]
    assert due[-1][1].topic == "streamest/streamest/e/model"
    assert due[-1][1].job()["coef"] == pytest.approx([0, 2], abs=0.01)


flaws = st.sampled_from([None] * 25 + ["gap", "no x", "no y", "back", "wild", "again", "range"])


def flawed(kinds):
    samples, t = [], 0
    for n, flaw in enumerate(kinds):
        t += 30 if flaw == "gap" else 1
        sample = {
            "t": {"back": t - 2.5, "wild": t + 10**7}.get(flaw, t),
            "x": 99 if flaw == "range" else n % 7,
            "y": n % 5,
        }
        samples.append(
            samples[-1] if flaw == "again" and n else {k: v for k, v in sample.items() if flaw != f"no {k}"}
        )
    return samples


@given(st.lists(flaws, min_size=20, max_size=120), st.integers(2, 60))
def test_an_array_teaches_exactly_what_its_samples_would(kinds, size):
    source = (
        '[sources.s]\ntopic = "s"\ntime = "t"\nsignals = { x = { scale = 2, range = [0, 50] }, y = "y" }\n'
    )
    one_by_one, each, last = (
        Driver(source + f'answer = "{answer}"\n' + line("x")) for answer in ("each", "each", "last")
    )
    samples = flawed(kinds)
    arrays = [samples[first : first + size] for first in range(0, len(samples), size)]
    arrays = [array for array in arrays if len(array) > 1]
    expected = [answer for array in arrays for sample in array for answer in one_by_one.send("s", sample)]
    assert [answer for array in arrays for answer in each.send("s", array)] == expected
    assert all(len(last.send("s", array)) <= 1 for array in arrays)
    assert models(last.engine) == models(each.engine) == models(one_by_one.engine)
    assert (last.learned, last.reasons("s")) == (each.learned, each.reasons("s"))


@given(st.integers(0, 2**32))
def test_restarts_and_idle_ticks_change_no_answer(seed):
    random = Random(seed)
    config = (
        tags("a", "b", "y")
        + tags("c", stamped=False)
        + line("a", "b@2s", "c")
        + line("a", "b", name="f", more='every = "3s"')
    )
    steady, shaken, expected, answers, now = Driver(config), Driver(config), [], [], 0
    for _ in range(120):
        before, now = now, now + random.choice([0, 0.1, 0.5, 1, 1, 40])
        if random.random() < 0.3:
            answers += shaken.wait_until(random.uniform(before, now))
        if random.random() < 0.1:
            shaken.restart()
        offset = random.choice([0] * 9 + [-1, -30, 5, 10**7])
        message = random.choice("aabcy"), {"t": START + now + offset, "v": random.randrange(5)}, now
        expected += steady.send(*message)
        answers += shaken.send(*message)
    assert models(shaken.engine) == models(steady.engine)

    def essentials(said):
        return sorted(
            (a["topic"], a["t"], a["quality"], str(a["value"]), a["valid_for"])
            for a in said
            if a["quality"] != "stale"
        )

    assert essentials(answers) == essentials(expected)


@pytest.mark.parametrize(
    "change", [("0.001", "0.5"), ("['x']", "['x@1s']"), ('["x", "y"]', '{ x = { scale = 2 }, y = "y" }')]
)
def test_a_model_that_no_longer_fits_is_set_aside_and_comes_back(change):
    config = ONE_SOURCE + line("x") + tags("z") + line("z", name="other")
    driver = Driver(config)
    driver.teach()
    learned = models(driver.engine)
    set_aside = driver.restart(config.replace(*change, 1))
    assert [part.name for part in set_aside] == ["e"]
    assert driver.send("s", {"t": 20, "x": 3})[0]["value"] is None
    driver.restart(config, set_aside)
    assert models(driver.engine)["e", ""] == learned["e", ""]


def test_a_change_of_wiring_keeps_the_model():
    driver = Driver(ONE_SOURCE + line("x"))
    driver.teach()
    assert driver.restart(ONE_SOURCE.replace('"s"', '"moved"') + line("x", more='publish = "out"')) == []
    assert driver.send("moved", {"t": 20, "x": 3})[0]["quality"] == "good"


events = st.lists(
    st.builds(Message, st.text(), st.binary(), st.integers(0, 2**62), st.booleans(), st.booleans())
    | st.builds(Adoption, st.just("e"), st.sampled_from(["", "unit 1"]), st.binary(), st.integers(0, 2**62))
)


@given(events)
def test_events_come_back_exactly_from_a_journal_and_from_a_recording(events):
    assert list(unpack_events([b"".join(map(pack_event, events))])) == events
    assert list(read_lines([start_line(), *map(event_line, events)])) == [[], *events]


def test_a_recording_may_be_cut_short_by_a_crash_but_not_damaged():
    whole = event_line(Message("s", b"1", 5))
    assert len(list(read_lines([start_line(), whole[:9], start_line(), whole, whole[:9]]))) == 3
    with pytest.raises(UserError, match="line 2"):
        list(read_lines([start_line(), whole[:9], whole]))
    with pytest.raises(UserError, match="newer"):
        list(read_lines([json.dumps({"streamest_recording": 99}).encode()]))


def test_of_an_unstamped_array_too_only_the_last_is_answered():
    driver = Driver(ONE_SOURCE.replace('time = "t"', 'answer = "last"') + line("x"))
    assert (len(driver.send("s", [{"x": n, "y": n} for n in range(10)])), driver.learned) == (1, 10)


def test_a_key_too_long_to_be_a_position_is_still_a_key():
    driver = Driver(ONE_SOURCE.replace('["x", "y"]', '{ x = "89882390000012345678.v", y = "y" }') + line("x"))
    assert driver.send("s", {"t": 0, "89882390000012345678": {"v": 1}})[0]["quality"] == "warming"


@pytest.mark.parametrize(
    ("kind", "setting"), [("tracker", "ahead = [0.1, 0.2]"), ("piecewise", "gradient = true")]
)
def test_asking_for_more_in_each_answer_keeps_the_model(kind, setting):
    config = f'{ONE_SOURCE}[estimators.e]\nkind = "{kind}"\ninputs = ["x"]\ntarget = "y"\n'
    driver = Driver(config)
    for t in range(400):
        driver.send("s", {"t": t, "x": math.cos(t / 20), "y": 2 * math.cos(t / 20)})
    assert driver.restart(config + setting) == []
    (answer,) = driver.send("s", {"t": 400, "x": math.cos(20)})
    expected = {"tracker": [answer["value"] - 0.2, answer["value"] - 0.4], "piecewise": [2]}
    assert answer[setting.split()[0]] == pytest.approx(expected[kind], abs=0.05)
