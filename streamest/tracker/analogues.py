"""A second opinion for coarse loops that wander: y at recent nodes with this x and this change in x."""

import math

from streamest.core.compiled import kernel
from streamest.tracker.route import DISTANCE, PER_AXIS, RAW, Route, cell, place_at, slot

_NODES = 1000
_BLUR = 0.08  # neighbours closer than the root of this, in standard deviations, count alike


@kernel
def analogue(route: Route, x: float, change: float) -> float:
    """The mean of y over the nodes, weighted by 1 / (d² + blur)³, where d is the distance in (x, change)."""
    shape, rows, scale = route.shape[0], route.nodes.rows, route.scales[0]
    # The last half stroke is left out, or a rehearsal would be told the answer.
    recent = place_at(route, shape.newest, cell(route, shape.newest, DISTANCE) - 0.5 * shape.extent)
    last = shape.newest - 2 if math.isnan(recent) else int(recent)
    first = max(shape.oldest, last - _NODES)
    per_x, per_change = scale.per_span / 0.3, 0.7 * scale.per_span / shape.spacing
    index, total, weighted = slot(route, first), 0.0, 0.0
    for _ in range(first, last):
        before = rows[index, RAW]
        index = index + 1 if index + 1 < route.nodes.window else 0
        here = rows[index, RAW]
        blurred = ((here - x) * per_x) ** 2 + ((here - before - change) * per_change) ** 2 + _BLUR
        weight = 1 / (blurred * blurred * blurred)
        total, weighted = total + weight, weighted + weight * rows[index, RAW + PER_AXIS]
    return weighted / total if total > 0 else math.nan
