"""Which signal to estimate, from which others, and by which method."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest_adapters.starter.found import Sample
from streamest_adapters.starter.shape import has_branches, retraces
from streamest_adapters.tables.names import first_of, fold, require

TARGET_NAMES = ("y", "target", "output", "label")
NOT_INPUTS = ("truth", "i", "n", "index", "id", "row", "seq", "cycle", "lap")
MOST_INPUTS = 40
# Loops are looked for among so many of the first columns.
LOOP_COLUMNS = 8


class Plan(NamedTuple):
    kind: str
    inputs: list[str]
    target: str
    reason: str | None
    """Why this kind, unless the user chose it."""


def make_plan(sample: Sample, target: str | None, inputs: Sequence[str], kind: str | None) -> Plan:
    """Complete what the user chose."""
    signals = list(sample.paths)
    if not signals:
        raise UserError("the data hold no numbers")
    inputs = [require(name, signals, "signal") for name in inputs]
    if len(signals) == 1 and not sample.readings:
        # The measurement must come on another topic.
        return Plan(kind or "piecewise", signals, target or "measured", None)
    usable = [name for name in signals if name not in inputs and _is_usable(name, sample)]
    target = require(target, signals, "signal") if target else first_of(TARGET_NAMES, usable)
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
        raise UserError("an estimator needs an input and a target that vary. Give --input and --target.")
    return Plan(kind or "piecewise", inputs, target, None)


def _is_usable(name: str, sample: Sample) -> bool:
    if fold(name) in NOT_INPUTS:
        return False
    if not sample.readings:
        return True
    values = sample.readings[name]
    return len(np.unique(values[np.isfinite(values)])) > 1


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
