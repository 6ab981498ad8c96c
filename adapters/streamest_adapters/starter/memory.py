"""Trying a `memory` on the data, to see whether the target answers its inputs late."""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.durations import SECOND
from streamest.core.estimator import Summary
from streamest.core.samples import LARGEST
from streamest_adapters.starter.found import Sample
from streamest_adapters.starter.plan import Plan

_FEWEST, _MOST = 50, 250  # measurements
_SETTLING = 30  # measurements, which no score counts
_ROWS_EACH, _MOST_ROWS_EACH = (
    8,
    40,
)  # for each measurement: closer ones are left out, and further rows thinned
# The memory tried is generous: so many rows or measurements, but only a share of the data's span.
_ROWS, _MEASUREMENTS, _SPAN_SHARE = 100, 4, 0.1
_WORTHWHILE = 0.9  # times the error with no memory, since a memory makes each step dearer
_LITTLE_LEFT = 0.05  # w
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))


class Trial(NamedTuple):
    memory: str | None
    """The setting, if it helps."""
    findings: list[str]


def try_memory(sample: Sample, plan: Plan) -> Trial:
    """Rows are learned in order, and each measurement is estimated before it is seen."""
    if plan.kind != "piecewise" or plan.periods or plan.target not in sample.readings:
        return Trial(None, [])
    x, y, times = _rows(sample, plan)
    if np.isfinite(y).sum() < _FEWEST or not (span := times[-1] - times[0]) > 0:
        return Trial(None, [])
    reach = max(_ROWS / len(y), _MEASUREMENTS / np.isfinite(y).sum())
    memory = _in_words(span * min(reach, _SPAN_SHARE), 1)
    without, plain = _score(x, y, times, plan, None)
    if without < _LITTLE_LEFT:
        return Trial(None, [])
    error, summary = _score(x, y, times, plan, memory)
    if not error < _WORTHWHILE * without:
        return Trial(
            None,
            [
                f"Found no delay: a memory of {memory} gives w = {error:.2g}, against {without:.2g}.",
                *_noted(plain),
            ],
        )
    findings = [f"The target answers late: a memory of {memory} cuts w from {without:.2g} to {error:.2g}."]
    for each in sorted(summary["inputs"], key=lambda each: -(each["importance"] or {"value": 0})["value"]):
        if each["dead_time"] and each["time_constant"]:
            dead, lag = (_in_words(each[name]["value"], 2) for name in ("dead_time", "time_constant"))
            timing = f"dead time {dead}, time constant {lag}"
            findings.append(f"{each['name']!r}: gain {each['gain']['value']:.2g}, {timing}")
    return Trial(memory, findings + _noted(summary))


def _rows(sample: Sample, plan: Plan) -> tuple[Floats, Floats, Floats]:
    """The inputs, each held until its next reading, the target and the seconds: few enough to be quick."""
    y = np.where(np.abs(sample.readings[plan.target]) <= LARGEST, sample.readings[plan.target], np.nan)
    rows = np.arange(len(y))
    times = rows * 1.0 if sample.times is None else (sample.times - sample.times[0]) / SECOND
    columns = [sample.readings[name] for name in plan.inputs]
    x = np.column_stack([own[np.maximum.accumulate(np.where(np.isfinite(own), rows, 0))] for own in columns])
    usable = (np.abs(x) <= LARGEST).all(axis=1) & (times >= np.maximum.accumulate(times))
    x, y, times = x[usable], y[usable], times[usable]
    measured = np.flatnonzero(np.isfinite(y))
    apart = len(y) / max(len(measured), 1)
    measured = (
        measured[:: max(1, min(round(_ROWS_EACH / apart), len(measured) // _FEWEST))][:_MOST]
        if len(y)
        else measured
    )
    chosen = np.union1d(
        np.arange(0, measured.max(initial=0), math.ceil(apart / _MOST_ROWS_EACH) or 1), measured
    )
    return x[chosen], np.where(np.isin(chosen, measured), y[chosen], np.nan), times[chosen].astype(np.float64)


def _score(x: Floats, y: Floats, times: Floats, plan: Plan, memory: str | None) -> tuple[float, Summary]:
    from streamest import PiecewiseRegressor  # which loads the compiler

    model = PiecewiseRegressor(memory=memory)
    model.input_names, scored = plan.inputs, np.flatnonzero(np.isfinite(y))[_SETTLING:]
    values, measured = model.run(x, y, times=times).value[scored], y[scored]
    middle, job = np.median(measured), model.refit()
    assert job
    errors = np.abs(np.where(np.isnan(values), middle, values) - measured).sum()
    return float(errors / max(np.abs(measured - measured.mean()).sum(), 1e-300)), job()


def _noted(summary: Summary) -> list[str]:
    return ["The inputs explain next to nothing of the target."] if summary["note"] else []


def _in_words(seconds: float, digits: int) -> str:
    """
    >>> _in_words(2700, 2), _in_words(7000, 1), _in_words(0, 2)
    ('45min', '100min', '0s')
    """
    unit, length = next(((unit, length) for unit, length in _UNITS if seconds >= 2 * length), ("s", 1))
    return f"{float(f'{seconds / length:.{digits}g}'):g}{unit}"
