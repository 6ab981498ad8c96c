"""PX4's ULog, through pyulog."""

import io
import re
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl
from pyulog import ULog

from streamest.engine.time.stamps import NANOSECONDS
from streamest_adapters.tables.blocks import Topic, check_size
from streamest_adapters.tables.logs.log import TIME, Log, reading

LARGEST_ULOG = 2 * 10**9
_STAMP = "timestamp"


class PX4Log(Log):
    """A topic's further instances, such as a second battery, are `battery_status/1` and so on."""

    def __init__(self, path: Path) -> None:
        check_size(path, LARGEST_ULOG, "a ULog")
        # pyulog prints what it finds damaged.
        with reading("a PX4 ULog"), redirect_stdout(io.StringIO()), path.open("rb") as file:
            log = ULog(file)
        self._data = {
            each.name + (f"/{each.multi_id}" if each.multi_id else ""): {
                re.sub(r"\[(\d+)\]", r".\1", field): values
                for field, values in each.data.items()
                if "_padding" not in field
            }
            for each in log.data_list
            if _STAMP in each.data
        }
        super().__init__(
            {
                name: Topic([path for path in fields if path != _STAMP], len(fields[_STAMP]), _STAMP, "us")
                for name, fields in self._data.items()
            }
        )
        if log.file_corruption:
            self.notes.append("parts of the log are damaged, and were skipped")

    def read(self, wanted: Mapping[str, Sequence[str]]) -> list[pl.DataFrame]:
        return [
            pl.DataFrame(
                {TIME: self._data[name][_STAMP].astype(np.int64) * NANOSECONDS["us"]}
                | {f"{name}.{path}": self._data[name][path].astype(np.float64) for path in paths}
            )
            for name, paths in wanted.items()
        ]
