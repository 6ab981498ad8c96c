"""Repeats, disorder, resets, retained messages and backlogs."""

import pytest

from tests.support.engines import ONE_SOURCE, START, Driver, line, tags

YEAR = 365 * 86400


@pytest.fixture
def taught():
    driver = Driver(ONE_SOURCE + line("x"))
    driver.teach()
    return driver


def test_equal_times_are_both_kept_and_a_late_one_is_learned_but_not_answered():
    driver = Driver(ONE_SOURCE + line("x"))
    answers = [
        a for x, t in enumerate([1, 2, 2, 1.5, 3]) for a in driver.send("s", {"t": t, "x": x, "y": 2 * x})
    ]
    assert [answer["t"] for answer in answers] == [1, 2, 2, 3]
    assert answers[-1]["value"] == pytest.approx(8, abs=0.01)
    assert (driver.reasons("s"), driver.learned) == ({"late": 1}, 5)


def test_a_repeat_is_dropped_before_any_other_test(taught):
    taught.teach()
    assert (taught.reasons("s"), taught.learned) == ({"repeat": 20}, 20)


@pytest.mark.parametrize("wild", [YEAR, -YEAR])
def test_one_wild_stamp_is_rejected_and_later_samples_still_count(taught, wild):
    assert taught.send("s", {"t": wild, "x": 1, "y": 99}) == []
    (answer,) = taught.send("s", {"t": 20, "x": 3, "y": 6})
    assert (answer["quality"], taught.reasons("s"), taught.learned) == ("good", {"clock_jump": 1}, 21)


@pytest.mark.parametrize("origin", [0.5, START])
def test_a_reset_clock_keeps_the_model_and_every_sample(taught, origin):
    for n in range(3):
        answers = taught.send("s", {"t": origin + n, "x": 3, "y": 6}, at=20 + n)
    (answer,) = answers
    assert (answer["quality"], taught.reasons("s"), taught.learned) == ("good", {"clock_reset": 1}, 23)


def test_a_sender_that_was_simply_away_is_answered_at_once(taught):
    *_, answer = taught.send("s", {"t": 86400, "x": 3}, at=86400)
    assert (answer["quality"], taught.reasons("s")) == ("good", {"gap": 1})


def test_after_a_simulator_restarts_nothing_from_before_is_read_as_the_present():
    driver = Driver(tags("a", "b", "y") + line("a", "b"))
    for t in range(100):
        driver.tag("b", t, 1, at=t / 10)
        driver.tag("a", t, 1, at=t / 10)
    driver.tag("a", 10, 2, at=10)
    (answer,) = driver.tag("a", 11, 2, at=10.1)
    assert (answer["quality"], answer["reason"]) == ("stale", "b: no reading yet")
    driver.tag("y", 90, 1, at=10.1)
    for t in range(12, 100):
        driver.tag("b", t, 2, at=9 + t / 10)
        driver.tag("a", t, 2, at=9 + t / 10)
    assert (driver.learned, driver.reasons("e")) == (0, {"unpaired": 1})


def test_lab_results_out_of_order_are_no_clock_reset_even_as_a_lagged_input():
    driver = Driver(tags("x") + tags("y", more='max_age = "20s"') + line("x") + line("x", "y@1s", name="f"))
    for t in range(200):
        driver.tag("x", t, t)
    for t in (190, 20, 30, 100):
        driver.tag("y", t, t, at=199)
    assert (driver.learned, driver.reasons("y")) == (4, {"late": 3})


def test_our_own_clock_going_back_hides_no_silence():
    driver = Driver(tags("a", "b", "y", stamped=False) + line("a", "b"))
    for t in range(5000, 5020):
        driver.tag("b", t, 1)
        driver.tag("a", t, 1)
    *_, answer = driver.tag("a", 100, 1)
    assert (answer["quality"], answer["reason"]) == ("stale", "b: no reading yet")


def test_a_retained_reading_is_never_fresh_by_its_arrival():
    driver = Driver(tags("a", "y") + tags("bare", stamped=False) + tags("old") + line("a", "bare", "old"))
    driver.send("bare", {"v": 1}, retained=True)
    driver.send("old", {"t": START - 3600, "v": 1}, retained=True)
    assert driver.send("a", {"t": START - 1, "v": 1}, retained=True) == []
    (answer,) = driver.tag("a", START, 1, at=0)
    assert answer["reason"] == "bare: no reading yet; old: older than 60 s"


