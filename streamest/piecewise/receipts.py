"""Finds the estimate that a measurement is to be compared with: the one published at its time.

A caller may hand back that estimate's receipt. For one who does not, recent receipts are kept, and found
again by their inputs.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.online.buffer import Buffer, kept, new_buffer, push, with_room
from streamest.piecewise.method import LEARN, LEARN_WITH_RECEIPT, NOW, PUBLISHED, STEP, VALUE

_MOST_KEPT = 2048
_CURSOR = np.dtype([("last_found", np.int64), ("handed_back", np.bool_)])


class Ledger(NamedTuple):
    unmeasured: Buffer  # each row is a fingerprint of the inputs, then a receipt
    cursor: Records  # one element


def new_ledger(window: int, receipt_length: int) -> Ledger:
    return Ledger(new_buffer(min(window, _MOST_KEPT), 1 + receipt_length), np.zeros(1, _CURSOR))


def with_room_for_one(ledger: Ledger) -> Ledger:
    return Ledger(with_room(ledger.unmeasured, 1), ledger.cursor)


@kernel
def is_full(ledger: Ledger) -> bool:
    """Whether the next receipt needs `with_room_for_one` first."""
    return kept(ledger.unmeasured) == len(ledger.unmeasured.rows) < ledger.unmeasured.window


@kernel
def match(ledger: Ledger, x: Floats, y: float, verb: int, receipts: Floats) -> int:
    """Keep the receipt of an unmeasured step. Gives the row of `receipts` to score a measurement by."""
    cursor, rows = ledger.cursor[0], ledger.unmeasured.rows
    if verb == LEARN_WITH_RECEIPT:
        cursor.handed_back = True
        return PUBLISHED
    if verb == STEP and math.isnan(y) and not math.isnan(receipts[NOW, VALUE]) and not cursor.handed_back:
        row = push(ledger.unmeasured)
        rows[row, 0] = _fingerprint(x)
        for k in range(receipts.shape[1]):
            rows[row, 1 + k] = receipts[NOW, k]
    if verb == LEARN:
        # Measurements mostly come in order, so the search starts after the last one found.
        cursor.handed_back = False
        fingerprint, count, row = _fingerprint(x), kept(ledger.unmeasured), cursor.last_found
        for _ in range(count):
            row = row + 1 if row + 1 < count else 0
            if rows[row, 0] == fingerprint:
                rows[row, 0], cursor.last_found = np.nan, row
                for k in range(receipts.shape[1]):
                    receipts[PUBLISHED, k] = rows[row, 1 + k]
                return PUBLISHED
    return NOW


@kernel
def _fingerprint(x: Floats) -> float:
    """A sum of mantissas and exponents, so that a huge input cannot drown the others."""
    total = 0.0
    for j in range(len(x)):
        mantissa, exponent = math.frexp(x[j])
        total += (mantissa + exponent) * math.sqrt(j + math.pi)
    return total
