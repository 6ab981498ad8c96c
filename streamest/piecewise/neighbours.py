"""The detail that no polynomial follows: kernel averages over the nearest samples.

A neighbour's weight falls to 0 at the distance of the first sample left out, so the averages stay continuous
when one neighbour replaces another.
"""

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel

NEIGHBOURS = 16
LANES = 128
_CORE = 0.02  # the share of the edge's distance within which the sharp weight levels off
NEIGHBOUR = np.dtype([("slot", np.int64), ("distance", np.float64)])  # the distance is squared


@kernel
def find_nearest(distances: Floats, count: int, minima: Floats, nearest: Records) -> int:
    """Rank the smallest of the first `count` distances. Gives how many were found.

    The slots are dealt into lanes, whose minima SIMD finds at once. Only the best lanes can hold a neighbour.
    """
    lanes = min(count, LANES)
    for lane in range(lanes):
        minima[lane] = distances[lane]
    for first in range(LANES, count, LANES):
        dealt = distances[first:count]
        for lane in range(min(LANES, len(dealt))):
            minima[lane] = dealt[lane] if dealt[lane] < minima[lane] else minima[lane]
    found, bar = np.int64(0), np.inf
    for lane in range(lanes):
        if minima[lane] < bar:
            found, bar = _admit(nearest, found, lane, minima[lane])
    found, worst_lane, bar = np.int64(0), bar, np.inf
    for lane in range(lanes):
        if minima[lane] <= worst_lane:
            for slot in range(lane, count, LANES):
                if distances[slot] <= worst_lane and distances[slot] < bar:
                    found, bar = _admit(nearest, found, slot, distances[slot])
    return int(found)


@kernel
def _admit(nearest: Records, found: np.int64, slot: int, distance: float) -> tuple[np.int64, float]:
    """Insert in order. Gives the new count, and the distance that the next candidate must beat."""
    place = min(int(found), len(nearest) - 1)
    while place and nearest[place - 1].distance > distance:
        nearest[place].slot, nearest[place].distance = nearest[place - 1].slot, nearest[place - 1].distance
        place -= 1
    nearest[place].slot, nearest[place].distance = slot, distance
    if found + 1 < len(nearest):
        return found + 1, np.inf
    return np.int64(len(nearest)), nearest[len(nearest) - 1].distance


@kernel
def weights_at(distance: float, edge: float) -> tuple[float, float]:
    """A sharp and a broad weight, from the squared distances of a neighbour and of the first one left out."""
    share = distance / edge
    return (1 - share) ** 2 / (share + _CORE) ** 1.5, 1 - share
