"""Clocks that disagree, time zones, and scans. The plant is y = 2x + z, with x and z new at each sample."""

from datetime import UTC, datetime
from itertools import permutations
from random import Random
from zoneinfo import ZoneInfo

import pytest

from streamest.core.errors import UserError
from tests.support.engines import ONE_SOURCE, START, Driver, line, tags

SAMPLES = 300
BERLIN = ZoneInfo("Europe/Berlin")


def epoch(t):
    return START + t


def local(hours):
    return lambda t: datetime.fromtimestamp(START + t + 3600 * hours, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f")


def run(stamps, period=1.0, lateness=None, config=None, order="zxy"):
    """Each signal on its own topic and clock. Gives the driver, and the right and the wrong good answers."""
    random, lateness = Random(0), lateness or {}
    driver = Driver((config or tags("x", "z", "y")) + line("x", "z"))
    scans = [
        {"x": (x := random.uniform(0, 9)), "z": (z := random.uniform(0, 9)), "y": 2 * x + z}
        for _ in range(SAMPLES)
    ]
    sent = sorted(
        (n * period + 0.002 * order.index(name) + lateness.get(name, 0), name, n)
        for n in range(SAMPLES)
        for name in "xzy"
    )
    right, wrong, asked = set(), set(), None
    for at, name, n in sent:
        asked = n if name == "x" else asked
        for answer in driver.send(
            name, {"t": stamps.get(name, epoch)(n * period), "v": scans[n][name]}, at=at
        ):
            if answer["quality"] == "good":
                (right if abs(answer["value"] - scans[asked]["y"]) < 0.05 else wrong).add(asked)
    return driver, right, wrong


@pytest.mark.parametrize("period", [0.05, 1, 60])
@pytest.mark.parametrize(
    "stamps",
    [
        {"x": lambda t: t, "y": lambda t: t, "z": lambda t: t + 600},
        {"x": lambda t: t + 600, "y": lambda t: t + 600, "z": lambda t: t},
        {"x": lambda t: t, "z": lambda t: t, "y": lambda t: t + 7000},
        {"z": lambda t: t + 40},
        {"z": local(1)},
        {"z": local(-5)},
        {"x": local(5.5)},
        {"y": local(-8)},
        {"x": local(2), "z": local(2), "y": local(2)},
        {"z": lambda t: START + t + 200},
    ],
    ids=lambda stamps: "".join(stamps),
)
def test_clocks_whose_offset_the_arrivals_settle_are_aligned(stamps, period):
    _, right, wrong = run(stamps, period)
    assert not wrong and right >= {*range(100, SAMPLES)}


@pytest.mark.parametrize("signal", "xzy")
@pytest.mark.parametrize("period", [0.1, 10])
@pytest.mark.parametrize("back", [False, True], ids=["for good", "and back"])
def test_a_clock_that_steps_ahead_pairs_nothing_wrongly(signal, period, back):
    def stepping(t):
        return START + t + 5 * (100 <= t / period < (150 if back else SAMPLES))

    _, right, wrong = run({signal: stepping}, period)
    assert len(wrong) <= 3 * back + 3  # held, within max_age, while the step is being confirmed
    assert right >= {*range(220, SAMPLES)}


def test_a_first_input_that_is_either_slow_or_behind_is_stale_until_the_config_says_which():
    _, right, wrong = run({}, lateness={"x": 30})
    assert not right and not wrong
    config = tags("x", more='clock = "synchronized"') + tags("z", "y", more='max_age = "1min"')
    assert run({}, lateness={"x": 30}, config=config)[1] >= {*range(50, SAMPLES)}


def test_the_reason_names_the_sources_and_the_remedy():
    driver = Driver(tags("x", "z", "y") + line("x", "z"))
    for t in range(30):
        driver.tag("z", START + t, 1, at=t)
        *_, answer = driver.tag("x", START + t - 500, 1, at=t)
    assert answer["quality"] == "stale"
    assert all(word in answer["reason"] for word in ("sources x and z", "500 s", "timezone", "synchronized"))


def test_a_target_from_a_board_that_started_later_is_not_taken_for_a_late_one():
    stamps = {"x": lambda t: t + 100.37, "z": lambda t: t + 100.37, "y": lambda t: t}
    driver, right, wrong = run(stamps)
    assert not right and not wrong
    assert "max_delay" in driver.engine.tallies["estimator", "e"].examples["unpaired"]


def test_a_result_that_is_steadily_late_keeps_its_own_time():
    _, right, wrong = run({}, lateness={"y": 40})
    assert not wrong and right >= {*range(80, SAMPLES)}


def test_a_periodic_step_reads_a_clock_that_is_ahead_as_of_now():
    driver, answers = Driver(ONE_SOURCE + line("x", more='every = "10s"')), []
    for t in range(200):
        answers += driver.send("s", {"t": local(1)(t), "x": t % 7, "y": t % 7}, at=t)
    assert [round(answer["value"]) for answer in answers[3:]] == [t % 7 for t in range(30, 200, 10)]


@pytest.mark.parametrize(
    "change", [datetime(2027, 3, 28, 1, tzinfo=UTC), datetime(2027, 10, 31, 1, tzinfo=UTC)]
)
@pytest.mark.parametrize("backlog", [False, True])
def test_a_stated_zone_is_right_through_both_changes_of_summer_time(change, backlog):
    driver = Driver(ONE_SOURCE + 'timezone = "Europe/Berlin"\n' + line("x"))
    measurements = driver.engine.watch_measurements()
    times = [round(change.timestamp()) + 600 * n for n in range(-12, 12)]
    for t in times:
        stamp = datetime.fromtimestamp(t, BERLIN).replace(tzinfo=None).isoformat()
        late = backlog and t < times[-1]
        driver.send(
            "s", {"t": stamp, "x": t % 7, "y": t % 7}, at=(times[-1] if late else t) - START, backlog=late
        )
    assert (driver.learned, driver.reasons("s")) == (24, {})
    assert [m.time // 10**9 for m in measurements] == times[-1 if backlog else 0 :]


def test_without_a_zone_the_hour_that_repeats_is_a_clock_reset_and_answers_go_on():
    driver = Driver(ONE_SOURCE + line("x"))
    for n in range(1000):
        answers = driver.send("s", {"t": local(2 - (n >= 500))(10 * n), "x": n % 7, "y": n % 7}, at=10 * n)
        assert n < 10 or 500 <= n < 502 or answers[-1]["quality"] == "good"
    assert (driver.learned, driver.reasons("s")) == (1000, {"clock_reset": 1})


def test_an_unknown_zone_is_refused_with_the_nearest():
    with pytest.raises(UserError, match="Europe/Berlin"):
        Driver(ONE_SOURCE + 'timezone = "Europe/Berlyn"\n' + line("x"))


@pytest.mark.parametrize(
    ("unit", "stamp", "counted"),
    [("ms", START, 1), ("ms", START * 3000, 1), ("ms", 5000, 0), ("s", START, 0)],
)
def test_a_unit_that_puts_stamps_decades_away_is_named(unit, stamp, counted):
    driver = Driver(ONE_SOURCE + f'time_unit = "{unit}"\n' + line("x"))
    driver.send("s", {"t": stamp, "x": 1})
    assert driver.reasons("s").get("time_unit", 0) == counted


@pytest.mark.parametrize("order", [*permutations("xzy")], ids="".join)
@pytest.mark.parametrize("stamping", ["none", "the scan's", "each tag's"])
@pytest.mark.parametrize("period", [0.1, 10])
def test_a_scan_is_answered_and_learned_whole_in_any_order(order, stamping, period):
    stamps = {name: lambda t, k=k: START + t + 0.002 * k for k, name in enumerate(order)}
    config = tags("x", "z", "y", stamped=stamping != "none")
    driver, right, wrong = run(stamps if stamping == "each tag's" else {}, period, config=config, order=order)
    assert not wrong and right >= {*range(60, SAMPLES)}
    assert driver.learned >= SAMPLES - 3


def test_a_scan_in_separate_messages_of_one_source_is_waited_for():
    driver, random = Driver(ONE_SOURCE.replace('"y"]', '"y", "z"]') + line("x", "z")), Random(0)
    for t in range(50):
        x, z = random.random(), random.random()
        assert driver.send("s", {"t": t, "x": x}, at=t) == [] or t < 2
        answers = driver.send("s", {"t": t, "z": z, "y": x + z}, at=t + 0.01)
    assert [(a["t"], a["value"]) for a in answers] == [(49, pytest.approx(x + z, abs=0.01))]


def test_inputs_that_share_a_message_or_are_not_due_add_no_delay():
    config = ONE_SOURCE.replace('"y"]', '"y", "z"]') + tags("slow") + line("x", "z", "slow")
    driver = Driver(config)
    for t in range(200):
        if t % 10 == 0:
            driver.tag("slow", t, 1)
        assert len(driver.send("s", {"t": t, "x": 1} | ({"z": 1} if t % 9 else {}), at=t)) == 1 or t in (1, 2)


def test_a_tag_that_misses_its_scan_delays_the_answer_by_a_quarter_of_the_period():
    driver, _, _ = run({}, order="xzy")
    assert driver.send("x", {"t": START + SAMPLES, "v": 1}, at=SAMPLES) == []
    driver.restart()
    assert driver.wait_until(SAMPLES + 0.24) == []
    (answer,) = driver.wait_until(SAMPLES + 0.26)
    assert (answer["t"], answer["quality"]) == (START + SAMPLES, "good")
