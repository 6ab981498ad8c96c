"""The signals and the time in a table, a robot's log or a sample payload."""

import json
from collections.abc import Sequence
from pathlib import Path

from streamest.core.errors import UserError
from streamest.engine.codecs.codec import Unreadable
from streamest.engine.codecs.line import points
from streamest_adapters.starter.found import Sample
from streamest_adapters.starter.payloads.formats import from_payloads
from streamest_adapters.starter.payloads.sparkplug import from_birth
from streamest_adapters.starter.tables import from_log, from_table
from streamest_adapters.tables import TableOptions, open_table

LARGEST_PAYLOAD = 2**24


def read_sample(
    path: Path, options: TableOptions, time: str | None, key: str | None, chosen: Sequence[str]
) -> Sample:
    """`chosen` is the signals that the user named."""
    if (
        path.is_file()
        and path.stat().st_size <= LARGEST_PAYLOAD
        and (sample := _from_payload(path, time, key))
    ):
        return sample.narrowed(chosen)
    table = open_table(path, options)
    return from_log(table, chosen) if table.topics else from_table(table, time, key, chosen)


def _from_payload(path: Path, time: str | None, key: str | None) -> Sample | None:
    match path.suffix.lower():
        case ".bin" | ".pb":
            return from_birth(path.read_bytes())
        case ".lp" | ".line" | ".influx":
            try:
                list(points(path.read_bytes()))
            except Unreadable as refusal:
                raise UserError(f"{path}: {refusal}") from None
            return from_payloads([path.read_bytes()], time, key)
        case ".json" | ".senml":
            try:
                document = json.loads(path.read_bytes())
            except (ValueError, RecursionError):
                return None  # it may be JSON Lines, whose reader names the line at fault
            return from_payloads([json.dumps(document).encode()], time, key)
        case ".txt":
            sample = (
                from_payloads([path.read_bytes()], time, key) if b"=" in path.read_bytes()[:1000] else None
            )
            return sample if sample and sample.keys.get("format") == "line" else None
    return None
