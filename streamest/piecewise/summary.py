"""The default method's summary: its sub-areas, and what each input does."""

from typing import Any, NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.estimator import Summary
from streamest.piecewise.method import INPUTS_IGNORED, LEAST_SHARE
from streamest.piecewise.model import Model
from streamest.piecewise.store import oldest_first
from streamest.piecewise.tree.nodes import list_sub_areas
from streamest.piecewise.tree.splitting import redundancy_of

REACH = 1.96  # standard errors, from a figure to each end of its 95% interval
_FEWEST = 3  # samples, for a gain
_RIDGE = 0.01  # in samples, so that collinear inputs get a wide interval and not an infinite one


class Snapshot(NamedTuple):
    """A copy of what the summary needs."""

    nodes: Records
    columns: Floats
    samples: Records
    axes: Records
    relevance: Floats
    inputs_share: float


def take_snapshot(model: Model, relevance: Floats) -> Snapshot:
    progress, store = model.progress[0], model.store
    kept = min(int(progress["learned"]), len(store.samples))
    nodes, axes, share = (
        model.tree.nodes.copy(),
        model.domain.axes[:-1].copy(),
        float(progress["inputs_share"]),
    )
    return Snapshot(
        nodes, store.columns[:, :kept].copy(), store.samples[:kept].copy(), axes, relevance.copy(), share
    )


def summarise(snapshot: Snapshot, names: list[str], responses: list[Summary] | None = None) -> Summary:
    areas = list_sub_areas(snapshot.nodes, snapshot.columns[:-1], snapshot.axes["low"], snapshot.axes["high"])
    inputs = [
        {"name": name} | each
        for name, each in zip(names, responses or _static_responses(snapshot), strict=True)
    ]
    return areas | {"inputs": inputs, "note": INPUTS_IGNORED if snapshot.inputs_share < LEAST_SHARE else None}


def figure(value: float, lower: float, upper: float) -> dict[str, float] | None:
    """A number with its 95% interval."""
    numbers = {"value": float(value), "lower": float(min(lower, value)), "upper": float(max(upper, value))}
    return numbers if np.isfinite([value, lower, upper]).all() else None


def response(
    gain: Any = None, importance: Any = None, dead_time: Any = None, time_constant: Any = None
) -> Summary:
    return {"gain": gain, "importance": importance, "dead_time": dead_time, "time_constant": time_constant}


def _static_responses(snapshot: Snapshot) -> list[Summary]:
    """The gains are the slopes of the plane that fits best. Errors that persist widen their intervals."""
    slots = oldest_first(np.where(snapshot.samples["weight"] > 0, snapshot.samples["born"], -1))
    if len(slots) < _FEWEST:
        return [response() for _ in snapshot.relevance]
    centred = snapshot.columns[:, slots] - snapshot.columns[:, slots[:1]]
    centred -= centred.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.square(centred).mean(axis=1))
    scores = centred / np.where(spreads > 0, spreads, 1.0)[:, None]
    z, y, inputs = scores[:-1], scores[-1], len(snapshot.relevance)
    gram = z @ z.T
    covariance = np.linalg.inv(gram + _RIDGE * np.eye(inputs))
    slopes = covariance @ (z @ y)
    residuals, freedom = y - slopes @ z, len(y) - 1 - np.vdot(covariance, gram)
    variance = residuals @ residuals * redundancy_of(residuals) / freedom if freedom >= 1 else 1.0
    reaches = REACH * np.sqrt(variance * np.abs(covariance.diagonal()))
    listed = []
    for slope, reach, spread, moved in zip(slopes, reaches, spreads, snapshot.relevance, strict=False):
        if not (spread > 0 and spreads[-1] > 0):
            listed.append(response())
            continue
        gains, share = np.array([slope, slope - reach, slope + reach]), moved / spreads[-1]
        with np.errstate(over="ignore", invalid="ignore"):
            gain = figure(*gains * (spreads[-1] / spread))
        listed.append(response(gain, figure(share, max(share - reach, 0.0), share + reach)))
    return listed
