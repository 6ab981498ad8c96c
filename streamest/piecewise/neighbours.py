"""The detail that no polynomial follows: kernel averages over the nearest samples.

A neighbour's weight falls to 0 at the distance of the first sample left out, so the averages stay continuous
when one neighbour replaces another.
"""

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel
from streamest.piecewise.store import Store

NEIGHBOURS = 16
NEIGHBOUR = np.dtype([("slot", np.int64), ("distance", np.float64)])  # the distance is squared


@kernel
def find_nearest(store: Store, count: int, distances: Floats, standing: int, nearest: Records) -> int:
    """Rank the nearest samples of no worse than this `standing`. Gives how many were found."""
    found, bar = 0, np.inf
    for slot in range(count):
        if distances[slot] < bar and store.samples[slot].standing <= standing:
            place = min(found, len(nearest) - 1)
            while place and nearest[place - 1].distance > distances[slot]:
                nearest[place].slot, nearest[place].distance = (
                    nearest[place - 1].slot,
                    nearest[place - 1].distance,
                )
                place -= 1
            nearest[place].slot, nearest[place].distance = slot, distances[slot]
            found = min(found + 1, len(nearest))
            if found == len(nearest):
                bar = nearest[found - 1].distance
    return found


@kernel
def weights_at(distance: float, edge: float) -> tuple[float, float]:
    """A sharp and a broad weight, from the squared distances of a neighbour and of the first one left out."""
    share = distance / edge
    return (1 - share) ** 2 / (share + 0.02) ** 1.5, 1 - share
