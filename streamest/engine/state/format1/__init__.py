"""Format 1 stored each kernel's arrays. This lifts the durable layer out of them, and drops the rest.

It knows those arrays by name and imports no method, so the methods can change without it. Journaled events
are the same in both formats.
"""

import numpy as np

from streamest.core.state import State, nest, part
from streamest.engine.state.format1 import fuzzy, piecewise, tol, tracker
from streamest.engine.state.parts import Part

_LIFTS = {"tracker": tracker.lift, "piecewise": piecewise.lift, "tol": tol.lift, "fuzzy": fuzzy.lift}
_DAWN = -8 * 10**18
_TARGETS = np.dtype([("time", np.int64), ("arrival", np.int64), ("value", np.float64), ("doubt", np.int8)])


def migrate(parts: list[Part]) -> list[Part]:
    """The parts of a snapshot, or the models that were set aside, in format 2."""
    ids = {stored.name: stored.state["ids"] for stored in parts if stored.kind == "source"}
    migrated = []
    for stored in parts:
        state = stored.state
        if stored.kind == "engine":
            state = state | {"last_live": state["now"]}
        elif stored.kind == "feed":
            state = _feed(state, ids[stored.name])
        elif stored.kind == "model":
            state = _channel(state, stored.terms["settings"])
        else:
            tally = state["tally"] if stored.kind == "source" else state
            # Its examples quoted payloads.
            state = tally | {"examples": dict.fromkeys(tally["examples"], "before the upgrade")}
        migrated.append(stored._replace(state=state))
    return migrated


def lift_model(state: State, settings: State) -> State:
    """An estimator's state with no checkpoint, which it relearns from."""
    durable = _LIFTS[settings["kind"]](state, settings).export_state() if state["inputs"] else {}
    return {"settings": settings, "inputs": state["inputs"]} | nest("durable", durable)


def _channel(state: State, settings: State) -> State:
    model = lift_model(part("model", state), settings)
    lifted = {"learned": model.get("durable.measurements", 0)} | nest("model", model)
    if old := part("channel", state):
        waiting = np.array([(*target, 0) for target in old["late.waiting"].tolist()], _TARGETS)
        kept = {name: old[name] for name in ("seq", "stale_reason", "alarm", "late.abandoned")}
        lifted |= nest("channel", kept | {"check": 0.0, "late.waiting": waiting})
    return lifted


def _feed(state: State, ids: object) -> State:
    clock, intervals = state["clock"], sorted(state["clock"]["intervals"])
    if intervals:
        interval = intervals[(len(intervals) - 1) // 2]
        clock = clock | {"interval": interval, "usual_age": 5 * interval}
    histories = {name: value for name, value in state.items() if "@." in name}
    for name in [name.removesuffix("times") for name in histories if name.endswith("@.times")]:
        histories |= {f"{name}grid": 0, f"{name}thinned_until": _DAWN}

    # Its fingerprints cannot be taken apart, but all up to the newest stamp has been received.
    times = [int(times[0]) for name, times in histories.items() if name.endswith("@.times") and len(times)]
    first = _DAWN if clock["latest"] is not None and clock["latest"] >= 10**18 else min(times, default=None)
    empty = {"times": np.zeros(0, np.int64), "marks": np.zeros(0, np.uint32), "spans": []}
    spans = [] if first is None or clock["latest"] is None else [first, clock["latest"]]
    sequence: State = {"held": []} | nest("ledger", empty | {"spans": spans}) | nest("lone", empty)
    return {"clock": clock, "ids": ids} | histories | nest("@sequence", sequence)
