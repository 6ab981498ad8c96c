"""A column of times as integer nanoseconds: `to_nanoseconds` for whole blocks, and for more spellings."""

from contextlib import suppress

import numpy as np
import polars as pl

from streamest.core.arrays import Floats, Ints
from streamest.core.durations import HOUR
from streamest.engine.time.stamps import (
    FIRST_EPOCH_TIME,
    LAST_TIME,
    NANOSECONDS,
    UNIT_LIMITS,
    TimeUnit,
    to_nanoseconds,
)
from streamest_adapters.tables import dates
from streamest_adapters.tables.blocks import Block, Source
from streamest_adapters.tables.numbers import NumberReader
from streamest_adapters.tables.options import TableOptions

DAY = 24 * HOUR
# Spreadsheets count days from the end of 1899.
SERIAL_1970, SERIAL_2000, SERIAL_2060 = 25_569, 36_526, 58_441

_TOO_FAR = "is more than 250 years from 1970"
# The years in which polars' nanoseconds cannot wrap, and no leap second.
_ISO = r"^(?:19|20|21)\d\d-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d"


class TimeReader:
    def __init__(
        self, source: Source, column: str, unit: TimeUnit | None, options: TableOptions, numbers: NumberReader
    ) -> None:
        self._source, self._column, self._unit, self._numbers = source, column, unit, numbers
        self._stated = options.dates
        self._orders: set[str] = {options.dates} if options.dates in dates.FORMATS else set(dates.FORMATS)
        self._first_block = True

    def read(self, block: Block) -> Ints:
        cells = block.cells[self._column]
        block.refuse(self._column, cells.is_null(), "is empty, but each row needs a time")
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
        if self._first_block and not self._unit and self._could_be_serial(cells, values):
            block.refuse(
                self._column,
                cells.is_not_null(),
                "could be seconds or a spreadsheet's date. Give --dates serial, or --dates none for seconds.",
            )
        # Whole numbers keep the digits that a float would lose.
        exact = cells.cast(pl.Int64, strict=False) if np.abs(values).max() >= 2**53 else None
        whole = np.trunc(values)
        scale = _scales(np.abs(values), self._unit)
        block.refuse(self._column, np.abs(values) > LAST_TIME / scale, _TOO_FAR)
        counts = whole.astype(np.int64)
        if exact is not None:
            counts = exact.fill_null(pl.Series(counts)).to_numpy()
            scale = _scales(np.abs(counts), self._unit)
        times = counts * scale
        grain = np.where((times >= FIRST_EPOCH_TIME) & (scale > 1000), 1000, 1)
        return np.asarray(times + np.rint((values - whole) * scale / grain).astype(np.int64) * grain)

    def _could_be_serial(self, cells: pl.Series, values: Floats) -> bool:
        if self._stated or values.min() < SERIAL_2000 or values.max() > SERIAL_2060:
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


def _scales(sizes: Floats | Ints, unit: TimeUnit | None) -> Ints:
    """Nanoseconds in each number's unit."""
    if unit:
        return np.array([NANOSECONDS[unit]])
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
