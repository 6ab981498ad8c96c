"""Finding the passes of the route near a point.

Node n holds the bounding box of the lowbit(n + 1) segments that end at it, as in a Fenwick tree. A search
walks back through time and skips every box that misses, so it needs no grid and no scale.
"""

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.tracker.route.polyline import (
    HIGH,
    LOW,
    NOWHERE,
    PER_AXIS,
    PIECE,
    RAW,
    SMOOTH,
    Place,
    Route,
    cell,
    slot,
    wrapped,
)

_EFFORT = 96  # boxes and segments tried in one call


@kernel
def project(size: float, along: float, length: float) -> tuple[float, float]:
    """The share of a segment t that is nearest a point m, and the squared distance: from m·m, m·t and t·t."""
    share = min(max(along / (length + 1e-300), 0.0), 1.0)
    # Rounding can take the distance below 0, on a segment that is far longer.
    return share, max(size - 2 * share * along + share * share * length, 0.0)


@kernel
def box_size(number: int) -> int:
    return (number + 1) & -(number + 1)


@kernel
def fit_box(route: Route) -> None:
    """Bound the newest segment, and the boxes under it."""
    number, oldest = route.shape[0].newest, route.shape[0].oldest
    row = route.nodes.rows[slot(route, number)]
    previous = route.nodes.rows[slot(route, number - 1)] if row[PIECE] < number else row
    for column in range(0, PER_AXIS * len(route.scales), PER_AXIS):
        low, high = (
            min(previous[RAW + column], row[RAW + column]),
            max(previous[RAW + column], row[RAW + column]),
        )
        child = number - 1
        while child > max(number - box_size(number), oldest):
            low, high = (
                min(low, cell(route, child, LOW + column)),
                max(high, cell(route, child, HIGH + column)),
            )
            child -= box_size(child)
        row[LOW + column], row[HIGH + column] = low, high


@kernel
def earlier_pass(route: Route, newest: int) -> tuple[int, int]:
    """The first and last node of the latest run of segments, up to `newest`, within reach of the probe's x.

    The search is cut short after a fixed effort. It then gives an empty run, from which to carry on. It is
    over when the run's first node is the oldest.
    """
    oldest, number, last = route.shape[0].oldest, newest, NOWHERE
    for _ in range(_EFFORT):
        if number <= oldest:
            break
        row = route.nodes.rows[slot(route, number)]
        if last == NOWHERE and not _in_reach(route, row, LOW, row, HIGH):
            number = max(oldest, number - box_size(number))
        elif row[PIECE] < number and _in_reach(
            route, row, RAW, route.nodes.rows[slot(route, number - 1)], RAW
        ):
            last, number = max(last, number), number - 1
        elif last == NOWHERE:
            number -= 1
        else:
            break
    return number, max(number, last)


@kernel
def _in_reach(route: Route, one: Floats, low: int, other: Floats, high: int) -> bool:
    """Whether the box between two rows' columns is."""
    for axis in range(len(route.scales) - 1):
        first, second, scale = one[low + PER_AXIS * axis], other[high + PER_AXIS * axis], route.scales[axis]
        if min(first, second) > scale.probe + scale.reach or max(first, second) < scale.probe - scale.reach:
            return False
    return True


@kernel
def nearest_place(route: Route, first: int, last: int, course: Floats) -> tuple[Place, float, float]:
    """The place in a run that is nearest the probe, y included, preferring those that go with `course`.

    Also gives its squared distance in reaches, and its segment's spans along the course.
    """
    best, least, distance, advance = Place(NOWHERE, NOWHERE, 0.0), 1e300, 1e300, 0.0
    inputs = len(route.scales) - 1
    for number in range(first, last):
        one, other = route.nodes.rows[slot(route, number)], route.nodes.rows[slot(route, number + 1)]
        size, along, length, onward = 0.0, 0.0, 0.0, 0.0
        for axis in range(inputs + 1):
            scale, column = route.scales[axis], SMOOTH + PER_AXIS * axis
            miss, tangent = scale.probe - one[column], other[column] - one[column]
            miss = wrapped(miss, route.shape[0].y_period) if axis == inputs else miss
            onward += tangent * scale.per_span * course[axis]
            miss, tangent = miss / scale.reach, tangent / scale.reach
            size, along, length = size + miss * miss, along + miss * tangent, length + tangent * tangent
        share, square = project(size, along, length)
        if square + (onward < 0) < least * (1 - 1e-9):
            best, least, distance, advance = (
                Place(number, number + 1, share),
                square + (onward < 0),
                square,
                onward,
            )
    return best, distance, advance
