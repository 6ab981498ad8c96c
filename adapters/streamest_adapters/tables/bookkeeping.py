"""Columns that number or date the rows, and so measure nothing."""

import numpy as np

from streamest.core.arrays import Floats
from streamest_adapters.tables.headings import unit_in
from streamest_adapters.tables.names import is_time_name, words

_IDENTIFIERS = {"id", "idx", "seq", "seqno", "sequence", "counter", "fcnt", "unnamed"}
# Any of these can also be a reading, as I is a current and N a speed.
_COUNTED = {
    "#",
    "i",
    "n",
    "no",
    "nr",
    "index",
    "row",
    "record",
    "sample",
    "scan",
    "cycle",
    "lap",
    "run",
    "batch",
}
_NUMBER = {"number", "num", "no", "nr", "index"}


def is_bookkeeping(name: str, values: Floats | None = None) -> bool:
    """Whether it is named as a stamp, or is named and behaves as an identifier or a counter.

    >>> [is_bookkeeping(name) for name in ("#", "header.seq", "Row number", "melt index")]
    [True, True, True, False]
    """
    # Channels can be named by their numbers alone.
    *first, last = [word for word in words(name) if not word.isdigit()] or [name.strip()]
    if is_time_name(name) or last == "stamp" or "timestamp" in (*first, last):
        return True
    values = np.zeros(0) if values is None else values[np.isfinite(values)]
    never_returns = int(np.count_nonzero(np.diff(values))) < max(len(np.unique(values)), 1)
    if unit_in(name):
        return never_returns
    counted = (first[0] in _COUNTED and last in _NUMBER) if first else last in _COUNTED
    return not (values % 1).any() and (last in _IDENTIFIERS or (counted and never_returns))


def counts_up(values: Floats) -> bool:
    """By one from row to row, though it may wrap or skip, or down in a table that runs newest first."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    return len(steps) > 2 and not (values % 1).any() and max((steps == 1).mean(), (steps == -1).mean()) >= 0.9
