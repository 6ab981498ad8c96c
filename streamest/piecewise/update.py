"""One measurement: keep it, weigh it, score the estimate made for it, and follow the drift."""

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.online.least_squares import dot
from streamest.piecewise.domain import settle, widen
from streamest.piecewise.drift import (
    LAST,
    QUICK,
    SETTLED,
    SLOW,
    believed_jump,
    follow,
    weigh_drift,
    weigh_jump,
)
from streamest.piecewise.error_level import RECENT, watch
from streamest.piecewise.method import SCALE, VALUE
from streamest.piecewise.model import BASE, SCORES, SPARE, TO_CELLS, Model
from streamest.piecewise.outliers import outlier_rate, robust_weight, weigh_newest
from streamest.piecewise.prediction import Finding
from streamest.piecewise.scoring import is_plausible, score, unaided_error
from streamest.piecewise.store import evict, set_drift, slot_of
from streamest.piecewise.tree.leaf_refit import count_as_waiting
from streamest.piecewise.tree.nodes import ROOT, residual_of

_FEWEST_TO_SETTLE = 50  # samples, before which the tree's own errors would pass for a change
_BEYOND_DOUBT = 10.0  # the evidence at which drift is settled
_BACKDATED = 256  # samples
_SHORTEST_JUMP, _LONGEST_DOUBT = 8, 64  # measurements, for which a jump lasts before it is settled


@kernel
def learn(
    model: Model, x: Floats, y: float, time: float, now: Floats, finding: Finding, published: Floats
) -> None:
    """`now` and `finding` are what `answer` has just said of `x`; `published` is from the sample's time."""
    progress = model.progress[0]
    # A measurement from before the newest says nothing about how the plant is now.
    newest, weight = not time < progress.latest, 1.0
    _keep(model, x, y, time)
    shifted = y + believed_jump(
        progress.jump
    )  # as if the jump believed in after this sample had been in `now`
    if newest and progress.learned >= _FEWEST_TO_SETTLE:
        _test_jump(model, unaided_error(progress, shifted, now), now[SCALE], finding)
    shifted -= believed_jump(progress.jump)
    if model.tree.nodes[ROOT].samples:
        error = min(abs(shifted - now[VALUE]), abs(shifted - now[BASE]))
        weight = weigh_newest(model, error, now[SCALE], finding.known_ground)
        if is_plausible(model, published):
            if finding.known_ground and newest:
                watch(progress.errors, abs(y - published[VALUE]), published[SCALE])
            score(model, y, published, weight)
    _count_in(model, x, y, weight, finding)
    if newest:
        pace, progress.latest = progress.pace, time
        pace.steps_between += (pace.unmeasured - pace.steps_between) / min(progress.learned, RECENT)
        pace.unmeasured = 0
    if newest and weight:
        _follow_drift(model, y, shifted - now[BASE], weight)


@kernel
def _keep(model: Model, x: Floats, y: float, time: float) -> None:
    progress, store, z = model.progress[0], model.store, model.scratch.vectors[SCORES]
    full = progress.learned >= progress.window
    slot = progress.hand = evict(store, model.domain.crowds, progress.hand) if full else progress.learned
    for j in range(len(x)):
        store.columns[j, slot] = x[j]
    sample, store.slots[progress.learned % len(store.slots)] = store.samples[slot], slot
    sample.born, sample.measured, sample.time = progress.learned, y, time
    set_drift(store, slot, dot(model.planes[SETTLED], z, len(z)))


@kernel
def _count_in(model: Model, x: Floats, y: float, weight: float, finding: Finding) -> None:
    """Count the sample in its cell and its nodes, and call for the chores if the tree needs them."""
    progress, scratch = model.progress[0], model.scratch
    sample = model.store.samples[progress.hand]
    sample.weight, sample.cell = weight, settle(model.domain, x, y, weight > 0, scratch.distances[TO_CELLS])
    progress.learned += 1
    if weight and model.tree.nodes[ROOT].samples:
        if count_as_waiting(model.tree.nodes, x, finding.leverage, scratch.visits):
            progress.nodes_due, progress.next_chore = True, 0
        if finding.far_out:
            progress.outgrown, progress.next_chore = True, 0


@kernel
def _test_jump(model: Model, error: float, scale: float, finding: Finding) -> None:
    """`error` is of the estimate without the quick filters, which would follow a jump and hide it."""
    progress, errors = model.progress[0], model.progress[0].errors
    scale = max(scale, finding.local_error)
    surprising = finding.known_ground and robust_weight(error, max(scale, errors.unaided), errors.spread) < 1
    weigh_jump(progress.jump, error, scale, surprising, outlier_rate(progress))


@kernel
def _follow_drift(model: Model, y: float, residual: float, weight: float) -> None:
    """Update the bank, and settle a jump or a drift that is beyond doubt, before it bends the tree."""
    progress, planes, jump = model.progress[0], model.planes, model.progress[0].jump
    z, change, redundancy = model.scratch.vectors[SCORES], model.scratch.vectors[SPARE], progress.redundancy
    progress.drift_evidence = weigh_drift(progress.drift_evidence, planes, z, residual, redundancy)
    progress.trend = progress.trend / 2 + y - planes[LAST, 0]
    follow(planes, model.covariances, z, y, residual, weight, redundancy, change)
    # Slow inputs that come upon a cliff look like a jump, until they have had the time to leave it.
    if believed_jump(jump) and jump.samples > min(max(redundancy, _SHORTEST_JUMP), _LONGEST_DOUBT):
        for j in range(len(z)):
            change[j] = 0.0 if j else jump.size
        _settle(model, change, jump.samples)
        target = model.domain.axes[len(z) - 1]
        widen(target, (target.high if jump.size > 0 else target.low) + jump.size)
        jump.samples = 0
    elif progress.drift_evidence > _BEYOND_DOUBT and progress.learned >= _FEWEST_TO_SETTLE:
        for j in range(len(z)):
            change[j] = planes[SLOW, j]
            planes[SLOW, j], planes[QUICK, j] = 0.0, planes[QUICK, j] - change[j]
        _settle(model, change, _BACKDATED)
        progress.drift_evidence /= 2


@kernel
def _settle(model: Model, change: Floats, latest: int) -> None:
    """Add a plane to the settled drift, and take it out of those of the `latest` samples that show it."""
    store, learned, frame = model.store, model.progress[0].learned, model.tree.frames[ROOT]
    for j in range(len(change)):
        model.planes[SETTLED, j] += change[j]
    for born in range(max(0, learned - latest), learned):
        slot = slot_of(store, born)
        if slot < 0:
            continue
        drift = change[0]
        for j in range(len(frame)):
            drift += change[1 + j] * (store.columns[j, slot] - frame[j].centre) * frame[j].per_unit
        residual = residual_of(model.tree, store.columns, slot, model.scratch.visits, model.scratch.vectors)
        if abs(residual - drift) < abs(residual):
            set_drift(store, slot, store.samples[slot].drift + drift)
