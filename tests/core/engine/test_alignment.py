"""Holding, lags, staleness and late targets."""

import math
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamest.core.registry import build
from streamest.engine.state.packing import pack_state
from streamest.engine.state.snapshot import export_parts
from tests.support.engines import ONE_SOURCE, START, Driver, line, tags


def near(value):
    return pytest.approx(value, abs=0.01)


def test_a_tag_that_stops_is_named_and_then_returns():
    driver, qualities = Driver(tags("a", "b", "c", "y") + line("a", "b", "c")), {}
    for t in range(1300):
        a, b, c = t % 7, t // 5 % 3, t // 60 % 2
        if t % 60 == 0:
            driver.tag("c", t, c)
        if t % 5 == 0 and not 1000 < t < 1200:
            driver.tag("b", t, b)
        *_, answer = driver.tag("a", t, a) + driver.wait_until(t + 0.5)
        if t < 1000:
            driver.tag("y", t, a + 2 * b + 3 * c)
        qualities[t] = answer["quality"]
        if t == 1100:
            assert (answer["value"], answer["valid_for"]) == (None, 0)
            assert answer["reason"] == "b: silent for over 25 s"
    assert {qualities[t] for t in [*range(900, 1025), *range(1200, 1300)]} == {"good"}
    assert {qualities[t] for t in range(1026, 1200)} == {"stale"}
    assert answer["value"] == near(a + 2 * b + 3 * c)


def test_stale_outranks_warming():
    (answer,) = Driver(tags("a", "b", "c", "y") + line("a", "b", "c")).tag("a", 0, 1)
    assert (answer["quality"], answer["reason"]) == ("stale", "b, c: no reading yet")


def test_valid_for_counts_down_to_the_first_input_to_go_stale():
    driver = Driver(
        tags("a", "y", more='max_age = "10s"') + tags("b", more='max_age = "25s"') + line("a", "b")
    )
    driver.tag("b", 0, 1)
    driver.tag("a", -1, 1, at=0)
    driver.tag("a", -0.5, 1, at=0)
    assert [driver.tag("a", t, 1, at=0)[0]["valid_for"] for t in (0, 10, 20, 25, 26)] == [10, 10, 5, 0, 0]


def test_silence_is_announced_once_and_on_time():
    driver = Driver(ONE_SOURCE + line("x"))
    driver.teach()
    assert driver.wait_until(24) == []
    (answer,) = driver.wait_until(24.001)
    assert (answer["quality"], answer["t"], answer["reason"]) == (
        "stale",
        START + 24,
        "x: silent for over 5 s",
    )
    assert driver.wait_until(1000) == []


def test_a_sender_that_keeps_talking_without_the_first_input_is_announced():
    driver = Driver(ONE_SOURCE.replace('"y"', '"y", "z"') + line("x", "z"))
    answers = [
        a for t in range(40) for a in driver.send("s", {"t": t, "z": 1} | ({"x": 1} if t < 10 else {}), at=t)
    ]
    assert [a["reason"] for a in answers if a["quality"] == "stale"] == ["x: silent for over 5 s"]


def test_a_message_with_only_some_signals_holds_the_others():
    driver = Driver(ONE_SOURCE.replace('"y"]', '"y", "z"]\nmax_age = "1min"') + line("x", "z"))
    for t in range(0, 90, 3):
        driver.send("s", {"t": t, "z": t % 5})
        (answer,) = driver.send("s", {"t": t + 1, "x": t % 7})
        driver.send("s", {"t": t + 2, "y": t % 7 - t % 5})
    assert (answer["quality"], answer["value"]) == ("good", near(t % 7 - t % 5))


def test_a_lag_reads_the_signal_as_it_was():
    driver = Driver(ONE_SOURCE + line("x", "x@3s", "y@1s"))
    x, y = [t * t % 11 for t in range(300)], [0.0] * 300
    for t in range(300):
        y[t] = x[t - 3] + 0.5 * y[t - 1]
        (answer,) = driver.send("s", {"t": t, "x": x[t], "y": y[t]}, at=t)
        assert (answer["quality"] == "stale") == (t < 3)
    assert answer["value"] == near(y[-1])


def test_a_sample_taken_at_eight_pairs_with_the_inputs_of_eight():
    driver = Driver(tags("x", "y") + line("x"))
    for minute in range(7 * 60, 11 * 60):
        (answer,) = driver.send(
            "x", {"t": f"2026-03-01T{minute // 60:02}:{minute % 60:02}", "v": minute % 13}, at=60 * minute
        )
        if minute >= 8 * 60 + 30 and minute % 10 == 0:
            taken = minute - 30
            driver.send("y", {"t": f"2026-03-01T{taken // 60:02}:{taken % 60:02}:20", "v": 3 * (taken % 13)})
    assert (answer["value"], driver.learned, driver.reasons("e")) == (near(3 * (minute % 13)), 15, {})


