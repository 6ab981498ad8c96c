"""What a memory adds to the stored state: each sample's past and the inputs' history, which are durable."""

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.learned import Learned
from streamest.core.state import State, part
from streamest.online.buffer import in_order, with_room
from streamest.piecewise.durable import checked
from streamest.piecewise.dynamics.history import END, LAGS, MEANS, START, History
from streamest.piecewise.dynamics.process import EMPTY, Process, Scaling

_FARTHEST = 4.0  # in ranges of the samples' own inputs


def extras(points: Floats, history: History) -> State:
    """The last row of `history` is the newest sample, which ends as it starts."""
    samples, latest, interval, *_ = history.clock.item(0)
    newest = np.concatenate([[latest, latest], history.held])[None][: min(samples, 1)]
    rows = np.concatenate([in_order(history.buffer), newest])
    return {
        "past": points[:, :, 1:].copy(),
        "delays": history.delays.tolist(),
        "history": rows,
        "interval": interval,
    }


def read_points(learned: Learned, delays: Floats) -> Floats:
    """Each sample's point, averaged again over these `delays`. With no past, it is a steady state."""
    if "past" not in learned.extra:
        return np.repeat(learned.x[:, :, None], LAGS, axis=2)
    edges = (
        checked(learned, "delays", np.shape(learned.extra["delays"])[:1], 0.0)
        if "delays" in learned.extra
        else delays
    )
    if edges.ndim != 1 or len(edges) < 2 or edges[0] or not (np.diff(edges) > 0).all():
        raise ValueError("the stored delays must rise from 0")
    past = checked(learned, "past", (*learned.x.shape, len(edges) - 1))
    # A wild reading that was let through at first lives on in the past of the samples after it.
    if len(past):
        reach = _FARTHEST * np.ptp(learned.x, axis=0)[:, None]
        past = past.clip(learned.x.min(axis=0)[:, None] - reach, learned.x.max(axis=0)[:, None] + reach)
    ends = np.append(edges[1:-1], np.inf)  # the oldest stretch stands for all before it
    overlaps = (np.minimum(ends[:, None], delays[1:]) - np.maximum(edges[:-1, None], delays[:-1])).clip(0)
    return np.dstack([learned.x, past @ (overlaps / overlaps.sum(axis=0))])


def read_history(learned: Learned, empty: History) -> History:
    count = len(np.atleast_1d(learned.extra.get("history", [])))
    rows = checked(learned, "history", (count, MEANS + len(empty.held)))
    if (np.diff(rows[:, [START, END]].ravel()) < 0).any():
        raise ValueError("the stored history must be in order of time")
    rows = rows[-empty.buffer.window - 1 :]
    history = _filled(empty, rows, max(len(rows) - 1, 0))
    history.clock["samples"], history.clock["interval"] = len(rows), checked(learned, "interval", (), 0.0)
    return history


def history_checkpoint(history: History) -> State:
    return {"clock": history.clock.copy(), "pushed": int(history.buffer.pushed[0])}


def resumed_history(empty: History, learned: Learned, checkpoint: State) -> History:
    return _filled(empty, learned.extra["history"], checkpoint["pushed"])._replace(
        clock=checkpoint["clock"].copy()
    )


def process_from(arrays: State, stored_points: Floats | None = None) -> Process:
    """The inverse of `flatten`. Given the store's points, it needs none of the members' own."""
    own: State = {name: np.array(array) for name, array in arrays.items()}
    scaling = own["scaling"] = Scaling(**part("scaling", own))
    if stored_points is not None:
        present = (own["slots"] != EMPTY)[:, None, None]
        own["points"] = np.where(present, scaling.points(stored_points[own["slots"]]), 0.0)
    return Process(**{name: own[name] for name in Process._fields})


def _filled(empty: History, rows: Floats, pushed: int) -> History:
    """With the `rows` of `extras`, after so many had been `pushed` in all."""
    buffer = with_room(empty.buffer, pushed)
    if len(rows):
        buffer.rows[np.arange(pushed + 1 - len(rows), pushed) % buffer.window] = rows[:-1]
        buffer.pushed[0], empty.held[:], empty.clock["latest"] = pushed, rows[-1, MEANS:], rows[-1, START]
    return empty._replace(buffer=buffer)
