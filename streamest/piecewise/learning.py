"""One measurement: judge it, score the estimate that was made for it, follow the drift, and keep the sample."""

import math

from streamest.arrays import Floats
from streamest.compiled import kernel
from streamest.conformal import observe
from streamest.piecewise.answering import Finding, error_level, rank_neighbours
from streamest.piecewise.blend import reweigh
from streamest.piecewise.drift import DIRECT, QUICK, SETTLED, SLOW, follow
from streamest.piecewise.model import (
    BASE,
    FIRST_CORRECTION,
    GAIN,
    LEVEL_RATES,
    QUANTILE,
    SCALE,
    SCORES,
    VALUE,
    Model,
)
from streamest.piecewise.store import STRAY, SUSPECT, USABLE, evict
from streamest.piecewise.sums import dot
from streamest.piecewise.territory import KNOWN, is_stray, settle
from streamest.piecewise.tree import ROOT, route

_WILD = 10.0  # an error this many times the one expected is suspect,
_WILD_SPREAD = 0.25  # if it is also this share of the target's standard deviation
_RECENT, _LONG = 16, 300  # the memories of the two error levels, in measurements
_STALE_SHARE = 1 / 12  # a node is solved again when its samples have grown by this share
_FEWEST_WAITING = 8


@kernel
def learn(model: Model, x: Floats, y: float, now: Floats, finding: Finding, published: Floats) -> None:
    """`now` and `finding` are what `answer` has just said of `x`; `published` is the receipt from its own time."""
    progress = model.progress[0]
    standing = USABLE
    if model.tree.nodes[ROOT].samples:
        standing = _judge(model, x, y - finding.settled, y - now[VALUE], now[SCALE], finding.ground)
        if not math.isnan(published[VALUE]):
            _score(model, y, published, standing == USABLE)
        if standing == USABLE:
            finding = _follow_drift(model, y, y - now[BASE], finding)
            _await(model, x, finding.leverage)
    if standing != SUSPECT:
        progress.last_target = y
    _keep(model, x, y, y - finding.settled, standing)


@kernel
def _judge(model: Model, x: Floats, target: float, error: float, scale: float, ground: int) -> int:
    """A wild measurement is believed once the one before it, or the nearest one in space, says the same."""
    progress, store = model.progress[0], model.store
    earlier, progress.surprise = progress.surprise, 0.0
    if is_stray(model.territory, x):
        return STRAY
    limit = max(_WILD * scale, progress.spread * (_WILD_SPREAD if ground == KNOWN else 3.0))
    if abs(error) <= limit or progress.scored < 3:
        return USABLE
    progress.surprise = error
    if abs(error - earlier) < abs(error) / 2:
        return USABLE
    if rank_neighbours(model, x, SUSPECT):
        slot = model.scratch.nearest[0].slot
        if abs(store.columns[len(x), slot] - target) < abs(error) / 2:
            store.samples[slot].standing = USABLE
            return USABLE
    return SUSPECT


@kernel
def _score(model: Model, y: float, published: Floats, trusted: bool) -> None:
    progress, error, level = model.progress[0], y - published[VALUE], error_level(model)
    observe(model.calibration, min(abs(error) / published[SCALE], 1e6), published[QUANTILE])
    size = abs(error) if trusted else min(abs(error), _WILD * level)
    progress.scored += 1
    progress.typical_error += (size - progress.typical_error) / min(progress.scored, _RECENT)
    progress.usual_error += (size - progress.usual_error) / min(progress.scored, _LONG)
    if trusted:
        reweigh(progress.blend, published[FIRST_CORRECTION:], y - published[BASE], error, error_level(model))


@kernel
def _follow_drift(model: Model, y: float, residual: float, finding: Finding) -> Finding:
    progress, planes = model.progress[0], model.planes
    z, gain = model.scratch.vectors[SCORES], model.scratch.vectors[GAIN]
    size, inertia = len(z), progress.inertia
    # Where inputs move slowly, the tree's own errors persist too, and pass for drift. The slow filter waits
    # until the inputs have moved about.
    left_over = residual - dot(planes[SLOW], z, size)
    follow(
        planes[SLOW],
        model.covariances[SLOW],
        z,
        left_over,
        inertia,
        (2e-3 / inertia, 6e-3 / size / inertia),
        gain,
    )
    follow(
        planes[QUICK],
        model.covariances[QUICK],
        z,
        residual - dot(planes[QUICK], z, size),
        1.0,
        (0.1, 0.05 / size),
        gain,
    )
    follow(
        planes[DIRECT],
        model.covariances[DIRECT],
        z,
        y - dot(planes[DIRECT], z, size),
        1.0,
        (1e-3, 1e-3 / size),
        gain,
    )
    for level in range(len(LEVEL_RATES)):
        progress.levels[level] += LEVEL_RATES[level] * (residual - progress.levels[level])

    rate = 1 / (20 * inertia)
    progress.error_with_drift += rate * (residual**2 - progress.error_with_drift)
    progress.error_without_drift += rate * (left_over**2 - progress.error_without_drift)
    if progress.error_without_drift > 0.75 * progress.error_with_drift or progress.learned < 100 * inertia:
        return finding
    moved = dot(planes[SLOW], z, size)
    for j in range(size):
        planes[SETTLED, j] += planes[SLOW, j]
        planes[QUICK, j] -= planes[SLOW, j]
        planes[SLOW, j] = 0.0
    for level in range(len(LEVEL_RATES)):
        progress.levels[level] -= moved
    progress.error_with_drift = progress.error_without_drift
    return Finding(
        finding.ground, finding.culprit, finding.sub_area, finding.leverage, finding.settled + moved
    )


@kernel
def _await(model: Model, x: Floats, leverage: float) -> None:
    """Count the sample as waiting in its nodes, and call for the chores if one of them is due."""
    nodes, visits = model.tree.nodes, model.scratch.visits
    for visit in range(route(nodes, x, visits)):
        node = nodes[visits[visit].node]
        due = max(_STALE_SHARE * node.samples, _FEWEST_WAITING)
        node.waiting += visits[visit].share * (1 / due + (leverage > 0.2))
        if node.waiting >= 1:
            model.progress[0].next_chore = 0


@kernel
def _keep(model: Model, x: Floats, y: float, target: float, standing: int) -> None:
    progress, store, territory = model.progress[0], model.store, model.territory
    full = progress.learned >= progress.window
    slot = progress.hand = evict(store, territory.crowds, progress.hand) if full else progress.learned
    for j in range(len(x)):
        store.columns[j, slot] = x[j]
    store.columns[len(x), slot] = target
    sample = store.samples[slot]
    sample.born, sample.standing = progress.learned, standing
    sample.cell = settle(territory, x, y, standing == USABLE, model.scratch.distances[0])
    progress.learned += 1
    progress.strays += standing == STRAY
    if standing == STRAY:
        progress.next_chore = 0
