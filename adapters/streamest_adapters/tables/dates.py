"""Dates and clock times in the spellings of spreadsheets and historians."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from functools import lru_cache

import polars as pl

from streamest.core.durations import SECOND

FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d %b %Y", "%d %B %Y", "%d %b %y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%b %d %Y", "%B %d %Y", "%b %d %y"),
    "ymd": ("%Y %m %d", "%y %m %d", "%Y %b %d"),
}

_SPELLING = (
    r"(?i)^(?<date>[[:alnum:]]+[-/., ]+[[:alnum:]]+[-/., ]+\d{1,4})??[t,_\s]*"
    r"(?:(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d)(?:[.,](?<fraction>\d+))?)?"
    r"\s*(?<half>[ap]m)?\s*(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zone_hour>[01]\d):?(?<zone_minute>[0-5]\d)?)?)?$"
)


def split(cells: pl.Series) -> pl.DataFrame:
    """Each cell's `date` as text, and its `clock` in nanoseconds after that date began in UTC.

    The clock is null where a cell is no time. A time of day needs no date, but then needs its seconds,
    as 08:30 could be minutes and seconds.
    """

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    east = (60 * number("zone_hour") + number("zone_minute")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    seconds = 60 * (60 * hour + number("minute") - east) + number("second")
    fraction = pl.col("fraction").str.head(9).str.pad_end(9, "0").cast(pl.Int64, strict=False).fill_null(0)
    complete = pl.col("date").is_not_null() | pl.col("second").is_not_null()
    valid = complete & (number("hour") <= pl.when(half.is_null()).then(24).otherwise(12))
    parts = cells.str.strip_chars().str.extract_groups(_SPELLING).struct.unnest()
    return parts.select("date", clock=pl.when(valid).then(seconds * SECOND + fraction))


@lru_cache(maxsize=2**14)
def readings(text: str) -> dict[str, int]:
    """The days since 1970 that a date means in each order of day, month and year that fits it.

    >>> readings("01/02/1970"), readings("13/01/1970")
    ({'dmy': 31, 'mdy': 1}, {'dmy': 12})
    """
    words, days = re.sub(r"[-/., ]+", " ", text), {}
    for order, formats in FORMATS.items():
        # No country that writes dates with dots puts the month first.
        if order == "mdy" and re.fullmatch(r"\d+\.\d+\.\d+", text):
            continue
        for form in formats:
            try:
                day = datetime.strptime(words, form).date()
            except ValueError:
                continue
            days[order] = (day - date(1970, 1, 1)).days
    return days


def narrow(orders: set[str], dates: Iterable[str]) -> set[str]:
    """The orders that fit these dates. A date that fits none of them is left for the caller to refuse."""
    for text in dates:
        orders = (orders & readings(text).keys()) or orders
    return orders


def meanings(text: str, orders: set[str]) -> set[int]:
    days = readings(text)
    # A leading year of four digits, or a month's name, leaves no doubt whatever the order.
    if re.search(r"^\d{4}|[a-zA-Z]", text):
        return set(days.values())
    return {days[order] for order in orders & days.keys()}
