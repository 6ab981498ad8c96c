"""A time's unit and zone are read from the file or stated. zoneinfo is the oracle."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest_adapters.tables import open_table
from tests.support.tables import nanoseconds

BERLIN = "Europe/Berlin"
AUTUMN = datetime(2025, 10, 25, 22, tzinfo=UTC)
CHANGES = [
    (BERLIN, datetime(2025, 3, 29, 22, tzinfo=UTC)),
    (BERLIN, AUTUMN),
    ("America/Chicago", datetime(2025, 11, 2, 4, tzinfo=UTC)),
]


def night(start=AUTUMN, zone=BERLIN, minutes=10, form="%Y-%m-%d %H:%M:%S"):
    """Six hours of instants, and what a wall clock showed at each."""
    moments = [start + timedelta(minutes=n) for n in range(0, 360, minutes)]
    shown = [moment.astimezone(ZoneInfo(zone)).strftime(form) for moment in moments]
    return [int(moment.timestamp()) * SECOND for moment in moments], shown


def read(opened, names, **more):
    chunks = list(opened.chunks(names, time="time", **more))
    numbers = [np.concatenate([chunk.numbers[name] for chunk in chunks]).tolist() for name in names]
    return np.concatenate([chunk.times for chunk in chunks]).tolist(), *numbers


def in_form(form, shown):
    rows = list(enumerate(shown))
    long = [f"{time},{tag},{n}\n" for n, time in rows for tag in "ab"]
    apart = [f"{time},{tag},{n}\n" for tag in "ab" for n, time in rows]
    lines = {"wide": [f"{time},{n},{n}\n" for n, time in rows], "long": long, "tag by tag": apart}[form]
    return ("time,a,b\n" if form == "wide" else "time,tag,value\n"), lines


@pytest.mark.parametrize("way", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("form", ["wide", "long", "tag by tag"])
@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize(("zone", "start"), CHANGES)
def test_both_changes_of_summer_time(table, zone, start, minutes, form, way):
    times, shown = night(start, zone, minutes)
    header, lines = in_form(form, shown)
    counts = list(range(len(times)))
    assert read(table(header + "".join(lines[::way])), ["a", "b"], timezone=zone) == (times, counts, counts)


@pytest.mark.parametrize("form", ["wide", "long", "tag by tag"])
def test_the_repeated_hour_across_blocks(table, small_blocks, form):
    times, shown = night(minutes=5, form="%d.%m.%Y %H:%M")
    header, lines = in_form(form, shown)
    assert read(table(header + "".join(lines), timezone=BERLIN), ["b"]) == (times, list(range(72)))


@pytest.mark.parametrize(("form", "way"), [("tag by tag", 1), ("wide", -1), ("long", -1)])
def test_a_repeated_hour_is_never_sorted_without_its_zone(table, form, way):
    header, lines = in_form(form, night()[1])
    with pytest.raises(UserError, match=r"line \d+.*2025-10-26 02:[05]0:00.*--timezone"):
        read(table(header + "".join(lines[::way])), ["a"])


def test_a_repeated_hour_in_order_is_kept_and_named(table):
    header, lines = in_form("wide", night()[1])
    opened = table(header + "".join(lines))
    assert read(opened, ["a"])[1] == list(range(36))
    assert "'2025-10-26 02:00:00' repeats an hour" in opened.notes()[0]


def test_a_tag_that_could_be_in_either_pass_is_not_guessed(table):
    shown = night()[1]
    lines = [f"{time},x,{n}\n" for n, time in enumerate(shown)] + [
        f"{shown[n]},lab,{n}\n" for n in (3, 20, 30)
    ]
    opened = table("time,tag,value\n" + "".join(lines), timezone=BERLIN)
    _, x, lab = np.array(read(opened, ["x", "lab"]))
    assert x[~np.isnan(lab)].tolist() == [3, 30]
    assert "either pass" in opened.notes()[0]


def test_a_time_that_never_was_is_refused(table):
    with pytest.raises(UserError, match=r"line 3.*skipped.*Europe/Berlin"):
        read(table("time,a\n2025-03-30 01:30,1\n2025-03-30 02:30,2\n", timezone=BERLIN), ["a"])


@pytest.mark.parametrize(
    ("cell", "hour"),
    [
        ("2025-07-01 12:00:00", 10),
        ("7/1/2025 12:00 PM", 10),
        ("2025-07-01T12:00:00Z", 12),
        ("2025-07-01 12:00:00-01:00", 13),
        ("1751371200", 12),
    ],
)
def test_a_zone_is_for_stamps_that_state_none(table, cell, hour):
    opened = table(f"time,a\n{cell},1\n", timezone=BERLIN, dates="mdy")
    assert read(opened, [])[0] == [nanoseconds(2025, 7, 1, hour)]


def test_a_zone_is_for_parquets_naive_times(tmp_path):
    noon = pl.Series([datetime(2025, 7, 1, 12)])
    for cells, hour in [(noon, 10), (noon.dt.replace_time_zone("UTC"), 12)]:
        pl.DataFrame({"time": cells}).write_parquet(path := tmp_path / "data.parquet")
        assert read(open_table(path), [], timezone=BERLIN)[0] == [nanoseconds(2025, 7, 1, hour)]


@pytest.mark.parametrize(
    ("head", "hour"),
    [
        ('"Date Time, GMT-05:00",a', 13),
        ("Time (UTC+2),a", 6),
        ("Time (UTC),a", 8),
        ("Time,a\nAmerica/New_York,V", 12),
        ("Time (CET),a", 7),
    ],
)
def test_a_zone_in_the_heading_comes_first(table, head, hour):
    opened = table(f"{head}\n03/14/25 08:00:00 AM,1\n")
    (chunk,) = opened.chunks([], time=opened.time_columns()[0], timezone=BERLIN)
    assert chunk.times.tolist() == [nanoseconds(2025, 3, 14, hour)]


def test_an_abbreviated_zone_is_asked_for(table):
    with pytest.raises(UserError, match=r"CST.*--timezone"):
        table("Time (CST),a\n2025-03-14 08:00,1\n").read([], time="Time (CST)")


@pytest.mark.parametrize(
    ("head", "seconds"),
    [
        ("%time,a", 1e-9),
        ("TimeUS,a", 1e-6),
        ("time_boot_ms,a", 1e-3),
        ("millis,a", 1e-3),
        ("Time [µs],a", 1e-6),
        ("Elapsed time (min),a", 60),
        ("Time,a\nh,V", 3600),
    ],
)
def test_a_unit_in_the_heading_comes_before_a_configs(table, head, seconds):
    opened = table(f"{head}\n0,1\n20,2\n")
    assert opened.read([], time=opened.time_columns()[0], time_unit="s").times[1] == round(20e9 * seconds)
    assert opened.assumed_unit is None


@pytest.mark.parametrize(
    ("first", "step", "doubtful"),
    [
        (0, 1, False),
        (0, 0.02, False),
        (0, 1800, False),
        (2e7, 5000, True),
        (0, 100, True),
        (12e8, 4000, True),
        (12e8, 3600, False),
        (12e10, 2e7, True),
    ],
)
def test_an_odd_interval_puts_an_assumed_unit_in_doubt(table, first, step, doubtful):
    opened = table("time,a\n" + "".join(f"{first + step * n},1\n" for n in range(9)))
    opened.read([], time="time")
    assert any("--time-unit" in note for note in opened.notes()) == doubtful


def test_a_configs_unit_serves_for_counts_too_large_to_be_seconds(table):
    opened = table("time,tag,value,who\n" + "".join(f"{n * 10**10},a,{n},p\n" for n in range(1, 20)))
    assert read(opened, ["a"], time_unit="ns") == ([n * 10**10 for n in range(1, 20)], list(range(1, 20)))


def test_readings_named_like_times_are_not_the_time(table):
    opened = table(
        "T_min,lap_time_s,Date (UTC),Time (UTC)\n"
        + "".join(f"{n},{n % 2},2025-03-14,08:00:0{n}\n" for n in range(6))
    )
    assert opened.time_columns()[0] == "Time (UTC)"
    assert_array_equal(
        opened.read([], time="Time (UTC)").times, nanoseconds(2025, 3, 14, 8) + SECOND * np.arange(6)
    )