@given(st.randoms(use_true_random=False))
def test_targets_pair_in_whatever_order_they_come(random):
    driver = Driver(tags("a", "b", "y", more='max_age = "1h"') + line("a", "b"))
    messages = [(t, name, t, v) for t in range(0, 60, 2) for name, v in [("b", t * t % 7), ("a", t % 11)]]
    messages += [(random.uniform(-10, 70), "y", t + 1, t % 11 + 5 * (t * t % 7)) for t in range(0, 58, 2)]
    for _, name, t, value in sorted(messages, key=lambda message: message[0]):
        driver.tag(name, t, value, at=0)
    *_, answer = driver.tag("a", 59, 4, at=0)
    assert (driver.learned, answer["quality"], answer["value"]) == (29, "good", near(4 + 5 * (58 * 58 % 7)))


def test_a_target_that_overtakes_its_inputs_is_not_seen_before_its_estimate():
    driver = Driver(tags("x", "y") + line("x"))
    for t in range(20):
        driver.tag("y", t, 2 * (t % 7) + 50 * (t == 19))
        (answer,) = driver.tag("x", t, t % 7)
    assert (answer["quality"], answer["value"], driver.learned) == ("good", near(10), 20)


def test_a_late_target_is_calibrated_against_what_was_published():
    driver = Driver(tags("x", "y") + '[estimators.e]\nkind = "piecewise"\ninputs = ["x"]\ntarget = "y"')
    twin, said = build(driver.engine.config.estimators["e"].settings), []
    for t in range(200):
        (answer,) = driver.tag("x", t, t % 17)
        said.append(twin.step(t % 17))
        if t >= 5:
            y = (t - 5) % 17 + t / 50 + t * t % 3
            driver.tag("y", t - 5, y, at=t)
            twin.learn((t - 5) % 17, y, receipt=said[t - 5].receipt)
    assert (answer["value"], answer["lower"]) == (said[-1].value, said[-1].lower)


def test_a_target_that_is_out_of_reach_is_counted():
    driver = Driver(tags("x") + tags("y", more='max_delay = "5min"') + line("x"))
    for t in range(1000):
        driver.tag("x", t, 1)
    driver.tag("y", 600, 1, at=999)
    driver.tag("y", 950, 1, at=999)
    assert (driver.learned, driver.reasons("e")) == (1, {"unpaired": 1})


def test_a_full_history_is_thinned_and_still_pairs_a_result_from_hours_ago_exactly():
    driver = Driver("max_history = 2000\n" + tags("x") + tags("y") + line("x"))
    for n in range(50 * 600):
        driver.tag("x", n / 50, n * n % 101)
    for t in range(10, 590, 20):
        driver.tag("y", t, 3 * (2500 * t * t % 101), at=600)
    (answer,) = driver.tag("x", 600, 50)
    assert (driver.learned, answer["quality"], answer["value"]) == (29, "good", near(150))
    assert max(len(part.state.get("x@.times", ())) for part in export_parts(driver.engine)) < 2300


def test_a_history_thinned_past_use_pairs_nothing_wrongly_and_says_why():
    driver = Driver("max_history = 200\n" + tags("x") + tags("y") + line("x"))
    for t in range(5000):
        driver.tag("x", t, t)
    driver.tag("y", 1234, 1, at=5000)
    assert driver.learned == 0
    assert "max_history" in driver.engine.tallies["estimator", "e"].examples["unpaired"]


def test_a_flood_does_not_cost_the_one_lab_result():
    driver = Driver(tags("x", "y") + line("x"))
    for n in range(15_000):
        driver.tag("x", n / 1000, n % 7)
        if n == 14_000:
            driver.tag("y", 0.5, 1, at=14)
    assert (driver.learned, driver.reasons("e")) == (1, {})


def test_memory_stays_flat_while_one_input_is_silent():
    driver, sizes = Driver("max_history = 1000\n" + tags("a", "b", "y") + line("a", "b")), []
    for stretch in range(2):
        for n in range(stretch * 10_500, (stretch + 1) * 10_500):
            driver.tag("a", n / 1000, 1)
            driver.tag("y", n / 1000, 1)
        sizes.append(sum(len(pack_state(part.state)) for part in export_parts(driver.engine)))
    assert sizes[1] < 1.1 * sizes[0]


def test_epoch_and_relative_times_are_never_compared():
    driver = Driver(tags("a", "b", "y", more='max_age = "3000d"') + line("a", "b"))
    driver.tag("b", 5, 1)
    (answer,) = driver.tag("a", START, 1, at=5)
    assert (answer["quality"], answer["reason"]) == (
        "stale",
        "b: epoch and relative times cannot be compared",
    )
    driver.tag("y", 5, 1)
    assert driver.reasons("e") == {"unpaired": 1}


