"""Frozen sensors, bad fields, qualities, switches, and models that are checked while they do not learn."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamest.engine.sensors.freezing import LONGEST_RUN, PAST, judge_run, may_be_unusual
from tests.support.engines import ONE_SOURCE, START, Driver, line, models, tags

THREE = ONE_SOURCE.replace('"y"]', '"y", "z"]')
T = np.arange(600)


def regression(kind="piecewise", more="", inputs=("x", "z")):
    return f'[estimators.e]\nkind = "{kind}"\ninputs = {list(inputs)}\ntarget = "y"\n{more}\n'


def answers(config, **columns):
    driver = Driver(config)
    rows = [
        {k: v for k, v in zip(columns, row, strict=True) if v == v}
        for row in zip(*columns.values(), strict=True)
    ]
    said = [driver.send("s", {"t": t} | row, at=t)[-1] for t, row in enumerate(rows)]
    return driver, said, np.array([answer["quality"] for answer in said])


def noisy(seed, decimals=12):
    return (5 + 3 * np.sin(T / 40) + np.random.default_rng(seed).normal(0, 0.1, len(T))).round(decimals)


@pytest.mark.parametrize("decimals", [2, 12])
@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_input_that_freezes_is_stale_and_named_until_it_moves(decimals, seed):
    x, z = np.random.default_rng([seed, 1]).uniform(0, 9, len(T)), noisy(seed, decimals)
    read = np.where((T >= 300) & (T < 500), z[299], z)
    driver, said, quality = answers(THREE + regression(), x=x, z=read, y=x + z)
    assert set(quality[315:500]) == {"stale"} and "stale" not in {*quality[:300], *quality[501:]}
    assert said[400]["reason"].startswith("z: frozen")
    assert driver.learned < 416


@pytest.mark.parametrize(
    "rest",
    [
        np.repeat([2.0, 8, 5, 3], [30, 70, 50, 450]),
        np.where(T < 300, noisy(0), 0),
        np.round(5 + 3 * np.sin(np.minimum(T, 300) / 40), 3),
        np.sin(np.minimum(T, 300) / 40),
        noisy(0, 0),
    ],
    ids=["set point", "stopped pump", "encoder against a stop", "simulated ramp", "coarse"],
)
def test_a_signal_at_rest_is_not_frozen(rest):
    driver, _, quality = answers(THREE + line("x", "z"), x=T % 7.0, z=rest, y=T % 7 + rest)
    assert "stale" not in quality and driver.learned == len(T)


def test_a_signal_may_be_allowed_to_hold():
    z = np.where(T < 300, noisy(0), 100)
    source = THREE.replace('["x", "y", "z"]', '{ x = "x", y = "y", z = { may_hold = true } }')
    assert "stale" not in answers(source + line("x", "z"), x=T % 7.0, z=z, y=T % 7 + z)[2]


@pytest.mark.parametrize("seed", range(3))
def test_a_frozen_target_is_not_learned_and_the_estimate_carries_on(seed):
    x, z = np.random.default_rng([seed, 1]).uniform(0, 9, len(T)), noisy(seed)
    true = x + z
    y = true + np.random.default_rng([seed, 2]).normal(0, 0.05, len(T))
    start = 300 + np.abs(y[300:320] - 9).argmin()
    driver, said, quality = answers(THREE + regression(), x=x, z=z, y=np.where(start >= T, y, y[start]))
    assert driver.learned <= start + 6 and np.mean(quality[350:] == "good") > 0.8
    assert np.abs([answer["value"] for answer in said[350:]] - true[350:]).max() < 0.5


def test_a_target_stuck_at_zero_is_doubted_unless_an_input_has_stopped_too():
    z = noisy(0)
    _, _, quality = answers(ONE_SOURCE + line("x"), x=z, y=np.where(T < 300, 2 * z, 0))
    assert "good" not in quality[302:]
    stopped = np.where(T < 300, z, 0)
    driver, _, _ = answers(ONE_SOURCE + regression(inputs="x"), x=stopped, y=2 * stopped)
    assert driver.learned > 590


@given(st.lists(st.integers(0, 40) | st.none(), min_size=30, max_size=200))
def test_the_quick_test_of_a_block_misses_no_run_that_would_be_judged(draws):
    readings = [0.0]
    for draw in draws:
        readings.append(readings[-1] if draw is None else draw + 0.001 * len(readings))
    unusual, repeats = may_be_unusual(np.array(readings)), 0
    for n in range(1, len(readings)):
        repeats = repeats + 1 if readings[n] == readings[n - 1] else 0
        end = n - repeats + 1
        if 0 < repeats <= LONGEST_RUN and judge_run(readings[max(0, end - PAST) : end], repeats) != "sound":
            assert unusual[n]


@pytest.mark.parametrize("size", [70, 600])
def test_an_array_finds_the_same_frozen_stretches_as_single_samples(size):
    x, y = noisy(0), 2 * noisy(0)
    x[200:260], y[400:470] = x[199], y[399]
    single, _, _ = answers(ONE_SOURCE + regression(inputs="x"), x=x, y=y)
    arrays = Driver(ONE_SOURCE + 'answer = "last"\n' + regression(inputs="x"))
    samples = [{"t": t, "x": x[t], "y": y[t]} for t in T.tolist()]
    for first in range(0, len(T), size):
        arrays.send("s", samples[first : first + size])
    assert (arrays.learned, arrays.reasons("s")) == (single.learned, single.reasons("s"))
    assert models(arrays.engine) == models(single.engine)


def test_real_signals_are_hardly_ever_taken_for_frozen(real_data):
    for name in (
        "debutanizer",
        "power_plant_ccpp",
        "tennessee_eastman",
        "pneumatic_friction",
        "kart_13_laps",
    ):
        table = np.genfromtxt(real_data / f"{name}.csv", delimiter=",", skip_header=1)[:3000]
        for column in table.T:
            places = np.flatnonzero(may_be_unusual(column))
            starts = [np.flatnonzero(column[:n] != column[n])[-1] + 2 for n in places]
            verdicts = [
                judge_run(column[max(0, end - PAST) : end].tolist(), n - end + 1)
                for n, end in zip(places, starts, strict=True)
                if column[n]
            ]
            assert verdicts.count("frozen") <= 0.01 * len(column), name


@pytest.mark.parametrize("kind", ["piecewise", "tracker", "tol", "fuzzy"])
@pytest.mark.parametrize("late", [False, True])
def test_a_model_that_does_not_learn_is_still_checked_and_scored(kind, late):
    config = (
        THREE
        + 'max_delay = "1min"\n' * late
        + regression(kind, 'learn_when = "z"\n' + "y_error = 0.03" * (kind == "tol"), "x")
    )
    driver, random, qualities = Driver(config), np.random.default_rng(0), []
    scored, x = driver.engine.watch_measurements(), np.sin(np.arange(1000) / 15)
    y = 2 * x + random.uniform(-0.02, 0.02, 1000) + (np.arange(1000) // 100 == 7)
    for t in range(1000):
        qualities.append(
            driver.send("s", {"t": t, "x": x[t], "z": t < 600} | ({} if late else {"y": y[t]}), at=t)[-1][
                "quality"
            ]
        )
        if late and t >= 3:
            driver.send("s", {"t": t - 3, "y": y[t - 3]})
        for adoption in driver.engine.adoptions():
            driver.engine.apply(adoption)
    assert "good" not in qualities[704:800]
    assert min(qualities[610:700].count("good") / 90, qualities[850:].count("good") / 150) >= 0.85
    assert (driver.learned, len(scored)) == (600, 997 if late else 1000)


@pytest.mark.parametrize(
    "bad", [b'"y": "unavailable"', b'"y": NaN', b'"y": -nan', b'"spare": nan', b'"a": ovf, "b": "\\"nan"']
)
def test_one_bad_field_costs_only_that_reading(bad):
    driver = Driver(ONE_SOURCE + line("x"))
    driver.teach()
    (answer,) = driver.send("s", b'{"t": 20, "x": 3, %s}' % bad, at=20)
    assert (answer["quality"], round(answer["value"]), driver.learned) == ("good", 6, 20)


@pytest.mark.parametrize(
    ("reading", "more", "ends"),
    [
        ({"v": "Bad Input"}, "", True),
        ({"v": 1, "q": "bad"}, 'quality = { path = "q", optional = true }', True),
        ({"v": None}, 'null = "bad"', True),
        ({"v": None}, "", False),
    ],
)
def test_a_bad_reading_ends_the_held_one_at_once(reading, more, ends):
    driver = Driver(tags("x", "y") + tags("z", more=f'max_age = "1h"\n{more}') + line("x", "z"))
    for t in range(30):
        driver.tag("z", t, t % 3)
        driver.tag("x", t, t % 7)
        driver.tag("y", t, t % 3 + t % 7)
    said = driver.send("z", {"t": 30} | reading, at=30) + driver.tag("x", 30.5, 1)
    assert [answer["quality"] for answer in said] == (["stale"] * 2 if ends else ["good"])
    assert not ends or said[-1]["reason"].startswith("z: its last reading was")
    driver.tag("z", 31, 1)
    assert driver.tag("x", 31.5, 1)[-1]["quality"] == "good"


@pytest.mark.parametrize(
    ("status", "good"),
    [
        ({}, True),
        ({"StatusCode": 0x00A80480}, True),
        ({"StatusCode": 0x80310000}, False),
        ({"StatusCode": {"Code": 0x40900000, "Symbol": "UncertainLastUsableValue"}}, False),
        ({"Status": {"Code": 0x808C0000}}, False),
        ({"Status": {"Symbol": "BadSensorFailure"}}, False),
        ({"Status": {"Code": 0x00960000, "Symbol": "GoodLocalOverride"}}, True),
    ],
)
@pytest.mark.parametrize("reversible", [False, True])
def test_an_opc_ua_value_is_judged_by_its_own_status(status, good, reversible):
    path, value = ("Value.Body", lambda v: {"Type": 11, "Body": v}) if reversible else ("Value", lambda v: v)
    signals = f'{{ x = "Payload.x.{path}", y = "Payload.y.{path}" }}'
    driver = Driver(ONE_SOURCE.replace('["x", "y"]', signals) + line("x"))
    (answer,) = driver.send(
        "s", {"t": 0, "Payload": {"x": {"Value": value(1)}, "y": {"Value": value(2)} | status}}
    )
    assert (answer["quality"], driver.learned) == ("warming", int(good))


def test_a_signal_can_name_its_own_quality_field():
    signals = '{ x = { quality = { path = "xq", good = "opc_ua" } }, y = { quality = "yq" } }'
    driver = Driver(ONE_SOURCE.replace('["x", "y"]', signals) + line("x"))
    qualities = [(0x480, "Good"), (0, "bad"), (1 << 30, "good")]
    said = [
        driver.send("s", {"t": t, "x": 1, "y": 1, "xq": xq, "yq": yq})[0]
        for t, (xq, yq) in enumerate(qualities)
    ]
    assert ([answer["quality"] == "stale" for answer in said], driver.learned) == ([False, False, True], 1)


def test_reasons_use_the_signals_names_and_fault_codes_are_counted():
    x, z = np.random.default_rng(0).uniform(0, 9, (2, len(T)))
    z[-2:] = -9999, 14
    driver, said, _ = answers(THREE + line("x", "z"), x=x, z=z, y=np.where(T < 500, x + z, np.nan))
    assert [answer["reason"].split()[0] for answer in said[-2:]] == ["z", "z"]
    assert (driver.learned, driver.reasons("e")) == (500, {"screened": 1})


@pytest.mark.parametrize("flags", [{"retained": True}, {"backlog": True}], ids=str)
@pytest.mark.parametrize("origin", [0, START, START - 3600, START + 3600])
def test_a_switch_that_was_set_during_an_outage_is_the_present_state(flags, origin):
    switch = '[sources.switch]\ntopic = "teach"\nsignals = { teach = "." }\n'
    driver = Driver(ONE_SOURCE + switch + line("x", more='learn_when = "teach"'))
    driver.send("teach", True, retained=True)
    for t in range(60):
        waited = 20 <= t < 40
        if t == (30 if "backlog" in flags else 40):
            driver.send("teach", False, at=40, **flags)
        driver.send("s", {"t": origin + t, "x": t % 7, "y": t % 7}, at=40 if waited else t, backlog=waited)
    assert driver.learned == (30 if "backlog" in flags else 40)


def test_a_value_that_is_sent_on_change_stands_even_if_retained():
    driver = Driver(tags("x", "y") + tags("z", stamped=False, more="on_change = true") + line("x", "z"))
    driver.send("z", {"v": 0}, retained=True)
    for t in range(1, 500):
        if t in (5, 10):
            driver.send("z", {"v": t}, at=t - 0.5)
        (answer,) = driver.tag("x", START + t, t % 7, at=t)
        driver.tag("y", START + t, t % 7 + 5 * min(t // 5, 2), at=t)
    assert (answer["quality"], round(answer["value"]), driver.learned) == ("good", t % 7 + 10, 499)


def test_no_count_quotes_a_payload():
    source = ONE_SOURCE + 'id = "n"\nquality = { path = "q", optional = true }\n'
    driver, sound = Driver(source + line("x")), {"t": 1, "x": 1, "n": "swordfish"}
    for payload in [
        b'{"swordfish',
        "swordfish",
        {"a": "swordfish"},
        sound,
        sound,
        *(sound | {k: "swordfish"} for k in "txq"),
    ]:
        driver.send("s", payload)
    assert len(driver.reasons("s")) == 5
    assert "swordfish" not in json.dumps([tally.examples for tally in driver.engine.tallies.values()])


def test_any_change_renews_an_estimate_whose_first_input_is_sent_on_change():
    driver, random, now = (
        Driver(THREE + "on_change = true\n" + line("x", "z")),
        np.random.default_rng(0),
        {"x": 1, "z": 1},
    )
    for t in range(0, 6000, 100):
        now |= (change := {"xz"[t // 100 % 2]: random.uniform(0, 9)})
        (answer,) = driver.send("s", {"t": START + t, "y": sum(now.values())} | change, at=t)
    assert (answer["quality"], answer["value"]) == ("good", pytest.approx(sum(now.values()), abs=0.01))
    held_back = [driver.send("s", {"t": START + 6000 + n, "z": n}, at=7000) for n in range(5)]
    (answer,) = driver.wait_until(7002)
    assert (held_back, answer["value"]) == ([[]] * 5, pytest.approx(now["x"] + 4, abs=0.01))


@pytest.mark.parametrize(("turn", "low"), [(360, 0), (360, -180), (2 * np.pi, 0), (2 * np.pi, -np.pi)])
def test_a_target_that_wraps_without_a_period_is_never_good_and_wrong(turn, low):
    x = np.sin(T / 20 + 1) + np.random.default_rng(0).normal(0, 0.01, len(T))
    y = (turn * x / 9) % turn + low
    _, said, quality = answers(ONE_SOURCE + regression(inputs="x"), x=x, y=y)
    assert "good" not in quality[50:] and any("period = " in (answer["reason"] or "") for answer in said)


def test_a_target_that_only_spans_a_turn_is_no_angle():
    x = np.random.default_rng(0).uniform(0, 1, len(T))
    for y in (360 * x, 350.0 * (T // 20 % 2)):
        _, said, _ = answers(ONE_SOURCE + line("x"), x=y, y=y)
        assert said[-1]["quality"] == "good"
