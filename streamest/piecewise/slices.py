"""Long work done a little at a time, so that no step stalls.

The work is a generator over a private copy of its data. Before each piece it yields that piece's size: about
how many array elements it will handle. No clock is read, so the work always ends on the same sample, and it
can be restored by redoing it.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Generic, TypeVar

from streamest.core.state import State

Result = TypeVar("Result")
Work = Generator[float, None, Result]

SHORT, LONG = 6000, 70_000  # slices, in elements
SIMD = 12  # so many elements count as one, in a loop that is wholly vectorised
_SMALLEST = 1000  # what any piece counts as, since calling it takes as long as handling so many


class Sliced(Generic[Result]):
    """`plan(**given)`, after `done` slices. `given` holds arrays, which the plan leaves as they are.

    The first `patience` slices are short, and hardly delay a step. Any more are long, to have done with it.
    """

    def __init__(
        self, plan: Callable[..., Work[Result]], given: State, patience: int = 0, done: int = 0
    ) -> None:
        self._given, self._patience, self._done = given, patience, 0
        self._work, self._next_size = plan(**given), 0.0
        for _ in range(done):
            self.advance()

    def is_patient(self) -> bool:
        return self._done < self._patience

    def advance(self) -> Result | None:
        """Do one slice. Gives the result when it was the last."""
        spent, length = 0.0, SHORT if self.is_patient() else LONG
        self._done += 1
        try:
            while not spent or spent + self._next_size <= length:
                spent += self._next_size
                self._next_size = max(next(self._work), _SMALLEST)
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


def pieces(count: int, elements_each: float, length: int = SHORT) -> Iterator[tuple[slice, float]]:
    """Cut `count` items into runs that fit a slice of this `length`, each with its size."""
    run = max(1, int(length / elements_each))
    for at in range(0, count, run):
        yield slice(at, min(at + run, count)), elements_each * min(run, count - at)
