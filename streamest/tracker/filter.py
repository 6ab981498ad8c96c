"""The default method's state, and the loop that takes each sample through it."""

import math
from typing import NamedTuple

from streamest.arrays import Floats
from streamest.compiled import entry
from streamest.tracker.answering import Corrector, answer, new_corrector, rehearse, take_measurement
from streamest.tracker.hypotheses import Belief, new_belief
from streamest.tracker.mapping import Mapper, add_sample, new_mapper
from streamest.tracker.route import Route, new_route


class Filter(NamedTuple):
    route: Route
    mapper: Mapper
    belief: Belief
    corrector: Corrector


def new_filter(window: int, inputs: int, coverage: float) -> Filter:
    return Filter(new_route(window, inputs), new_mapper(inputs), new_belief(inputs), new_corrector(coverage))


@entry
def advance(model: Filter, xs: Floats, ys: Floats, answers: Floats, late: bool) -> None:
    """Answer and then learn each sample. A `late` one is only learned, and `answers` holds its receipt."""
    route, mapper, belief, corrector = model
    inputs = len(belief.tolerances)
    for index in range(len(ys)):
        x, y, out = xs[index * inputs : (index + 1) * inputs], ys[index], answers[index]
        receipt, explained = out[:], route.shape[0].closure >= 0
        if not late:
            out[0], out[1], out[2], out[3] = answer(route, belief, corrector, x)
            receipt, explained = corrector.memory[0].receipt[:], take_measurement(belief, corrector, y)
        if not math.isnan(y):
            rehearse(belief, corrector, receipt, y, explained)
            add_sample(route, mapper, x, y)
