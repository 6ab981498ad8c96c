"""Which signal to estimate, from which others, and by which method."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.core.registry import settings_class
from streamest_adapters.starter import geometry
from streamest_adapters.starter.changes import sent_on_change
from streamest_adapters.starter.found import Sample
from streamest_adapters.starter.shape import has_branches, retraces, varies
from streamest_adapters.tables.bookkeeping import is_bookkeeping
from streamest_adapters.tables.names import first_of, fold, listed, require

TARGET_NAMES = ("y", "target", "output", "label")
MOST_INPUTS = 40
# Loops are looked for among so many of the first columns.
LOOP_COLUMNS = 8


class Plan(NamedTuple):
    kind: str
    inputs: list[str]
    target: str
    reason: str | None
    """Why this kind, unless the user chose it."""
    geographic: bool = False
    on_change: Sequence[str] = ()
    periods: Mapping[str, float] = {}
    memory: str | None = None
    findings: Sequence[str] = ()
    """What trying a memory on the data showed."""


def make_plan(sample: Sample, target: str | None, inputs: Sequence[str], kind: str | None) -> Plan:
    """Complete what the user chose."""
    plan = _choose(sample, target, inputs, kind)
    if not sample.readings:
        return plan
    takes_angles = "target_period" in settings_class(plan.kind).model_fields
    used = [*plan.inputs[2 * plan.geographic :], plan.target] if takes_angles else []
    periods = {name: turn for name in used if (turn := geometry.period_of(name, sample.readings[name]))}
    # A robot's topics fall silent because their senders do.
    if sample.times is None or sample.origins:
        return plan._replace(periods=periods)
    on_change = sent_on_change({name: sample.readings[name] for name in plan.inputs}, sample.times)
    return plan._replace(periods=periods, on_change=on_change)


def _choose(sample: Sample, target: str | None, inputs: Sequence[str], kind: str | None) -> Plan:
    signals = list(sample.paths)
    if not signals:
        raise UserError("the data hold no numbers")
    inputs = [require(name, signals, "signal") for name in inputs]
    if len(signals) == 1 and not sample.readings:
        # The measurement must come on another topic.
        return Plan(kind or "piecewise", signals, target or "measured", None)
    usable = [name for name in signals if name not in inputs and _is_usable(name, sample)]
    target = require(target, signals, "signal") if target else first_of(TARGET_NAMES, usable)
    if kind in (None, "tracker") and (route := _find_route(sample, usable, target, inputs, kind)):
        return route
    if (
        len(inputs) <= 1
        and kind in (None, "tracker")
        and (loop := _find_loop(sample, usable, target, inputs))
    ):
        reason = "The target has several values at one input, along an ordered path."
        return Plan("tracker", [loop[0]], loop[1], reason)
    target = target or (usable[-1] if usable else None)
    if not inputs:
        inputs = [name for name in usable if name != target][: 1 if kind == "tracker" else MOST_INPUTS]
        # Each sample of the first input makes a step, so the most frequent one leads.
        inputs.sort(key=lambda name: np.isnan(sample.readings.get(name, 0)).mean().round(1))
    if not inputs or not target:
        raise UserError(
            f"an estimator needs an input and a target that vary, and the signals are {listed(signals[:8])}. "
            "Give --input and --target. If these are not the signals, see --header-line and --long-form."
        )
    return Plan(kind or "piecewise", inputs, target, None)


def _is_usable(name: str, sample: Sample) -> bool:
    if fold(name) == "truth" or name in sample.bookkeeping:
        return False
    return varies(sample.readings[name]) if sample.readings else not is_bookkeeping(name)


def _find_route(
    sample: Sample, usable: list[str], target: str | None, inputs: list[str], kind: str | None
) -> Plan | None:
    """A place explains a height. It is taken to explain anything else only if there is nothing else."""
    place = geometry.coordinates(sample.readings, inputs or [name for name in usable if name != target])
    others = [name for name in usable if name not in place]
    target = target or geometry.height(others) or (others[-1] if others else None)
    if not place or not target:
        return None
    if not kind and not (len(inputs) == 2 if inputs else geometry.height([target]) or others == [target]):
        return None
    reason = "The inputs are a place on the globe."
    return Plan("tracker", [*place, *(name for name in inputs if name not in place)], target, reason, True)


def _find_loop(
    sample: Sample, usable: list[str], target: str | None, inputs: list[str]
) -> tuple[str, str] | None:
    if not sample.readings:
        return None
    names = list(dict.fromkeys([*inputs, *usable[:LOOP_COLUMNS], *filter(None, [target])]))
    for x, y in permutations(names, 2):
        if y == (target or y) and [x] == (inputs or [x]):
            path = _complete(sample.readings[x], sample.readings[y])
            # With other inputs at hand, they are the likelier cause of branches that do not repeat.
            if has_branches(*path) and (len(names) == 2 or inputs or retraces(*path)):
                return x, y
    return None


def _complete(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    both = np.isfinite(x) & np.isfinite(y)
    return x[both], y[both]
