"""The latest results that came with an id, so that a correction can replace the one that it corrects."""

import numpy as np

from streamest.core.state import State

_KEPT = 500

Result = tuple[int, list[float]]  # a sample's time and values


class Results:
    __slots__ = ("_by_id",)

    def __init__(self) -> None:
        self._by_id: dict[int, Result] = {}

    def __contains__(self, identifier: int) -> bool:
        return identifier in self._by_id

    def put(self, identifier: int, time: int, values: list[float]) -> Result | None:
        """Gives the one that it replaces."""
        earlier = self._by_id.pop(identifier, None)
        self._by_id[identifier] = time, [*values]
        if len(self._by_id) > _KEPT:
            del self._by_id[next(iter(self._by_id))]
        return earlier

    def time_of(self, identifier: int) -> int:
        return self._by_id[identifier][0]

    def export_state(self) -> State:
        if not self._by_id:
            return {}
        times, values = zip(*self._by_id.values(), strict=True)
        return {
            "ids": np.array([*self._by_id], np.int64),
            "times": np.array(times, np.int64),
            "values": np.array(values),
        }

    def restore_state(self, state: State) -> None:
        if state:
            ids, times, values = (state[name].tolist() for name in ("ids", "times", "values"))
            self._by_id = dict(zip(ids, zip(times, values, strict=True), strict=True))
