"""What a controller needs beside the value: the slope, and y further on with its bounds.

On a taught branch these are read along the route. Elsewhere, with several inputs, they are read from the
surface, straight ahead. That gives the change from here, so a measured y corrects this pass's offset.
"""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.tracker.answer import Answer
from streamest.tracker.experts import ROUTE, SURFACE, expected_error
from streamest.tracker.hypotheses.matching import look_ahead, slope
from streamest.tracker.motion import LOOK
from streamest.tracker.quality import WIDEST_GOOD, multiple
from streamest.tracker.route.polyline import wrapped
from streamest.tracker.state import Filter
from streamest.tracker.surface import Ground, krige

_SAME_ARM = 6.0  # usual errors: laps that are further apart than this have parted


@kernel
def guide_by_route(model: Filter, value: float, ahead: Floats) -> float:
    """Fill in each look-ahead's value and bounds, and give the slope. Where laps part, there is no value."""
    shape, record = model.route.shape[0], model.rehearsals.records[ROUTE]
    arm = _SAME_ARM * expected_error(record, shape, 0.0, 0.0)
    for index in range(len(model.ahead)):
        there = look_ahead(model.belief, model.route, model.ahead[index], arm)
        error = expected_error(record, shape, there.deviation, 0.0)
        reach = multiple(model.rehearsals.calibration) * math.hypot(error, model.rehearsals.state[0].drift)
        y = value + wrapped(there.value - value, shape.y_period) if shape.y_period else there.value
        known = (
            there.high - there.low < 2 * _SAME_ARM * max(arm / _SAME_ARM, record.typical)
            and reach < WIDEST_GOOD * shape.y_scale
        )
        ahead[3 * index] = y if known else math.nan
        ahead[3 * index + 1], ahead[3 * index + 2] = y + there.low - reach, y + there.high + reach
    return slope(model.belief, model.route)


@kernel
def guide_by_surface(model: Filter, x: Floats, answer: Answer, ahead: Floats) -> float:
    """The same, from the ground in the direction of travel."""
    shape, record = model.route.shape[0], model.rehearsals.records[SURFACE]
    here, step = _ground_ahead(model, x, 0.0), max(LOOK / 2, shape.spacing) * shape.extent
    for index in range(len(model.ahead)):
        there = _ground_ahead(model, x, model.ahead[index])
        y = answer.value + wrapped(there.y - here.y, shape.y_period)
        reach = multiple(model.rehearsals.calibration) * expected_error(record, shape, there.deviation, 0.0)
        reach = max(reach, (answer.upper - answer.lower) / 2)
        ahead[3 * index] = y if reach < WIDEST_GOOD * shape.y_scale else math.nan
        ahead[3 * index + 1], ahead[3 * index + 2] = y - reach, y + reach
    return wrapped(_ground_ahead(model, x, step).y - here.y, shape.y_period) / step  # type: ignore[no-any-return]


@kernel
def _ground_ahead(model: Filter, x: Floats, distance: float) -> Ground:
    """NaN until x has shown which way it is going."""
    route, axes, point, length = model.route, model.belief.motion.axes, model.belief.scratch[0, : len(x)], 0.0
    for axis in range(len(x)):
        length += (axes[axis].course / route.scales[axis].per_span) ** 2
    if length == 0:
        return Ground(math.nan, math.nan, math.inf)
    for axis in range(len(x)):
        point[axis] = x[axis] + distance * axes[axis].course / route.scales[axis].per_span / math.sqrt(length)
    return krige(route, model.scratch, point, route.shape[0].newest)
