"""What the engine counts. It logs nothing itself: whoever drives it reads the counts."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from streamest.core.state import State

# A source's reasons that make up its `rejected` count. Its others lose nothing that could have been used.
REJECTIONS = frozenset(
    {
        "too_large",
        "unreadable",
        "bad_time",
        "bad_quality",
        "out_of_range",
        "mixed_series",
        "no_birth",
        "bad_key",
        "too_many_keys",
        "clock_jump",
    }
)


class Tally:
    """The counts of one source or estimator."""

    def __init__(self) -> None:
        self.received = 0  # messages of a source
        self.heard: int | None = None  # when the latest of them arrived
        self.learned = 0  # measurements of an estimator
        self.qualities: Counter[str] = Counter()  # its estimates
        self.reasons: Counter[str] = Counter()  # whatever was left out, by cause
        self.examples: dict[str, str] = {}  # the latest case of each, in words

    @property
    def rejected(self) -> int:
        return sum(count for reason, count in self.reasons.items() if reason in REJECTIONS)

    def note(self, reason: str, example: str, count: int = 1) -> None:
        self.reasons[reason] += count
        self.examples[reason] = example

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        """One estimator's fault must not stop the others."""
        try:
            yield
        except Exception as error:
            self.note("error", repr(error))

    def in_words(self) -> list[str]:
        return [
            f"{count:,} {reason}; the last: {self.examples[reason]}" for reason, count in self.reasons.items()
        ]

    def export_state(self) -> State:
        return {name: dict(value) if isinstance(value, dict) else value for name, value in vars(self).items()}

    def restore_state(self, state: State) -> None:
        vars(self).update(state, qualities=Counter(state["qualities"]), reasons=Counter(state["reasons"]))


Tallies = dict[tuple[Literal["source", "estimator"], str], Tally]