@pytest.mark.parametrize("origin", [0, START])
def test_a_periodic_estimator_steps_on_the_period_and_reports_silence_once(origin):
    driver, answers = Driver(ONE_SOURCE + line("x", more='every = "10s"')), []
    for t in range(1, 95):
        answers += driver.send("s", {"t": origin + t, "x": t % 7, "y": 2 * (t % 7)}, at=t)
    answers += driver.wait_until(10**6)
    assert [answer["t"] - START for answer in answers] == list(range(10, 110, 10))
    assert [answer["value"] for answer in answers[1:]] == [
        *(near(2 * (t % 7)) for t in range(20, 100, 10)),
        None,
    ]
    assert driver.learned == 94


def test_a_switch_teaches_and_freezes_without_being_sent_again():
    switch = '[sources.switch]\ntopic = "teach"\nsignals = { teach = "." }\n'
    driver = Driver(ONE_SOURCE + switch + line("x", more='learn_when = "teach"'))
    for t in range(400):
        if t in (50, 300):
            driver.send("teach", t == 50)
        (answer,) = driver.send("s", {"t": t, "x": t % 7, "y": (t % 7) * (2 if t >= 50 else 9)}, at=t)
    assert (driver.learned, answer["quality"], answer["value"]) == (250, "good", near(2 * (399 % 7)))


def lessons(driver):
    """The steps and the measurements that reach the model, in order."""
    model, calls = driver.engine.model("e"), []
    step, learn = model.step, model.learn
    model.step = lambda x, y, *rest: calls.append(("step", list(x), y)) or step(x, y, *rest)
    model.learn = lambda x, y, *rest: calls.append(("learn", list(x), y)) or learn(x, y, *rest)
    return calls


@pytest.mark.parametrize("order", [*permutations("aby")], ids="".join)
def test_samples_of_one_time_pair_alike_in_any_order(order):
    driver = Driver(tags("a", "b", "y") + line("a", "b"))
    for t in range(10):
        driver.tag("b", t, t)
        driver.tag("a", t, t)
    calls = lessons(driver)
    for name in order:
        driver.tag(name, 10, 10)
    assert [call[1:] for call in calls if call[2]] == [([10, 10], 10)]


def test_a_lag_on_the_first_input_lets_no_target_in_before_its_step():
    driver = Driver(tags("x", "y") + line("x@4s"))
    for t in range(10):
        driver.tag("x", t, t)
    calls = lessons(driver)
    driver.tag("y", 10, 99)
    driver.tag("x", 10, 10)
    assert calls == [("step", [6], 99)]


def test_a_target_stamped_ahead_waits_for_unstamped_inputs():
    driver = Driver(tags("x", stamped=False) + tags("y") + line("x"))
    calls = lessons(driver)
    for t in range(14):
        driver.tag("x", t, t)
        if t == 9:
            driver.tag("y", START + 11.5, 99, at=9.5)
    assert [call for call in calls if call[2]] == [("learn", [11], 99)]


def test_a_late_target_is_judged_by_the_pace_of_its_time():
    driver = Driver(tags("x", "y") + line("x"))
    for t in [*range(20), *range(300, 1200, 60)]:
        driver.tag("x", t, 1)
    driver.tag("y", 280, 1, at=1200)
    assert (driver.learned, driver.reasons("e")) == (0, {"unpaired": 1})


def test_a_target_that_has_waited_its_longest_pairs_with_inputs_that_are_fresh():
    driver = Driver(tags("x", more='max_age = "1h"') + tags("y", more='max_delay = "30s"') + line("x"))
    driver.tag("x", 0, 1)
    for t in range(5, 120, 5):
        driver.tag("y", t, 1)
    assert (driver.learned, driver.reasons("e")) == (16, {})


def test_a_long_outage_is_not_caught_up_step_by_step():
    driver = Driver(ONE_SOURCE + 'max_age = "1h"\n' + line("x", more='every = "1ms"'))
    driver.send("s", {"t": START, "x": 1})
    assert len(driver.wait_until(3000)) == 1


@pytest.mark.parametrize(("more", "stands"), [("", True), ('max_age = "10s"', False)])
def test_a_set_point_stands_unless_its_source_states_an_age(more, stands):
    tracker = '[estimators.e]\nkind = "tracker"\ninputs = ["x"]\ntarget = "y"\ninvert = "wanted"\n'
    driver = Driver(ONE_SOURCE + tags("wanted", more=more) + tracker)
    driver.tag("wanted", 0, 0.5)
    for t in range(300):
        (answer,) = driver.send("s", {"t": t, "x": math.sin(t / 10), "y": 2 * math.sin(t / 10)}, at=t)
    assert answer["inverse"] == (pytest.approx(0.25, abs=0.02) if stands else None)
