"""The signals and the time in a table, a robot's log or one JSON payload."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from streamest_adapters.starter.found import Sample
from streamest_adapters.starter.payloads import from_json
from streamest_adapters.starter.tables import from_log, from_table
from streamest_adapters.tables import TableOptions, open_table

LARGEST_PAYLOAD = 2**24


def read_sample(
    path: Path, options: TableOptions, time: str | None, key: str | None, chosen: Sequence[str]
) -> Sample:
    """`chosen` is the signals that the user named."""
    if path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size <= LARGEST_PAYLOAD:
        # What is not one JSON value may be JSON Lines, whose reader names the line at fault.
        with suppress(json.JSONDecodeError, UnicodeError, RecursionError):
            return from_json(json.loads(path.read_bytes()), time)
    table = open_table(path, options)
    return from_log(table, chosen) if table.topics else from_table(table, time, key, chosen)
