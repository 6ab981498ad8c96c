"""Series of different devices are told apart, and a plant's modes are not taken for devices."""

import numpy as np
import polars as pl
import pytest

from streamest.core.durations import SECOND
from streamest.core.errors import UserError

N = np.arange(200)
RANDOM = np.random.default_rng(0)


def found(table, **columns):
    return table(pl.DataFrame(columns | {"x": N / 7}).write_csv()).device_columns(
        "t" if "t" in columns else None
    )


def letters(numbers):
    return [chr(ord("p") + n) for n in numbers]


@pytest.mark.parametrize(
    "columns",
    [
        {"t": N // 2, "who": letters(N % 2)},
        {"t": N % 100, "who": letters(N // 100)},
        {"t": N // 2 * 10 + N % 2, "who": letters(N % 2)},
        {"t": N, "who": letters(1 * (N % 10 == 0))},
        {"t": RANDOM.exponential(size=200).cumsum(), "Device ID": RANDOM.integers(0, 3, 200)},
        {"t": N, "machine": letters(N // 100)},
        {"host": letters(N % 2)},
    ],
    ids=["same times", "one after another", "staggered", "two rates", "numbered", "no overlap", "no time"],
)
def test_devices(table, columns):
    assert found(table, **columns) == [list(columns)[-1]]


@pytest.mark.parametrize(
    "columns",
    [
        {"t": N, "mode": letters(N // 30 % 2)},
        {"t": N // 10, "mode": letters(N // 35 % 2)},
        {"t": N, "valve": letters(RANDOM.integers(0, 2, 200))},
        {"t": N, "alarm": letters(RANDOM.integers(0, 5, 200))},
        {"t": N // 2, "message": [f"m{n}" for n in N]},
        {"t": N, "id": N},
        {"t": N, "sensor": RANDOM.normal(size=200)},
        {"t": N, "sensor": RANDOM.integers(500, 520, 200)},
        {"t": N, "unit": ["bar"] * 200},
    ],
    ids=["modes", "coarse times", "flips", "codes", "remarks", "row ids", "a reading", "counts", "one label"],
)
def test_no_devices(table, columns):
    assert found(table, **columns) == []


def test_a_device_that_first_comes_late(table, small_blocks):
    assert found(table, t=N, station=letters(N // 190)) == ["station"]


@pytest.mark.parametrize("order", [["room", "tag", "time"], ["time", "tag", "room"]])
def test_long_form_keeps_each_devices_readings_together(table, order):
    rows = [
        (t, tag, unit, room, 100 * t + 10 * (tag == "b") + (room == "cellar"))
        for t in range(30)
        for tag, unit in [("a", "W"), ("b", "K")]
        for room in ("attic", "cellar")
    ]
    frame = pl.DataFrame(rows, ["time", "tag", "unit", "room", "value"], orient="row")
    opened = table(frame.sort(order).write_csv())
    with pytest.raises(UserError, match="'room' tells devices apart"):
        opened.read(["a", "b"], time="time")
    read = opened.read(["a", "b"], time="time", texts=["room"])
    expected = 100 * (read.times // SECOND) + (np.array(read.texts["room"]) == "cellar")
    assert (read.numbers["a"].tolist(), len(read)) == (expected.tolist(), 60)
    assert read.numbers["b"].tolist() == (expected + 10).tolist()


def test_a_tag_that_goes_through_its_times_twice_is_not_shuffled(table):
    lines = [f"{t},{tag},1\n" for tag in "aab" for t in range(20)]
    with pytest.raises(UserError, match=r"line 22.*same times again"):
        table("time,tag,value\n" + "".join(lines)).read(["a"], time="time")
