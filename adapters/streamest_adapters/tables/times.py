"""A column of times as integer nanoseconds: `to_nanoseconds` for whole blocks, and for more spellings."""

from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.durations import SECOND, in_words
from streamest.engine.time.stamps import (
    FIRST_EPOCH_TIME,
    LAST_TIME,
    NANOSECONDS,
    UNIT_LIMITS,
    TimeUnit,
    to_nanoseconds,
)
from streamest_adapters.tables import dates, headings, local_time
from streamest_adapters.tables.blocks import Block, Source
from streamest_adapters.tables.local_time import DAY
from streamest_adapters.tables.numbers import NumberReader
from streamest_adapters.tables.options import TableOptions
from streamest_adapters.tables.order import Order

# Spreadsheets count days from the end of 1899.
SERIAL_1970, SERIAL_2000, SERIAL_2060 = 25_569, 36_526, 58_441

NO_TIMES = "no column is read as the time, so the rows are taken as 1 s apart. --time names one."
_TOO_FAR = "is more than 250 years from 1970"
# The years in which polars' nanoseconds cannot wrap, and no leap second.
_ISO = r"^(?:19|20|21)\d\d-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d"
_STATES_ZONE = r"(?i)\d:\d\d.*(z|utc|gmt|[-+]\d\d(:?\d\d)?)\s*$|t\d{6}.*[z+-]"
_HAS_DATE = r"\w[-/. ]\w+[-/., ]+\d|\d{8}T"
_RUN_TOGETHER = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?$"
# The intervals, in seconds, that loggers which count seconds are set to.
_SHARES = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)
_ROUND_INTERVALS = np.r_[
    _SHARES, np.multiply(60, _SHARES), np.multiply(3600, (1, 2, 3, 4, 6, 8, 12, 24, 168))
]


class AssumedUnit(NamedTuple):
    """For numbers that have no unit, unless they plainly count from 1970."""

    words: str
    doubtful: bool
    """Whether the rows' interval is an odd one in that unit."""


