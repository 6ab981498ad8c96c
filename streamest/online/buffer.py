"""The rolling buffer: the newest `window` rows, in memory that grows only as rows arrive."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import kernel

_FIRST_ROWS = 16


class Buffer(NamedTuple):
    """Sample number n, counted from 0, is `rows[n % window]` for as long as it is kept."""

    rows: Floats
    pushed: Ints  # one element: the number of rows ever pushed
    window: int


def new_buffer(window: int, columns: int) -> Buffer:
    return Buffer(np.zeros((min(window, _FIRST_ROWS), columns)), np.zeros(1, np.int64), window)


def buffer_of(rows: Floats, pushed: int, window: int) -> Buffer:
    """The inverse of `in_order`: `rows` are the newest of so many `pushed`, oldest first."""
    slots = np.zeros((min(max(pushed, _FIRST_ROWS), window), rows.shape[1]))
    slots[np.arange(pushed - len(rows), pushed) % window] = rows
    return Buffer(slots, np.array([pushed], np.int64), window)


def with_room(buffer: Buffer, more: int) -> Buffer:
    """A buffer that can take `more` pushes: this one, or a larger copy. Kernels cannot allocate."""
    needed = min(buffer.window, int(buffer.pushed[0]) + more)
    if needed <= len(buffer.rows):
        return buffer
    capacity = min(buffer.window, 1 << (needed - 1).bit_length())
    return buffer._replace(rows=np.pad(buffer.rows, ((0, capacity - len(buffer.rows)), (0, 0))))


def in_order(buffer: Buffer) -> Floats:
    """A copy of the kept rows, oldest first.

    >>> buffer = Buffer(np.array([[3.0], [1.0], [2.0]]), pushed=np.array([4]), window=3)
    >>> in_order(buffer).ravel().tolist()
    [1.0, 2.0, 3.0]
    """
    pushed = int(buffer.pushed[0])
    return buffer.rows[np.arange(max(0, pushed - buffer.window), pushed) % buffer.window]


@kernel
def kept(buffer: Buffer) -> int:
    """How many rows hold samples. They are the first so many."""
    return min(int(buffer.pushed[0]), buffer.window)


@kernel
def push(buffer: Buffer) -> int:
    """Make way for a sample, evicting the oldest if the window is full. Gives the row to fill."""
    row = int(buffer.pushed[0]) % buffer.window
    buffer.pushed[0] += 1
    return row
