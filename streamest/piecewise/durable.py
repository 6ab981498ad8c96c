"""The default method's durable layer: writing it, keeping it out of the checkpoint, and reading it back."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.learned import Learned
from streamest.core.samples import LARGEST
from streamest.core.state import State
from streamest.online.conformal import recent_scores, restore_scores
from streamest.piecewise.drift import SETTLED
from streamest.piecewise.model import Model
from streamest.piecewise.store import SAMPLE, oldest_first
from streamest.piecewise.tree.nodes import ROOT

_NOT_DURABLE = ("born", "cell", "weight", "drift")  # of a sample's fields


class History(NamedTuple):
    """What the extras say, checked. One that is missing counts as 0."""

    targets: Floats  # as today's plant would have given them
    scores: Floats
    error: float
    delay: float
    steps_between: float


def learned_by(model: Model, forgotten: int) -> Learned:
    """`forgotten` counts the measurements that were gone before this model relearned."""
    progress, plane, frame = model.progress[0], model.planes[SETTLED], model.tree.frames[ROOT]
    slots = oldest_first(model.store.samples["born"])
    x, samples = model.store.columns[:-1, slots].T, model.store.samples[slots]
    drift = plane[0] + ((x - frame["centre"]) * frame["per_unit"]) @ plane[1:] - samples["drift"]
    extra = {"drift": drift.clip(-LARGEST, LARGEST), "scores": recent_scores(model.calibration)}
    numbers = {name: progress["pace"][name] for name in ("delay", "steps_between")}
    numbers["error"] = min(progress["errors"]["recent"], LARGEST)
    count = int(progress["learned"]) + forgotten
    return Learned(
        x, samples["measured"], samples["time"], count, extra | {n: float(v) for n, v in numbers.items()}
    )


def without_samples(arrays: State) -> State:
    """A flattened `Model`, less what the durable layer holds."""
    samples = arrays.pop("store.samples")
    del arrays["store.columns"]
    return arrays | {f"store.{field}": samples[field].copy() for field in _NOT_DURABLE}


def with_samples(arrays: State, learned: Learned) -> State:
    """The inverse of `without_samples`."""
    samples, slots = np.zeros(len(arrays["store.born"]), SAMPLE), oldest_first(arrays["store.born"])
    for field in _NOT_DURABLE:
        samples[field] = arrays[f"store.{field}"]
    samples["measured"][slots], samples["time"][slots] = learned.y, learned.times
    columns = np.zeros((learned.x.shape[1] + 1, len(samples)))
    columns[:-1, slots], columns[-1] = learned.x.T, samples["measured"] - samples["drift"]
    return arrays | {"store.samples": samples, "store.columns": columns}


def checked(learned: Learned, name: str, shape: tuple[int, ...], least: float = -LARGEST) -> Floats:
    """One of the extras, or zeros if it is missing. Raises ValueError if it could not have been learned."""
    try:
        values = np.array(learned.extra.get(name, np.zeros(shape)), np.float64)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.shape != shape or not ((least <= values) & (values <= LARGEST)).all():
        raise ValueError(f"the stored {name} must have shape {shape}, and be from {least:g} to {LARGEST:g}")
    return values


def read_history(learned: Learned) -> History:
    targets = (learned.y + checked(learned, "drift", learned.y.shape)).clip(-LARGEST, LARGEST)
    numbers = (float(checked(learned, name, (), 0.0)) for name in History._fields[2:])
    return History(targets, learned.extra.get("scores", np.empty(0)), *numbers)


def begin_with(model: Model, history: History) -> None:
    """The stored scores are another algorithm's, and stand only until relearning has made its own."""
    restore_scores(model.calibration, history.scores)


def end_with(model: Model, history: History) -> None:
    """Relearning takes no unmeasured steps, and cannot be trusted to err less than the live model did."""
    progress = model.progress[0]
    progress["pace"]["steps_between"] = history.steps_between
    progress["errors"]["recent"] = max(progress["errors"]["recent"], history.error)