class TimeReader:
    """Reads a column once. `unit` and `zone` give way to the options and to the column's heading."""

    def __init__(
        self,
        source: Source,
        column: str,
        options: TableOptions,
        numbers: NumberReader,
        unit: TimeUnit | None = None,
        zone: str | None = None,
        order_only: bool = False,
    ) -> None:
        self._source, self._column, self._numbers = source, column, numbers
        self._stated, self._order_only = options.dates, order_only
        self._orders: set[str] = {options.dates} if options.dates in dates.FORMATS else set(dates.FORMATS)
        self._first_block, self._run_together = True, False
        captions, self._unit = source.captions.get(column, ()), options.time_unit or unit
        self._scale = (None if options.time_unit else headings.scale_in(column, captions)) or (
            NANOSECONDS[self._unit] if self._unit else None
        )
        self._zone = options.timezone or zone
        self.headed_zone = headings.zone_in(column, captions, self._zone)
        self._hour = local_time.RepeatedHour()
        self.assumed: AssumedUnit | None = None
        self.notes: list[str] = []

    def in_zone(
        self, block: Block, written: Ints, series: pl.Series, order: Order
    ) -> tuple[Ints, pl.Series | None]:
        """The instants of times `as_written`, and their visits to a repeated hour (see `RepeatedHour`)."""
        if self.headed_zone and (east := self.headed_zone.utcoffset(None)) is not None:
            return written - self._is_local(block) * (east // timedelta(seconds=1) * SECOND), None
        zone = str(self.headed_zone or self._zone or "")
        if not zone:
            self._look_for_summer_time(block, written, series, order)
            return written, None
        local = pl.Series(self._is_local(block))
        earlier, later = (
            times.zip_with(local, pl.Series(written)) for times in local_time.instants(written, zone)
        )
        block.refuse(
            self._column, earlier.is_null(), f"was skipped when summer time began in {zone}. Check the zone."
        )
        return self._hour.settle(written, earlier.to_numpy(), later.to_numpy(), series, order)

    def is_settled(self, visits: pl.Series) -> pl.Series:
        """Once all is read: whether these visits turned back, and so showed which pass is which."""
        return visits.is_null() | visits.is_in(list(self._hour.turned))

    def _look_for_summer_time(self, block: Block, written: Ints, series: pl.Series, order: Order) -> None:
        turns = local_time.may_end_summer_time(written, series, order.way)
        if self.notes or not turns.any() or not (turns := turns & self._is_local(block)).any():
            return
        problem = (
            "repeats an hour, as when summer time ends. Give the zone, such as --timezone Europe/Berlin, "
            "or --timezone UTC if the clock never changes."
        )
        if order.sorts:
            block.refuse(self._column, turns, problem)
        self.notes.append(block.describe(self._column, turns, problem))

    def _is_local(self, block: Block) -> Bools:
        """The cells that are a date and time with no zone."""
        cells = block.cells[self._column]
        if self._run_together:
            return np.ones(len(cells), bool)
        if self._stated == "serial" or (cells.dtype.is_temporal() and cells.dtype != pl.Time):
            naive = cells.dtype != pl.Duration and not getattr(cells.dtype, "time_zone", None)
            return np.full(len(cells), naive)
        text = cells.cast(pl.String)
        return (text.str.contains(_HAS_DATE) & ~text.str.contains(_STATES_ZONE)).to_numpy()

    def as_written(self, block: Block) -> Ints:
        """Nanoseconds, with times that state no zone taken as UTC."""
        cells = block.cells[self._column]
        block.refuse(self._column, cells.is_null(), "is empty, but each row needs a time")
        if self._first_block and not self._scale and self._stated != "none":
            first = block._replace(cells={self._column: cells[:1000]}).text(self._column)
            self._run_together = first.str.contains(_RUN_TOGETHER).all()
        if self._run_together:
            digits = block.text(self._column).str.pad_end(14, "0")
            cells = digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
            block.refuse(self._column, cells.is_null(), "is not a time")
        if cells.dtype.is_temporal():
            times = self._from_temporal(block, cells)
        elif cells.dtype.is_integer() or cells.dtype.is_float():
            times = self._from_numbers(block, cells, cells.cast(pl.Float64))
        else:
            times = self._from_text(block._replace(cells=block.cells | {self._column: cells.cast(pl.String)}))
        self._first_block = False
        return times

    def _from_temporal(self, block: Block, cells: pl.Series) -> Ints:
        scale = DAY if cells.dtype == pl.Date else NANOSECONDS[getattr(cells.dtype, "time_unit", "ns")]
        counts = cells.to_physical().cast(pl.Int64).to_numpy()
        block.refuse(self._column, np.abs(counts) > LAST_TIME // scale, _TOO_FAR)
        return np.asarray(counts * scale)

    def _from_text(self, block: Block) -> Ints:
        cells = block.cells[self._column]
        if ":" not in cells[0] and not dates.readings(cells[0]):
            plain, floats = self._numbers.parse(block, self._column)
            if floats[0] is not None:
                return self._from_numbers(block, plain, floats)
        times = _from_iso(cells)
        if times.has_nulls():
            times = times.fill_null(self._from_dates(block))
        if times.has_nulls():
            rows = times.is_null().arg_true()
            times = times.scatter(rows, _one_by_one(cells.gather(rows), self._unit))
            block.refuse(self._column, times.is_null(), "is not a time")
        return times.to_numpy()

    def _from_numbers(self, block: Block, cells: pl.Series, floats: pl.Series) -> Ints:
        values = floats.to_numpy()
        block.refuse(self._column, ~np.isfinite(values), "is not a time")
        if self._stated == "serial":
            block.refuse(self._column, np.abs(values - SERIAL_1970) > LAST_TIME / DAY, _TOO_FAR)
            # Fifteen digits of days hold no more than milliseconds.
            return np.asarray(np.rint((values - SERIAL_1970) * (DAY // 10**6)), np.int64) * 10**6
        if self._first_block and not self._scale and self._could_be_serial(cells, values):
            block.refuse(
                self._column,
                cells.is_not_null(),
                "could be seconds or a spreadsheet's date. Give --dates serial, or --dates none for seconds.",
            )
        if self._first_block and self._order_only and not self._scale and not (values % 1).any():
            self._scale = 1 if np.abs(values).max() >= 10**6 else None  # in which no large count is too far
        # Whole numbers keep the digits that a float would lose.
        exact = cells.cast(pl.Int64, strict=False) if np.abs(values).max() >= 2**53 else None
        whole = np.trunc(values)
        scale = _scales(np.abs(values), self._scale)
        block.refuse(self._column, np.abs(values) > LAST_TIME / scale, f"{_TOO_FAR}. Check --time-unit.")
        counts = whole.astype(np.int64)
        if exact is not None:
            counts = exact.fill_null(pl.Series(counts)).to_numpy()
            scale = _scales(np.abs(counts), self._scale)
        times = counts * scale
        if self._first_block and not self._scale:
            self.assumed = _assumed(self._column, values, int(scale[0]))
        grain = np.where((times >= FIRST_EPOCH_TIME) & (scale > 1000), 1000, 1)
        return np.asarray(times + np.rint((values - whole) * scale / grain).astype(np.int64) * grain)

    def _could_be_serial(self, cells: pl.Series, values: Floats) -> bool:
        if self._stated or self._order_only or values.min() < SERIAL_2000 or values.max() > SERIAL_2060:
            return False
        return "date" in self._column.lower() or bool(cells.cast(pl.String).str.contains(r"\.\d{4}").any())

    def _from_dates(self, block: Block) -> pl.Series:
        parts = dates.split(block.cells[self._column])
        spelled = parts["date"].drop_nulls().unique(maintain_order=True).to_list()
        self._orders = dates.narrow(self._orders, spelled)
        if any(len(dates.meanings(text, self._orders)) > 1 for text in spelled):
            self._look_ahead()
        days = {text: dates.meanings(text, self._orders) for text in spelled}
        choices = " or ".join(f"--dates {order}" for order in sorted(self._orders))
        in_doubt = parts["date"].is_in([text for text in spelled if len(days[text]) > 1])
        block.refuse(self._column, in_doubt, f"leaves the order of day, month and year open. Give {choices}.")
        contrary = parts["date"].is_in([text for text in spelled if dates.readings(text) and not days[text]])
        block.refuse(self._column, contrary, f"does not fit the order of the column's dates ({choices})")
        midnights = {text: day * DAY for text in spelled for day in days[text] if abs(day) < LAST_TIME // DAY}
        # Times of day alone count from midnight, but among dated times they are refused.
        if not spelled:
            return parts["clock"]
        return parts["clock"] + parts["date"].replace_strict(midnights, default=None, return_dtype=pl.Int64)

    def _look_ahead(self) -> None:
        """Search the file for a date that fits only one order."""
        for block in self._source.blocks([self._column]):
            spelled = dates.split(block.cells[self._column].cast(pl.String))["date"].drop_nulls()
            self._orders = dates.narrow(self._orders, spelled.unique(maintain_order=True))
            if len(self._orders) == 1:
                return


def _assumed(column: str, values: Floats, scale: int) -> AssumedUnit | None:
    steps = np.abs(np.diff(values))
    if not steps.any():
        return None
    step = float(np.median(steps[steps > 0]))
    is_odd = step > 1 and not (values % 1).any() and np.abs(step / _ROUND_INTERVALS - 1).min() > 0.01
    unit = next(unit for unit, each in NANOSECONDS.items() if each == scale)
    words = f"{column} has no unit. Taken as {unit}, its rows are {in_words(round(step * scale))} apart"
    if values.max() * scale < FIRST_EPOCH_TIME:
        return AssumedUnit(words, unit != "s" or bool(is_odd))
    # After 17 minutes, microseconds since a start look like seconds since 1970.
    is_steady = (np.abs(steps[steps > 0] / step - 1) < 0.1).mean() > 0.8
    return AssumedUnit(words, True) if unit == "s" and is_odd and step >= 1000 and is_steady else None


def _scales(sizes: Floats | Ints, stated: int | None) -> Ints:
    """Nanoseconds in each number's unit."""
    if stated:
        return np.array([stated])
    limits = np.array(list(UNIT_LIMITS.values())).astype(sizes.dtype)
    scales = np.array([NANOSECONDS[guess] for guess in UNIT_LIMITS] + [1])
    return scales[np.searchsorted(limits, sizes if sizes.max() >= limits[0] else sizes[:1], side="right")]


def _from_iso(cells: pl.Series) -> pl.Series:
    """The cells that are ISO 8601 in the manner of the first, and null for the rest."""
    usual = cells.str.contains(_ISO)
    if not usual[0]:
        return pl.Series(dtype=pl.Int64).extend_constant(None, len(cells))
    zone = "%#z" if set(cells[0][19:]) & set("Z+-") else ""
    form = f"%Y-%m-%d{cells[0][10]}%H:%M:%S%.f{zone}"
    times = cells.str.to_datetime(form, time_unit="ns", strict=False, cache=False).to_physical()
    return times.set(~usual, None)


def _one_by_one(cells: pl.Series, unit: TimeUnit | None) -> pl.Series:
    """The engine's reading of each cell, up to the first that it refuses."""
    times: list[int | None] = [None] * len(cells)
    with suppress(ValueError):
        for row, cell in enumerate(cells):
            times[row] = to_nanoseconds(cell, unit)
    return pl.Series(times, dtype=pl.Int64)
