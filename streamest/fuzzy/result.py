"""What `fit_fuzzy` gives."""

from collections.abc import Sequence

from streamest.arrays import Floats


def cautions(names: Sequence[str], intervals: Floats, bounds: Floats, converged: bool) -> list[str]:
    """What a reader of these intervals should know."""
    notes = [] if converged else ["the search stopped before it converged: try tighter bounds or a start"]
    for name, (lower, upper), (low, high) in zip(names, intervals, bounds, strict=True):
        if lower == upper:
            notes.append(f"{name} has zero width: it carries none of the scatter, but is not known exactly")
        if lower <= low or upper >= high:
            notes.append(f"{name} is held by its bound at {low if lower <= low else high:g}")
    return notes
