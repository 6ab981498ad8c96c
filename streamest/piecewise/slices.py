"""Long work done a little at a time, so that no step stalls.

The work is a generator over a private copy of its data, which yields the cost of what it has just done.
Costs are estimates, never clock readings, so the work always ends on the same sample, and it can be restored
by redoing it.
"""

from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from streamest.state import State

Result = TypeVar("Result")
Work = Generator[float, None, Result]  # yields microseconds

SLICE = 200.0  # microseconds


class Sliced(Generic[Result]):
    """`plan(**given)`, after `done` slices. `given` holds arrays, which the plan leaves as they are."""

    def __init__(self, plan: Callable[..., Work[Result]], given: State, done: int = 0) -> None:
        self._plan, self._given, self._done = plan, given, 0
        self._work = plan(**given)
        for _ in range(done):
            self.advance()

    def advance(self) -> Result | None:
        """Do one slice. Gives the result when it was the last."""
        self._done += 1
        spent = 0.0
        try:
            while spent < SLICE:
                spent += next(self._work)
        except StopIteration as finished:
            result: Result = finished.value
            return result
        return None

    def export(self) -> State:
        return {name: array.copy() for name, array in self._given.items()} | {"done": self._done}

    @classmethod
    def restore(cls, plan: Callable[..., Work[Result]], state: State) -> "Sliced[Result] | None":
        """The inverse of `export`. An empty state means that no work was under way."""
        given = {name: array.copy() for name, array in state.items() if name != "done"}
        return cls(plan, given, state["done"]) if state else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._plan, self._given, self._done)


def pieces(count: int, cost_each: float) -> list[tuple[slice, float]]:
    """Cut `count` items into runs that fit a slice, each with its cost."""
    size = max(1, int(SLICE / cost_each))
    return [(slice(at, at + size), 5 + cost_each * min(size, count - at)) for at in range(0, count, size)]
