"""The samples kept, in bounded memory. The oldest sample of a crowded cell makes way for a new one."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.compiled import kernel

# A suspect is a measurement that nothing has borne out yet. A stray lies far beyond all other samples.
USABLE, SUSPECT, STRAY = range(3)

_SAMPLE = np.dtype([("born", np.int64), ("cell", np.int32), ("standing", np.int32), ("time", np.float64)])
_FIRST_SLOTS = 16


class Store(NamedTuple):
    columns: Floats  # a row for each input, then one for the target; a column for each slot
    samples: Records  # by slot; `born` counts the samples stored before it, and is -1 in an empty slot
    slots: Ints  # a ring, by `born`, of where the newest samples were put


def new_store(inputs: int, window: int) -> Store:
    return _empty(inputs + 1, min(window, _FIRST_SLOTS))


def enlarged(store: Store, window: int) -> Store:
    """A copy with twice the slots, or with `window` of them."""
    slots = len(store.samples)
    larger = _empty(len(store.columns), min(window, 2 * slots))
    larger.columns[:, :slots], larger.samples[:slots], larger.slots[:slots] = store
    return larger


def _empty(rows: int, slots: int) -> Store:
    samples = np.zeros(slots, _SAMPLE)
    samples["born"] = -1
    return Store(np.zeros((rows, slots)), samples, np.zeros(slots, np.int64))


@kernel
def evict(store: Store, crowds: Ints, hand: int) -> int:
    """Free the first slot after `hand` whose cell is at least half as full as the fullest.

    The hand goes round like a clock's, so it meets the samples of a crowded cell oldest first.
    """
    fullest = 0
    for cell in range(len(crowds)):
        fullest = max(fullest, crowds[cell])
    while True:
        hand = hand + 1 if hand + 1 < len(store.samples) else 0
        cell = store.samples[hand].cell
        if 2 * crowds[cell] >= fullest:
            crowds[cell] -= 1
            return hand
