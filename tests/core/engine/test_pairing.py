"""Whatever befalls one sender, a measurement is learned with the inputs of its own moment, or not at all."""

from random import Random

import pytest

from tests.support.engines import ONE_SOURCE, START, Driver, line, tags

SCANS = 200


def play(topics, stamps=None, arrivals=None, restart_every=None):
    """Send a scan a second of y = 2x + z. A topic's name lists its signals. Counts the rows learned."""
    random, stamps, arrivals = Random(0), stamps or {}, arrivals or {}
    sources = (f'[sources.{name}]\ntopic = "{name}"\ntime = "t"\nsignals = {[*name]}\n' for name in topics)
    driver, rows, said = Driver("".join(sources) + line("x", "z")), [], []
    scans = [{"x": random.uniform(1, 9), "z": random.uniform(1, 9)} for _ in range(SCANS)]
    sent = sorted(
        (arrivals.get(name, float)(n) + 0.002 * place, name, n)
        for place, name in enumerate(topics)
        for n in range(SCANS)
    )
    for count, (at, name, n) in enumerate(sent):
        if count == 0 or (restart_every and count % restart_every == 0):
            driver.restart()
            record(driver.engine.model("e"), rows)
        readings = scans[n] | {"y": 2 * scans[n]["x"] + scans[n]["z"]}
        stamp = stamps[name](n) if name in stamps else START + n
        said += driver.send(name, {"t": stamp} | {signal: readings[signal] for signal in name}, at=at)
    wrong = sum(abs(2 * x + z - y) > 1e-9 for x, z, y in rows)
    return len(rows) - wrong, wrong, said


def record(model, rows):
    def recording(verb):
        def call(x, y, *rest):
            rows.extend([] if y is None else [(*x, y)])
            return verb(x, y, *rest)

        return call

    model.step, model.learn = recording(model.step), recording(model.learn)


def held_back(n):
    return max(n, 130 + n / 1000) if n >= 100 else n


def stopping(n):
    return START + (100 if 100 <= n < 150 else n)


def uptime(start, reboot=SCANS):
    return lambda n: n + start if n < reboot else n - reboot + 1


@pytest.mark.parametrize("topics", [["z", "x", "y"], ["y", "x", "z"], ["z", "xy"], ["x", "zy"]], ids=" ".join)
@pytest.mark.parametrize("signal", "xzy")
def test_one_topic_that_is_held_back_changes_no_pairing(topics, signal):
    right, wrong, _ = play(topics, arrivals={name: held_back for name in topics if signal in name})
    assert not wrong and right >= SCANS - 3


@pytest.mark.parametrize("topics", [["z", "x", "y"], ["z", "xy"]], ids=" ".join)
def test_a_measurement_whose_stamp_has_stopped_is_not_paired_by_it(topics):
    right, wrong, _ = play(topics, {topics[-1]: stopping})
    assert wrong <= 2 and right >= SCANS - 53  # until it is plain that the stamp has stopped


@pytest.mark.parametrize("topics", [["xz", "y"], ["x", "zy"], ["z", "xy"]], ids=" ".join)
@pytest.mark.parametrize("rebooted", [0, 1])
@pytest.mark.parametrize("head_start", [0, 30])
def test_one_of_two_boards_reboots(topics, rebooted, head_start):
    stamps = {
        name: uptime(20 + head_start * ("y" in name), 100 if place == rebooted else SCANS)
        for place, name in enumerate(topics)
    }
    right, wrong, _ = play(topics, stamps)
    assert not wrong and right >= SCANS - 10


def test_a_board_with_an_input_and_the_target_has_its_clock_set_back():
    right, wrong, _ = play(["x", "zy"], {"zy": lambda n: START + n + 3600 * (n < 100)})
    assert not wrong and right >= SCANS - 10


def test_an_input_that_stops_and_is_still_fresh_costs_no_measurement():
    driver = Driver(ONE_SOURCE + tags("z", more='max_age = "1h"') + line("x", "z"))
    for t in range(400):
        if t < 5:
            driver.tag("z", START + t, t, at=t)
        driver.send("s", {"t": START + t, "x": t % 7, "y": t % 7}, at=t)
    assert driver.learned >= 400 - 61 and not driver.reasons("e")
    driver.tag("z", START + 400, 1, at=400)
    assert driver.learned == 400


def test_a_clock_that_all_topics_share_is_set_back():
    right, wrong, _ = play("zxy", dict.fromkeys("zxy", lambda n: START + n - 3600 * (n >= 100)))
    assert not wrong and right >= SCANS - 5


def test_one_result_from_the_future_shifts_no_other():
    stamps, arrivals = {"y": lambda n: START + n + 40 * (n == 100)}, {"y": lambda n: n + 10}
    assert play("zxy", stamps, arrivals)[:2] == (SCANS - 1, 0)


def test_an_input_that_reboots_in_no_time():
    right, wrong, _ = play("xyz", {"x": uptime(0), "y": uptime(0), "z": uptime(500, 100)})
    assert not wrong and right >= SCANS - 5


def test_a_restart_keeps_that_an_input_which_may_hold_rests_at_zero():
    driver = Driver(tags("y") + tags("x", more="on_change = true") + line("x"))
    driver.tag("x", START, 0, at=0)
    driver.restart()
    assert driver.engine._fleet.units[""].feeds["x"].sensors["x"].rests_at_zero


def test_waiting_for_scans_piles_up_no_alarms():
    driver = Driver(tags("x", "z", "y", more='max_age = "1h"') + line("x", "z"))
    for t in range(200):
        driver.tag("x", t, 1)
        driver.tag("z", t, 1, at=t + 0.01)
    assert len(driver.engine._agenda._alarms) < 20
    assert [answer["quality"] for answer in driver.wait_until(4000)] == ["stale"]


def test_a_measurement_is_aligned_like_the_input_in_its_message():
    right, wrong, _ = play(["x", "zy"], {"x": uptime(50), "zy": uptime(0)})
    assert not wrong and right >= SCANS - 5


@pytest.mark.parametrize(
    "trouble",
    [
        {"arrivals": {"z": held_back}},
        {"stamps": {"y": stopping}},
        {"stamps": {"x": uptime(20), "z": uptime(70, 50), "y": uptime(20, 100)}},
    ],
    ids=["held back", "stopped", "rebooted"],
)
def test_restarts_in_the_middle_of_it_change_nothing(trouble):
    assert play("zxy", **trouble, restart_every=7) == play("zxy", **trouble)


@pytest.mark.parametrize("stamped", [False, True], ids=["ours", "the sender's"])
def test_a_switch_stands_when_a_clock_is_set_back(stamped):
    source = ONE_SOURCE.replace('"y"]', '"y", "on"]') if stamped else ONE_SOURCE + tags("on", stamped=False)
    driver = Driver(source + line("x", more='learn_when = "on"'))
    driver.send(*(("s", {"t": START + 999, "on": 1}) if stamped else ("on", {"v": 1})), at=999)
    for n in range(40):
        t = 1000 + n - 500 * (n >= 20)
        driver.send(
            "s",
            {"t": START + (t if stamped else 1000 + n), "x": n % 7, "y": n % 7},
            at=1000 + n if stamped else t,
        )
    assert driver.learned == 40
