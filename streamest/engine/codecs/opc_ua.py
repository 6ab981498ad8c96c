"""OPC UA status codes (Part 4, "StatusCode"), as its JSON encodings write them (Part 6)."""

import re

_SEVERITY = 0xC000_0000  # 00 is Good, 01 Uncertain and 10 Bad. The other bits only add detail.
_DATA_VALUE = re.compile(r"(.*\.|)Value(\.Body)?")


def is_not_good(status: object) -> bool:
    """A status is a number, a name, or an object that holds them. One that is left out is Good.

    >>> [is_not_good(status) for status in (0x00A80480, 0x40000000, {"Code": 0x80310000}, "BadTimeout", None)]
    [False, True, True, True, False]
    """
    if isinstance(status, dict):
        return is_not_good(status.get("Code")) or is_not_good(status.get("Symbol"))
    if isinstance(status, str):
        is_code = re.fullmatch(r"0x[\da-f]{1,8}|[1-9]\d{0,9}", status, re.IGNORECASE)
        return is_not_good(int(status, 0)) if is_code else status.lower().startswith(("bad", "uncertain"))
    return isinstance(status, int) and bool(status & _SEVERITY)


def status_paths(path: str) -> list[str]:
    """Where a reading has its status, if it is a DataValue's or a field of a DataSetMessage.

    Version 1.04 calls a value's status StatusCode, and 1.05 Status.

    >>> status_paths("Payload.flow.Value"), status_paths("flow")
    (['Payload.flow.StatusCode', 'Payload.flow.Status', 'Status'], [])
    """
    own = [f"{found[1]}StatusCode", f"{found[1]}Status"] if (found := _DATA_VALUE.fullmatch(path)) else []
    message = re.match(r"(.*\.|)Payload\.", path)
    return own + ([f"{message[1]}Status"] if message else [])