def test_a_relative_stamp_from_the_backlog_does_not_feed_a_periodic_step():
    driver = Driver(ONE_SOURCE + line("x", more='every = "1s"'))
    driver.send("s", {"t": 7, "x": 1}, backlog=True)
    assert [(a["quality"], a["reason"]) for a in driver.wait_until(5)] == [
        ("stale", "x: no live reading yet")
    ]


def test_a_backlog_is_learned_by_its_stamps_however_long_the_outage():
    driver = Driver(tags("a", "b", "y") + line("a", "b"))
    for t in range(60):
        flags = {"backlog": True, "at": 9000} if t > 22 else {"at": t}
        if t % 10 == 0:
            driver.send("b", {"t": t, "v": t}, **flags)
        answers = driver.send("a", {"t": t, "v": t % 7}, **flags) + driver.send(
            "y", {"t": t, "v": 1}, **flags
        )
        assert t <= 22 or all(answer["value"] is None for answer in answers)
    assert driver.learned == 59


def test_an_unstamped_backlog_is_learned_only_from_whole_messages():
    driver = Driver(
        ONE_SOURCE.replace('time = "t"\n', "")
        + tags("b", stamped=False)
        + line("x")
        + line("x", "b", name="f")
    )
    assert driver.send("s", {"x": 1, "y": 2}, backlog=True) == driver.send("b", {"v": 1}, backlog=True) == []
    assert (driver.learned, driver.reasons("s"), driver.reasons("b")) == (1, {}, {"undated_backlog": 1})
    assert driver.send("s", {"x": 1})[1]["reason"] == "b: no reading yet"


def test_a_wild_second_stamp_does_not_become_the_pace():
    driver = Driver(ONE_SOURCE + line("x"))
    stamps = [START, START + YEAR, *range(START + 2, START + 30)]
    answers = [answer for n, t in enumerate(stamps) for answer in driver.send("s", {"t": t, "x": 1}, at=n)]
    assert [answer["t"] for answer in answers[2:]] == stamps[3:]


def test_daily_samples_are_no_leaps_however_fast_they_are_sent():
    driver = Driver(ONE_SOURCE + line("x"))
    assert all(driver.send("s", {"t": START + 86400 * day, "x": 1}) for day in range(9))


def test_an_old_retained_reading_does_not_stretch_max_age():
    driver = Driver(tags("a", "b", "y") + line("a", "b"))
    driver.send("b", {"t": START - 86400, "v": 1}, retained=True)
    for live in (0, 1):
        driver.tag("b", START + live, 1, at=live / 10)
        assert driver.tag("a", START + 99 + live, 1, at=live / 10)[-1]["quality"] == "stale"


def test_a_retained_relative_stamp_may_be_from_an_earlier_start_and_is_no_reading():
    driver = Driver(tags("a", "b", "y") + line("a", "b"))
    driver.send("b", {"t": 10, "v": 1}, retained=True)
    assert (driver.tag("a", 11, 1)[0]["reason"], driver.reasons("b")) == (
        "b: no reading yet",
        {"retained": 1},
    )


def test_retained_messages_of_any_age_reset_no_clock():
    driver = Driver(ONE_SOURCE.replace('"y"', '"y", "p", "q"') + line("x", "p", "q"))
    for age, signal in [(0, "x"), (9000, "p"), (8000, "q")]:
        driver.send("s", {"t": START - age, signal: 1}, retained=True)
    assert driver.reasons("s") == {"late": 2}


def test_a_frozen_stamp_keeps_nothing_fresh():
    driver = Driver(ONE_SOURCE.replace('"y"]', '"y", "z"]\nmax_age = "5s"') + line("x", "z"))
    driver.send("s", {"t": 19, "x": 0, "z": 1})
    driver.restart()
    reasons = [driver.send("s", {"t": 19, "x": n}, at=n)[-1]["reason"] for n in range(1, 9)]
    assert ["stamp has stopped" in reason for reason in reasons] == [False] * 5 + [True] * 3
