"""Keeps recent receipts for a caller who hands none back, and finds them again by their inputs.

Without its receipt, a late measurement would be compared with what the model says by the time that it comes.
That flatters the model, whose bounds would then be far too narrow.
"""

from zlib import crc32

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.state import State

MOST_KEPT = 2048
_FOUND = -1.0  # in place of a fingerprint


class Unclaimed:
    """The receipts of unmeasured steps, in a ring. Each row starts with a fingerprint of the inputs."""

    def __init__(self, window: int, receipt_length: int) -> None:
        self.wanted = True
        """False while the caller hands receipts back, as the engine does."""
        self._size, self._rows = min(window, MOST_KEPT), np.zeros((0, 1 + receipt_length))
        self._pushed = self._last_found = 0

    def keep(self, x: Floats, receipt: Floats) -> None:
        place = self._pushed % self._size
        if place == len(self._rows):
            self._rows = np.pad(self._rows, ((0, min(place + 1, self._size - place)), (0, 0)))
        self._rows[place, 0], self._rows[place, 1:] = crc32(x.data), receipt
        self._pushed += 1

    def claim(self, x: Floats) -> Floats | None:
        """Measurements mostly come in order, so of several alike it is the first after the last one found."""
        (places,) = (self._rows[: self._pushed, 0] == crc32(x.data)).nonzero()
        if not len(places):
            return None
        self._last_found = int(places[places.searchsorted(self._last_found) % len(places)])
        self._rows[self._last_found, 0] = _FOUND
        return self._rows[self._last_found, 1:]

    def export(self) -> State:
        cursor = {"pushed": self._pushed, "last_found": self._last_found, "wanted": self.wanted}
        return {"rows": self._rows.copy()} | cursor

    def restore(self, state: State) -> None:
        self._rows, self.wanted = state["rows"].copy(), state["wanted"]
        self._pushed, self._last_found = state["pushed"], state["last_found"]
