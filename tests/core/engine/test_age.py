"""Old samples are learned once and never answered as current, and simulators keep their answers."""

from random import Random

import pytest

from tests.support.engines import ONE_SOURCE, START, Driver, line, tags

ORIGINS = pytest.mark.parametrize(
    "origin", [START, START - 7200, 50], ids=["epoch", "two hours off", "uptime"]
)


def play(timing, origin=START, more='max_age = "1s"\n'):
    """Send samples 0.1 s apart, each (number, arrival). Gives the driver, and each good answer's reach."""
    driver, good = Driver(ONE_SOURCE + more + line("x")), {}
    for n, at in sorted(timing, key=lambda pair: pair[1]):
        for answer in driver.send("s", {"t": origin + n / 10, "x": n % 7, "y": 2 * (n % 7)}, at=at):
            if answer["quality"] == "good":
                good[n] = at - n / 10 + answer["valid_for"]
    return driver, good


@ORIGINS
@pytest.mark.parametrize("drain", [1e-5, 0.05], ids=["at once", "at twice the rate"])
def test_what_a_link_held_back_is_learned_but_not_answered_as_current(origin, drain):
    random = Random(0)
    timing = [(n, n / 10 + random.uniform(0, 0.05)) for n in range(1500)]
    timing = [(n, max(at, 90 + (n - 600) * drain) if n >= 600 else at) for n, at in timing]
    driver, good = play(timing, origin)
    assert max(good.values()) <= 1.1  # no answer outlives its sample's max_age
    assert good.keys() >= {*range(50, 600), *range(1250, 1500)}
    assert (driver.learned, driver.reasons("s")) == (1500, {})


@ORIGINS
@pytest.mark.parametrize("pace", [0.001, 0.1], ids=["in bursts", "at the live pace"])
def test_a_backlog_between_live_samples_is_learned_once_and_resets_nothing(origin, pace):
    timing = [(n, 90.05 + (n - 600) * pace if 600 <= n < 900 else n / 10) for n in range(1500)]
    driver, good = play(timing + [(n, 160) for n in range(500, 1000)], origin)
    assert good.keys() >= {*range(900, 1500)} and good.keys().isdisjoint(range(600, 900))
    assert (driver.learned, driver.reasons("s")) == (1500, {"gap": 1, "late": 300, "repeat": 500})


def test_a_queue_that_keeps_growing_is_never_taken_for_a_slow_clock():
    _, good = play((n, n / 10 + max(0, n - 300) / 30) for n in range(3000))
    assert max(good) < 335


def test_nor_is_it_behind_an_uptime_that_has_long_kept_real_time():
    _, good = play(((n, n / 10 + min(max(0, n - 6500) / 30, 20)) for n in range(8000)), origin=0)
    assert max(good) < 6535


def test_nor_is_one_that_grows_by_a_hundredth():
    _, good = play((n, n / 10 + max(0, n - 6500) / 1000) for n in range(9000))
    assert max(good) < 7700


def test_a_delay_that_holds_steady_stays_age():
    _, good = play((n, n / 10 + 2 * (n >= 100)) for n in range(1500))
    assert max(good) == 99


def test_the_excess_delay_comes_off_valid_for_and_is_not_taken_off_twice():
    driver, _ = play((n, n / 10) for n in range(100))
    message = driver.message("s", {"t": START + 10, "x": 1}, at=10.4)
    (answer,) = driver.engine.apply(message)
    assert answer.valid_for == pytest.approx(0.6e9, abs=1e3)
    assert not answer.expired(message.arrival, waited=10**9 - 1)


@pytest.mark.parametrize("origin", [START, 0])
@pytest.mark.parametrize("speed", [0.1, 0.5, 0.95, 0.99, 1.5, 1000])
def test_a_simulator_at_any_speed_keeps_its_answers(origin, speed):
    _, good = play(((n, n / 10 / speed) for n in range(3000)), origin, more="")
    assert good.keys() >= {*range(20, 3000)}


@pytest.mark.parametrize("after", [lambda n: n / 10 + 45, lambda n: n / 5 - 30], ids=["paused", "slowed"])
def test_a_simulator_that_leaves_real_time_is_soon_answered_again(after):
    _, good = play(((n, n / 10 if n < 300 else after(n)) for n in range(1000)), origin=0)
    assert good.keys() >= {*range(370, 1000)}


