"""One measurement: judge it, score the estimate made for it, follow the drift, and keep the sample."""

import math

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel
from streamest.online.conformal import observe
from streamest.online.cusum import cusum
from streamest.online.far_off import is_far, is_fault_code
from streamest.online.least_squares import dot
from streamest.piecewise.answering import Finding, calm_share, error_level
from streamest.piecewise.blend import ROOT_ONLY, reweigh
from streamest.piecewise.drift import SETTLED, follow, make_settled
from streamest.piecewise.method import QUANTILE, SCALE, VALUE
from streamest.piecewise.model import (
    BASE,
    FIRST_CORRECTION,
    GAIN,
    LEVEL_RATES,
    MOVE,
    SCORES,
    TO_CELLS,
    Model,
)
from streamest.piecewise.store import STRAY, SUSPECT, USABLE, evict
from streamest.piecewise.territory import settle, widen
from streamest.piecewise.tree import ROOT, STALE_SHARE, route
from streamest.piecewise.wild import STEP_MEMORY, WILD, is_step, judge

_RECENT, _LONG = 16, 300  # the memories of the two error levels, in measurements
_LONE_SURPRISE = 2.0  # the most error levels that it counts as
_ALLOWED_MISS = 3.0  # in calm errors, which adds no strain
_CALM_RISE = 1.7  # the most calm errors that the error level counts as, towards the calm error
_CALM_MEMORY = 100  # measurements
_NEGLIGIBLE = 0.003  # of the target's standard deviation, added to the calm error
_MOST_STRAIN_AT_ONCE, _MOST_STRAIN = 4.5, 20.0  # the doubt from a lone miss passes with the next measurement
_IDLE_EVIDENCE = 0.1  # the share of an error that the slow filter must explain to add evidence of drift
_BEYOND_DOUBT = 10.0  # the evidence at which drift is settled
_FEWEST_TO_SETTLE = 50
_MOST_SCORE = 1e6  # so that the bounds stay finite
_FAR = 100.0  # times the range of the target
_FEWEST_WAITING = 8
_TELLING = 0.2  # the leverage at which one sample is worth a solve


@kernel
def learn(
    model: Model, x: Floats, y: float, time: float, now: Floats, finding: Finding, published: Floats
) -> None:
    """`now` and `finding` are what `answer` has just said of `x`; `published` is from the sample's time."""
    progress = model.progress[0]
    if is_fault_code(progress.screen, y, _FAR):
        return
    standing, target = USABLE, y - finding.settled
    if model.tree.nodes[ROOT].samples:
        standing = judge(model, x, target, y - now[VALUE], now[SCALE], finding.known_ground)
        if not (math.isnan(published[VALUE]) or _outdated(progress.screen, published[VALUE])):
            if finding.known_ground:
                _watch(model, abs(y - published[VALUE]), published[SCALE])
            _score(model, y, published, standing == USABLE)
        # A lone surprise that its neighbours bear out says something about its place, but not about drift.
        if standing == USABLE and progress.surprises != 1:
            step = _take_step(model, y - now[VALUE]) if is_step(model, x, y - now[VALUE], finding) else 0.0
            target -= step + _follow_drift(model, y, y - now[BASE] - step)
        if standing == USABLE:
            _await(model, x, finding.leverage)
    progress.usual_gap += (progress.unmeasured - progress.usual_gap) / min(progress.learned + 1, _RECENT)
    progress.unmeasured = 0
    if standing != SUSPECT:
        progress.trend = progress.trend / 2 + y - progress.last_target if progress.learned else 0.0
        progress.last_target = y
    _keep(model, x, y, target, standing)
    model.store.samples[progress.hand].time = time
    progress.screen.begin_again &= progress.screen.ordinary > 1  # a rebuild sheds one wild value by itself
    if progress.screen.begin_again:
        progress.next_chore = 0


@kernel
def _outdated(screen: Record, estimate: float) -> bool:
    """An estimate that is far from every measurement dates from before the model began again."""
    return bool(screen.high > screen.low and not screen.length and is_far(screen, estimate, _FAR))


@kernel
def _watch(model: Model, error: float, scale: float) -> None:
    """Page's cumulative sum of the errors, against what would have been expected in calm times.

    The bounds widen within a few measurements of a change, but the value stays wrong for longer.
    """
    progress, level = model.progress[0], error_level(model)
    miss = error / (scale * calm_share(model) + _NEGLIGIBLE * progress.spread + 1e-300)
    progress.strain = cusum(progress.strain, miss - _ALLOWED_MISS, _MOST_STRAIN_AT_ONCE, _MOST_STRAIN)
    if progress.scored > _RECENT and progress.calm_error:
        calm = progress.calm_error
        # After a constant target the calm error is next to 0, and would take for ever to rise by shares.
        most = max(_CALM_RISE * calm, _NEGLIGIBLE * progress.spread)
        progress.calm_error += (min(level, most) - calm) / _CALM_MEMORY
    else:
        progress.calm_error = level


