"""Format 1 stored each kernel's arrays. This lifts the durable layer out of them, and drops the rest.

It knows those arrays by name and imports no method, so the methods can change without it.
"""

from streamest.core.state import State, nest
from streamest.engine.state.format1 import fuzzy, piecewise, tol, tracker

_LIFTS = {"tracker": tracker.lift, "piecewise": piecewise.lift, "tol": tol.lift, "fuzzy": fuzzy.lift}


def lift_model(state: State, settings: State) -> State:
    """An estimator's state with no checkpoint, which it relearns from."""
    durable = _LIFTS[settings["kind"]](state, settings).export_state() if state["inputs"] else {}
    return {"settings": settings, "inputs": state["inputs"]} | nest("durable", durable)
