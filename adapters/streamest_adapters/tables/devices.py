"""Columns that tell several devices apart, whose series must not be read as one.

Such a column is named like one, or its labels run side by side: they share times, or each keeps its own
steady pace through the same hours. Labels that take turns, such as a plant's modes, do neither.
"""

from collections.abc import Iterable, Sequence

import polars as pl

from streamest_adapters.tables.blocks import Block
from streamest_adapters.tables.headings import holds_clock_times
from streamest_adapters.tables.names import fold, words

_DEVICES = {
    *(
        "device",
        "dev",
        "machine",
        "asset",
        "equipment",
        "unit",
        "host",
        "hostname",
        "node",
        "station",
        "site",
    ),
    *("room", "serial", "sensor", "meter", "logger", "robot", "vehicle", "turbine", "mac", "deveui", "key"),
}
_ALSO_READINGS = ("sensor", "meter", "room")
_IDENTIFIERS = {"id", "name", "no", "nr", "number", "sn", "eui", "address"}
MOST_LABELS = 100_000
_FEWEST_ROWS = 3  # of a device, on average
_PACE_TOLERANCE = 0.25
_SIDE_BY_SIDE = 1.25  # the time that steady labels cover, over the whole span, which one device cannot pass


def could_name_devices(name: str, cells: pl.Series) -> bool:
    """From a column's first cells. Numbers are readings, unless they are whole and named like a device."""
    text = cells.cast(pl.String, strict=False).drop_nulls() if cells.dtype != pl.Binary else cells.clear()
    if text.is_empty() or holds_clock_times(cells):
        return False
    first = text.head(100)
    if first.str.contains(r"^[-+−(.,]?\d[-+\d.,eE\s)']*$").any():
        return _is_named(name) and fold(name) not in _ALSO_READINGS and first.str.contains(r"^\w+$").all()
    return True


def device_columns(blocks: Iterable[Block], candidates: Sequence[str], series: Sequence[str]) -> list[str]:
    """The candidates that split the series that the columns `series` tell apart, the finest first."""
    seen: dict[str, list[pl.DataFrame]] = {name: [] for name in candidates}
    sharing = set()
    for block in blocks:
        rows = pl.DataFrame(
            {"time": 0 * block.lines if block.times is None else block.times, "series": block.labels(series)}
        )
        for name, summaries in list(seen.items()):
            frame = rows.with_columns(label=block.text(name)).drop_nulls()
            if _share_times(frame):
                sharing.add(name)
            summaries[:] = [_merged([*summaries, _summary(frame)])]
            if len(summaries[0]) > MOST_LABELS:
                del seen[name]
    found = {}
    for name, (labels,) in seen.items():
        splits = len(labels) > labels["series"].n_unique()
        if splits and (name in sharing or (_has_rows(labels) and (_is_named(name) or _side_by_side(labels)))):
            found[name] = len(labels)
    return sorted(found, key=lambda name: (-found[name], not _is_named(name)))


def _is_named(name: str) -> bool:
    parts = words(name)
    last = parts[-2:-1] if parts[1:] and parts[-1] in _IDENTIFIERS else parts
    return parts == ["id"] or (len(last) == 1 and last[0].removesuffix("id") in _DEVICES)


def _has_rows(labels: pl.DataFrame) -> bool:
    return bool(labels["rows"].sum() >= _FEWEST_ROWS * len(labels))


def _share_times(frame: pl.DataFrame) -> bool:
    """Whether many times come again, each time under another label, of labels that come again too."""
    if frame.n_unique(["series", "time"]) > 0.7 * len(frame):
        return False
    return frame.n_unique() > 0.9 * len(frame) >= 2 * frame.n_unique(["series", "label"])


def _summary(frame: pl.DataFrame) -> pl.DataFrame:
    """For each label of each series: its rows, its span, and the time covered at its usual pace."""
    steps = pl.col("time").diff().abs().cast(pl.Float64)
    steady = (steps - steps.median()).abs() <= _PACE_TOLERANCE * steps.median()
    return frame.group_by("series", "label").agg(
        rows=pl.len(),
        first=pl.col("time").min(),
        last=pl.col("time").max(),
        covered=steps.filter(steady).sum(),
    )


def _merged(summaries: list[pl.DataFrame]) -> pl.DataFrame:
    return (
        pl.concat(summaries)
        .group_by("series", "label")
        .agg(pl.sum("rows"), pl.min("first"), pl.max("last"), pl.sum("covered"))
    )


def _side_by_side(labels: pl.DataFrame) -> bool:
    steady = (pl.col("covered") >= 0.7 * (pl.col("last") - pl.col("first"))) & (pl.col("rows") > 5)
    spans = labels.group_by("series").agg(
        covered=pl.col("covered").filter(steady).sum(), span=pl.max("last") - pl.min("first")
    )
    return bool((spans["covered"] > _SIDE_BY_SIDE * spans["span"]).any())
