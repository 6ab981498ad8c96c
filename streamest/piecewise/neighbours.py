"""The detail that no polynomial follows: a kernel average over the nearest samples.

A neighbour's weight falls to 0 at the distance of the first sample left out, so the average stays continuous
when one neighbour replaces another.
"""

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel, vector_kernel

NEIGHBOURS = 16
LANES = 128
_CORE = 0.02  # the share of the edge's distance within which the weight levels off
_SOFTENING = 1e-6  # keeps the weights continuous at a point that was sampled many times over
NEIGHBOUR = np.dtype([("slot", np.int64), ("distance", np.float64)])  # the distance is squared


@vector_kernel
def squared_distances(points: Floats, first: np.int64, metric: Floats, x: Floats, distances: Floats) -> None:
    """From `x` to the columns of `points` from `first` on, as many as `distances` holds."""
    for i in range(len(distances)):
        distances[i] = 0.0
    # Three inputs a pass, to save loads and stores. Past the last input, the metric is 0.
    for j in range(0, len(x), 3):
        k, m = min(j + 1, len(x) - 1), min(j + 2, len(x) - 1)
        a, b, c = points[j][first:], points[k][first:], points[m][first:]
        at_a, at_b, at_c = x[j], x[k], x[m]
        per_a, per_b, per_c = metric[j], metric[k] * (k > j), metric[m] * (m > k)
        for i in range(len(distances)):
            distances[i] += (
                ((a[i] - at_a) * per_a) ** 2 + ((b[i] - at_b) * per_b) ** 2 + ((c[i] - at_c) * per_c) ** 2
            )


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
def weight_at(distance: float, edge: float) -> float:
    """From the squared distances of a neighbour and of the first one left out."""
    share = (distance + _SOFTENING) / (edge + _SOFTENING)
    return float((1 - share) ** 2 / (share + _CORE) ** 1.5)
