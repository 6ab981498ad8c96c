"""Long work done a little at a time, so that no step stalls.

The work is a generator over a private copy of its data, which yields the cost of what it will do next.
Costs are estimates, never clock readings, so the work always ends on the same sample, and it can be restored
by redoing it.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Any, Generic, TypeVar

from streamest.core.state import State

Result = TypeVar("Result")
Work = Generator[float, None, Result]  # yields microseconds

SHORT, LONG = 22.0, 300.0  # slices, in microseconds
_CALL = 2.0  # the cost of a piece beyond that of its items


class Sliced(Generic[Result]):
    """`plan(**given)`, after `done` slices. `given` holds arrays, which the plan leaves as they are.

    The first `patience` slices are short, and hardly delay a step. Any more are long, to have done with it.
    """

    def __init__(
        self, plan: Callable[..., Work[Result]], given: State, patience: int = 0, done: int = 0
    ) -> None:
        self._plan, self._given, self._patience, self._done = plan, given, patience, 0
        self._work, self._next_cost = plan(**given), 0.0
        for _ in range(done):
            self.advance()

    def is_patient(self) -> bool:
        return self._done < self._patience

    def advance(self) -> Result | None:
        """Do one slice. Gives the result when it was the last."""
        spent, length = 0.0, SHORT if self.is_patient() else LONG
        self._done += 1
        try:
            while not spent or spent + self._next_cost <= length:
                spent += self._next_cost
                self._next_cost = next(self._work)
        except StopIteration as finished:
            result: Result = finished.value
            return result
        return None

    def export(self) -> State:
        given = {name: array.copy() for name, array in self._given.items()}
        return given | {"patience": self._patience, "done": self._done}

    @classmethod
    def restore(cls, plan: Callable[..., Work[Result]], state: State) -> "Sliced[Result] | None":
        """The inverse of `export`. An empty state means that no work was under way."""
        given = {name: array.copy() for name, array in state.items() if name not in ("patience", "done")}
        return cls(plan, given, state["patience"], state["done"]) if state else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._plan, self._given, self._patience, self._done)


def pieces(count: int, cost_each: float, length: float = SHORT) -> Iterator[tuple[slice, float]]:
    """Cut `count` items into runs that fit a slice of this `length`, each with its cost."""
    size = max(1, int((length - _CALL) / cost_each))
    for at in range(0, count, size):
        yield slice(at, at + size), _CALL + cost_each * min(size, count - at)