@kernel
def _score(model: Model, y: float, published: Floats, trusted: bool) -> None:
    progress, error, level = model.progress[0], y - published[VALUE], error_level(model)
    observe(model.calibration, min(abs(error) / published[SCALE], _MOST_SCORE), published[QUANTILE])
    size = abs(error)
    if progress.surprises == 1 or not trusted:
        size = min(size, (WILD if progress.surprises > 1 else _LONE_SURPRISE) * level)
    progress.scored += 1
    progress.typical_error += (size - progress.typical_error) / min(progress.scored, _RECENT)
    progress.usual_error += (size - progress.usual_error) / min(progress.scored, _LONG)
    if trusted:
        spatial, weights = published[FIRST_CORRECTION + ROOT_ONLY :], progress.blend.weights[ROOT_ONLY:]
        unaided = abs(y - published[BASE] - dot(weights, spatial, len(spatial)))
        progress.unaided_error += (unaided - progress.unaided_error) / min(progress.scored, _LONG)
        progress.usual_move += (published[MOVE] - progress.usual_move) / min(progress.scored, 2 * _RECENT)
        reweigh(progress.blend, published[FIRST_CORRECTION:], y - published[BASE], error, error_level(model))


@kernel
def _take_step(model: Model, step: float) -> float:
    """Settle a step in the plant at once, before it bends the tree."""
    progress, axis = model.progress[0], model.territory.axes[len(model.territory.axes) - 1]
    model.planes[SETTLED, 0] += step
    widen(axis, (axis.high if step > 0 else axis.low) + step)
    undone = progress.learned < progress.stepped_at + STEP_MEMORY and progress.last_step
    progress.last_step, progress.stepped_at = 0.0 if undone else step, progress.learned
    progress.surprises = progress.agreeing = 0
    return step


@kernel
def _follow_drift(model: Model, y: float, residual: float) -> float:
    """Update the filters and levels. Gives the drift at this point that has just become settled."""
    progress, planes = model.progress[0], model.planes
    z, gain = model.scratch.vectors[SCORES], model.scratch.vectors[GAIN]
    left_over = follow(planes, model.covariances, z, y, residual, progress.inertia, gain)
    # Page's cumulative sum, of a share between −1 and 1 so that no single sample counts for much.
    explained = (residual**2 - left_over**2) / (residual**2 + left_over**2 + 1e-300)
    excess = (explained - _IDLE_EVIDENCE) / math.sqrt(progress.inertia)
    evidence = cusum(progress.drift_evidence, excess, math.inf, math.inf)
    moved = 0.0
    if evidence > _BEYOND_DOUBT and progress.learned >= _FEWEST_TO_SETTLE:
        progress.next_chore, progress.just_settled = 0, True
        moved, evidence = make_settled(planes, z), evidence / 2
    progress.drift_evidence = evidence
    for level in range(len(LEVEL_RATES)):
        progress.levels[level] += LEVEL_RATES[level] * (residual - progress.levels[level]) - moved
    return moved


@kernel
def _await(model: Model, x: Floats, leverage: float) -> None:
    """Count the sample as waiting in its nodes, and call for the chores if one of them is due."""
    nodes, visits = model.tree.nodes, model.scratch.visits
    for visit in range(route(nodes, x, visits)):
        node = nodes[visits[visit].node]
        due = max(STALE_SHARE * node.samples, _FEWEST_WAITING)
        node.waiting += visits[visit].share * (1 / due + (leverage > _TELLING))
        if node.waiting >= 1:
            model.progress[0].next_chore, model.progress[0].nodes_due = 0, True


@kernel
def _keep(model: Model, x: Floats, y: float, target: float, standing: int) -> None:
    progress, store, territory = model.progress[0], model.store, model.territory
    full = progress.learned >= progress.window
    slot = progress.hand = evict(store, territory.crowds, progress.hand) if full else progress.learned
    for j in range(len(x)):
        store.columns[j, slot] = x[j]
    store.columns[len(x), slot] = target
    sample, store.slots[progress.learned % len(store.slots)] = store.samples[slot], slot
    sample.born, sample.standing = progress.learned, standing
    sample.cell = settle(territory, x, y, standing == USABLE, model.scratch.distances[TO_CELLS])
    progress.learned += 1
    progress.strays += standing == STRAY
    if standing == STRAY:
        progress.next_chore = 0
