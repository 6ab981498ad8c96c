"""The signals, the time and the devices in the first rows of a table or a robot's log."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from streamest.core.arrays import Floats, Ints
from streamest.core.errors import UserError
from streamest_adapters.starter.found import Origin, Sample, signal_name
from streamest_adapters.starter.shape import varies
from streamest_adapters.tables import Table, qualities
from streamest_adapters.tables.bookkeeping import counts_up, is_bookkeeping
from streamest_adapters.tables.headings import unit_in
from streamest_adapters.tables.names import NO_KEY, listed, require
from streamest_adapters.tables.times import NO_TIMES

ROWS = 20_000
MOST_TAGS = 1000  # that are all looked at
_TOPICS_LISTED = 12


class _Rows(NamedTuple):
    numbers: dict[str, Floats]
    texts: dict[str, list[str | None]]
    times: Ints | None


def from_table(table: Table, time: str | None, key: str | None, chosen: Sequence[str]) -> Sample:
    stamps = table.time_columns()
    time = (table.find(time) or time) if time else next(iter(stamps), None)
    fleet = _fleet_key(table, time, key)
    columns, notes = _columns(table, [time, fleet], chosen)
    flags = [name for name in columns if qualities.subject_of(name) is not None]
    rows = _first_rows(table, columns, time, fleet, flags)
    if (assumed := table.assumed_unit) and assumed.doubtful:
        raise UserError(f"{table.path}: {assumed.words}. Give its unit with --time-unit s, ms, us or ns.")

    flags = [name for name in flags if qualities.holds_codes(name, rows.numbers[name], columns)]
    # A column of words has more unreadable cells than readings.
    numeric = [
        name for name in columns if np.isfinite(rows.numbers[name]).sum() * 10 >= table.unreadable[name]
    ]
    readings = {signal_name(name): rows.numbers[name] for name in numeric}
    bookkeeping = _bookkeeping(readings, {signal_name(name) for name in (*stamps, *table.time_parts, *flags)})
    quality_of = _qualities(table, {name: rows.texts[name] for name in flags}, numeric, notes)

    notes += table.doubts()
    if not time or assumed:
        notes.append(f"{assumed.words}. --time-unit gives another." if assumed else NO_TIMES)
    if fleet:
        notes.append(
            f"the column {fleet!r} tells devices apart, so each gets its own model. --key no pools them."
        )
    if left_out := [name for name in readings if name in bookkeeping and name not in chosen]:
        notes.append(f"taken for counters, stamps or qualities, and not used: {listed(left_out[:8])}")
    keys = {"key": fleet, "timezone": table.options.timezone, "quality": quality_of.pop("", None)}
    return Sample(
        {signal_name(name): name for name in numeric},
        time,
        table.options.time_unit or unit_in(time or ""),
        keys={name: value for name, value in keys.items() if value},
        signal_keys={signal_name(name): {"quality": field} for name, field in quality_of.items()},
        readings=readings,
        times=rows.times,
        bookkeeping=bookkeeping,
        notes=notes,
    )


def from_log(table: Table, chosen: Sequence[str]) -> Sample:
    """The topics of the chosen fields, or else the busiest topic in which two fields vary."""
    topics = table.topics
    place = {f"{name}.{path}": (name, path) for name, topic in topics.items() for path in topic.paths}
    chosen = [require(name, table.names, "field") for name in chosen]
    # A transform tree repeats what other topics say, and a covariance is no reading.
    busiest = sorted(
        topics, key=lambda name: (name.startswith(("tf/", "tf_static/")), -topics[name].messages)
    )
    for used in [{place[name][0] for name in chosen}] if chosen else ({name} for name in busiest):
        fields = [name for name in place if place[name][0] in used]
        fields = [
            name for name in fields if name in chosen or not ("covariance" in name or "timestamp" in name)
        ]
        if chosen or len(fields) > 1:
            rows = _first_rows(table, fields, table.time, None, [])
            fields = [name for name in fields if name in chosen or varies(rows.numbers[name])]
            if chosen or len(fields) > 1:
                break
    else:
        raise UserError(f"{table.path}: no topic has two fields that vary. Give --input and --target.")

    readings = {signal_name(name): rows.numbers[name] for name in fields}
    origins = {name: Origin(name, topic.time, topic.time_unit) for name, topic in topics.items()}
    notes = table.doubts()
    if others := [
        f"{name} ({topics[name].messages:,})"
        for name in busiest
        if name not in used and topics[name].messages > 1
    ]:
        more = f" and {len(others) - _TOPICS_LISTED} more" if others[_TOPICS_LISTED:] else ""
        notes.append(
            f"other topics, with their messages: {', '.join(others[:_TOPICS_LISTED])}{more}. "
            "--input and --target take any TOPIC.FIELD."
        )
    return Sample(
        {signal_name(name): place[name][1] for name in fields},
        origins={signal_name(name): origins[place[name][0]] for name in fields},
        readings=readings,
        times=rows.times,
        bookkeeping=_bookkeeping(readings, set()),
        notes=notes,
    )


def _fleet_key(table: Table, time: str | None, stated: str | None) -> str | None:
    if stated == NO_KEY:
        return None
    key = (table.find(stated) or stated) if stated else next(iter(table.device_columns(time)), None)
    if key and table.find(key) and (others := table.device_columns(time, [key])):
        raise UserError(
            f"{table.path}: it takes both {key!r} and {others[0]!r} to tell the devices apart. "
            "Join them in one column, or split the file."
        )
    return key


def _columns(table: Table, taken: Sequence[str | None], chosen: Sequence[str]) -> tuple[list[str], list[str]]:
    """The columns to look at, and notes on the others."""
    if table.time and len(table.names) > MOST_TAGS:
        if len(chosen) < 2:
            raise UserError(f"{table.path} has {len(table.names):,} tags. Choose with --target and --input.")
        return [require(name, table.names, "tag") for name in chosen], []
    for name in chosen:
        table.find(name)  # refuses a name that is repeated
    counts = Counter(name for name in table.names if name not in taken)
    repeated = [name for name, count in counts.items() if count > 1]
    notes = [f"left out, as several columns have the name: {listed(repeated[:8])}"] if repeated else []
    return [name for name, count in counts.items() if count == 1], notes


def _first_rows(
    table: Table, columns: list[str], time: str | None, key: str | None, texts: list[str]
) -> _Rows:
    """Of a fleet, those of the device with the most."""
    rows = table.read(columns, time=time, texts=[*texts, *filter(None, [key])], one_device=True, most=ROWS)
    own = np.ones(len(rows), bool)
    if key:
        device, _ = Counter(rows.texts[key]).most_common(1)[0]
        own = np.array([cell == device for cell in rows.texts[key]])
    own = np.flatnonzero(own)[:ROWS]
    numbers = {name: values[own] for name, values in rows.numbers.items()}
    return _Rows(numbers, rows.texts, None if rows.times is None else rows.times[own])


def _bookkeeping(readings: dict[str, Floats], known: set[str]) -> frozenset[str]:
    named = {name for name, values in readings.items() if name in known or is_bookkeeping(name, values)}
    counting = {name for name, values in readings.items() if counts_up(values)}
    others = [name for name, values in readings.items() if name not in named | counting and varies(values)]
    # With nothing else to estimate from, a column that counts up is a sweep.
    return frozenset(named | counting if len(others) > 1 else named)


def _qualities(
    table: Table, flags: dict[str, list[str | None]], signals: list[str], notes: list[str]
) -> dict[str, object]:
    """The `quality` of each signal that has one. That of the whole row is under ""."""
    fields: dict[str, object] = {}
    for column, cells in flags.items():
        subject = qualities.subject_of(column)
        signal = subject and next((name for name in signals if qualities.is_subject(subject, name)), None)
        if signal is None:
            continue
        codes = pl.Series(cells, dtype=pl.String).drop_nulls().unique().sort()
        good = codes.filter(qualities.verdicts(column, codes, table.options.good_quality)).to_list()
        if good:
            fields[signal] = {"path": column, "good": good, "optional": True}
        elif len(codes) > 1:
            notes.append(
                f"{column!r} is not obeyed. If it is a quality, give the good one with --good-quality."
            )
    return fields