def test_a_clock_that_is_stated_to_be_simulated_or_synchronized_is_taken_at_its_word():
    timing = [(n, n / 10 + 45 * (n >= 300)) for n in range(1000)]
    assert play(timing, more='clock = "simulated"\n')[1].keys() >= {*range(20, 1000)}
    assert max(play(timing, origin=0, more='clock = "synchronized"\n')[1]) == 299


def test_a_crystal_may_drift_for_good():
    driver = Driver(ONE_SOURCE + 'max_age = "2min"\n' + line("x"))
    for n in range(20_000):
        *_, answer = driver.send("s", {"t": START + 60 * n, "x": n % 7, "y": n % 7}, at=60.012 * n)
    assert (answer["quality"], answer["valid_for"]) == ("good", pytest.approx(120, abs=0.1))


def test_stamps_in_whole_seconds_do_not_age_a_fast_sender():
    driver = Driver(ONE_SOURCE + 'max_age = "300ms"\n' + line("x"))
    said = [
        driver.send("s", {"t": START + n // 10, "x": n % 7, "y": n % 7, "n": n}, at=n / 10)
        for n in range(200)
    ]
    assert {answer["quality"] for answers in said[30:] for answer in answers} == {"good"}


def test_two_samples_from_yesterday_leave_the_history_that_late_results_need():
    driver = Driver(tags("x", "y") + line("x"))
    for t in range(500):
        driver.tag("x", START + t, t % 10, at=t)
        if t == 400:
            driver.tag("x", START - 86_400, 1, at=400.2)
            driver.tag("x", START - 86_399, 1, at=400.9)
    for t in range(200, 250):
        driver.tag("y", START + t, t % 10, at=500)
    assert (driver.learned, driver.reasons("x")) == (50, {"late": 2})


@pytest.mark.parametrize("origin", [START, 0])
@pytest.mark.parametrize("topic", ["s", "{key}"])
def test_a_resend_of_any_length_is_learned_once(origin, topic):
    driver = Driver(ONE_SOURCE.replace('"s"', f'"{topic}"') + 'answer = "last"\n' + line("x"))
    samples = [{"t": origin + n / 100, "x": n % 7, "y": n % 7} for n in range(15_000)]
    for first in [*range(0, 15_000, 500), *range(0, 15_000, 300), *range(1000, 2000, 100)]:
        driver.send("s", samples[first : first + 500], at=driver.now + 0.01)
        if first == 6000:
            driver.restart()
    assert (driver.learned, driver.reasons("s").keys()) == (15_000, {"repeat"})


def test_a_busy_key_does_not_make_another_forget():
    driver = Driver(ONE_SOURCE.replace('"s"', '"{key}"') + line("x"))
    driver.send("quiet", {"t": START, "x": 1, "y": 2})
    driver.send("busy", [{"t": t, "x": 1} for t in range(12_000)], backlog=True)
    driver.send("quiet", {"t": START, "x": 1, "y": 2}, retained=True)
    assert driver.learned == 1


def test_a_backlog_fills_a_hole_that_is_older_than_the_samples_remembered():
    driver = Driver(ONE_SOURCE.replace('"s"', '"{key}"') + line("x"))
    for t in [*range(100), *range(200, 3000), *range(50, 250), 3000]:
        driver.send("a", {"t": START + t, "x": t % 7, "y": t % 7}, at=max(t, driver.now))
    assert driver.learned == 3001


def test_a_gap_is_counted_only_for_a_regular_sender():
    regular, _ = play((n, n / 10) for n in [*range(100), *range(140, 200)])
    assert "about 40 samples" in regular.engine.tallies["source", "s"].examples["gap"]
    on_change, _ = play(((n, n / 10) for n in [*range(100), *range(140, 200)]), more="on_change = true\n")
    assert not on_change.reasons("s")
    irregular, _ = play((n, n / 10) for n in Random(0).sample(range(3000), 300))
    assert irregular.reasons("s").get("gap", 0) <= 1
