"""Columns that say whether a reading is good."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from streamest.core.arrays import Floats
from streamest_adapters.tables.blocks import Block
from streamest_adapters.tables.names import words

_GOOD, _BAD = r"(?i)^(good.*|ok|valid|192|)$", r"(?i)^(bad|uncertain|questionable|invalid)"
_OPC_DA_GOOD, _OPC_UA_UNCERTAIN = 192, 0x4000_0000
_VALIDITY = {"valid", "validity"}


def verdicts(column: str, cells: pl.Series, stated: str | None) -> pl.Series:
    """Whether each cell means good, or null where that depends on who wrote it. `stated` is the good one."""
    text = cells.cast(pl.String).fill_null("")
    if stated is not None:
        return text.str.to_lowercase() == stated.lower()
    if _VALIDITY & set(words(column)):
        return text.str.contains(rf"{_GOOD}|^(1(\.0)?|true|yes)$")
    if (text == str(_OPC_DA_GOOD)).any():  # the other codes are then OPC DA's too, with two bits for good
        codes = text.cast(pl.UInt8, strict=False)
        text = codes.ge(_OPC_DA_GOOD).replace_strict({True: "good", False: "bad"}).fill_null(text)
    good = text.str.contains(_GOOD)
    return good.set(~good & ~text.str.contains(_BAD), None)


def is_good(block: Block, column: str, wanted: pl.Series, stated: str | None) -> pl.Series:
    """Refuses a code of unknown meaning in the `wanted` rows."""
    good = verdicts(column, block.cells[column], stated)
    problem = "could be a good or a bad quality. Give the good one with --good-quality."
    block.refuse(column, wanted & good.is_null(), problem)
    return good.fill_null(False)


def holds_codes(column: str, values: Floats, columns: Sequence[str]) -> bool:
    """A product's quality is a reading, and so is a pump's status unless a column reads that pump."""
    subject = subject_of(column)
    if subject and words(column)[-1] == "status" and not any(is_subject(subject, name) for name in columns):
        return False
    found = set(np.unique(values[np.isfinite(values)]).tolist())
    if any(value % 1 for value in found):
        return False
    return (
        "quality" not in words(column)
        or found <= {0, 1}
        or _OPC_DA_GOOD in found
        or max(found) >= _OPC_UA_UNCERTAIN
    )


def is_subject(subject: str, column: str) -> bool:
    """Whether a quality of this subject speaks for that column: FIC101 does for FIC101.Value."""
    return words(column) in (words(subject), [*words(subject), "value"])


def subject_of(column: str) -> str | None:
    """What a column is the quality of, going by its name: "" for the whole row, and None if it is no quality.

    >>> subject_of("FIC101.Quality"), subject_of("Status"), subject_of("inequality")
    ('FIC101', '', None)
    """
    found = re.fullmatch(
        r"(?i)(?:(.*?)(?:[\W_]+|(?-i:(?<=[a-z])(?=[A-Z]))))?(quality|status(_?code)?|valid(ity)?|qc)\W*",
        column,
    )
    return (found[1] or "") if found else None
