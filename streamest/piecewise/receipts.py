"""Recent receipts, found again by their inputs, for callers who `learn` late without handing one back."""

import math

import numpy as np

from streamest.arrays import Floats
from streamest.buffer import Buffer, kept, new_buffer, push
from streamest.compiled import kernel

_MOST_KEPT = 2048


def new_receipts(window: int, length: int) -> Buffer:
    """Each row is a fingerprint of the inputs, then the receipt."""
    return new_buffer(min(window, _MOST_KEPT), 1 + length)


@kernel
def is_full(receipts: Buffer) -> bool:
    """Whether the next receipt needs a larger buffer."""
    return kept(receipts) == len(receipts.rows) < receipts.window


@kernel
def remember(receipts: Buffer, x: Floats, receipt: Floats) -> None:
    row = receipts.rows[push(receipts)]
    row[0] = _fingerprint(x)
    for k in range(len(receipt)):
        row[1 + k] = receipt[k]


@kernel
def recall(receipts: Buffer, x: Floats, receipt: Floats, last: int) -> int:
    """Take out a receipt for `x`, and give its row, or -1.

    Measurements mostly come in order, so the search starts after the `last` row taken.
    """
    fingerprint, count, row = _fingerprint(x), kept(receipts), last
    for _ in range(count):
        row = row + 1 if row + 1 < count else 0
        if receipts.rows[row, 0] == fingerprint:
            receipts.rows[row, 0] = np.nan
            for k in range(len(receipt)):
                receipt[k] = receipts.rows[row, 1 + k]
            return row
    return -1


@kernel
def _fingerprint(x: Floats) -> float:
    """A sum of mantissas and exponents, so that a huge input cannot drown the others."""
    total = 0.0
    for j in range(len(x)):
        mantissa, exponent = math.frexp(x[j])
        total += (mantissa + exponent) * math.sqrt(j + math.pi)
    return total
