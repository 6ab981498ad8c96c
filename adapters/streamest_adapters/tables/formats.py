"""Which reader a file gets, by its extension."""

from pathlib import Path

from streamest.core.errors import UserError
from streamest_adapters import extras
from streamest_adapters.tables import workbook
from streamest_adapters.tables.blocks import Source
from streamest_adapters.tables.delimited import Delimited
from streamest_adapters.tables.options import TableOptions
from streamest_adapters.tables.records import JsonLines, Parquet

_LOGS = (".bag", ".db3", ".mcap", ".ulg", ".gpx")


def open_source(path: Path, options: TableOptions) -> Source:
    suffix = path.suffix.lower()
    if suffix in _LOGS or (path.is_dir() and (path / "metadata.yaml").is_file()):
        path.stat()
        return _open_log(path, suffix)
    if path.exists() and not path.is_file():
        raise UserError("a table must be a regular file, or the folder of a ROS 2 bag")
    if suffix in (".parquet", ".pq"):
        return Parquet(path)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return JsonLines(path, options.encoding)
    if suffix in workbook.SUFFIXES:
        return workbook.Workbook(path, options)
    if suffix in (".gz", ".zip", ".zst", ".bz2", ".xz", ".7z"):
        raise UserError("this is an archive. Unpack it first.")
    return Delimited(path, options)


def _open_log(path: Path, suffix: str) -> Source:
    extras.require("robot")
    from streamest_adapters.tables.logs import bags, gpx, ulog

    if suffix == ".gpx":
        return gpx.Gpx(path)
    return ulog.PX4Log(path) if suffix == ".ulg" else bags.open_bag(path)
