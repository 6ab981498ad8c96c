"""The samples kept, in bounded memory. The oldest sample of a crowded cell makes way for a new one."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.compiled import kernel

SAMPLE = np.dtype(
    [
        ("born", np.int64),  # how many samples were stored before it, or −1 in an empty slot
        ("cell", np.int64),  # of the applicability domain
        ("weight", np.float64),  # from 0 for an outlier to 1
        ("drift", np.float64),  # how far the plant had drifted by its time
        ("measured", np.float64),
        ("time", np.float64),
    ]
)
_FIRST_SLOTS = 16


class Store(NamedTuple):
    columns: (
        Floats  # a row for each input, then one for the measurement less its drift; a column for each slot
    )
    samples: Records  # by slot
    slots: Ints  # a ring, by `born`, of where the newest samples were put


def new_store(inputs: int, window: int) -> Store:
    return _empty(inputs + 1, min(window, _FIRST_SLOTS))


def enlarged(store: Store, window: int) -> Store:
    """A copy with twice the slots, or with `window` of them."""
    slots = len(store.samples)
    larger = _empty(len(store.columns), min(window, 2 * slots))
    larger.columns[:, :slots], larger.samples[:slots], larger.slots[:slots] = store
    return larger


def oldest_first(born: Ints) -> Ints:
    """The slots that hold samples. A stable sort is quick on the sorted runs that they form."""
    return np.argsort(born, kind="stable")[np.count_nonzero(born < 0) :]


def _empty(rows: int, slots: int) -> Store:
    samples = np.zeros(slots, SAMPLE)
    samples["born"] = -1
    return Store(np.zeros((rows, slots)), samples, np.zeros(slots, np.int64))


@kernel
def slot_of(store: Store, born: int) -> int:
    """Where a recent sample is, or −1 if it has been evicted."""
    slot = store.slots[born % len(store.slots)]
    return int(slot) if store.samples[slot].born == born else -1


@kernel
def set_drift(store: Store, slot: int, drift: float) -> None:
    store.samples[slot].drift = drift
    store.columns[len(store.columns) - 1, slot] = store.samples[slot].measured - drift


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
