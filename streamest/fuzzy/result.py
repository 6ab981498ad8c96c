"""What `fit_fuzzy` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.fuzzy.confidence import Confidence, confidence, sensitivity
from streamest.fuzzy.paper import Compromises
from streamest.fuzzy.ranges import true_range
from streamest.fuzzy.study import Study
from streamest.fuzzy.triangles import Interval, cut


@dataclass(frozen=True, eq=False)
class FuzzyFit:
    """Triangular parameters. Their widths show the replicates' scatter: for confidence, see `confidence`."""

    names: tuple[str, ...]
    parameters: Floats
    """A row (left, peak, right) for each parameter."""
    intervals: Floats
    """A row (lower, upper) for each: the cut at `alpha`, or the paper's medians."""
    alpha: float
    objective: float
    """f₁ + f₂: its mean over five cuts for the joint fit, and otherwise its value for `intervals`."""
    rule: str
    """How the objective's predictions were found: "corners", "range" or "endpoints"."""
    warnings: list[str]
    compromises: Compromises | None = field(repr=False)
    """The runs of the paper's method."""
    study: Study = field(repr=False)
    """The measurements as `.x` and `.y`, and their triangles as `.levels`."""

    def predict(self, x: ArrayLike) -> Floats:
        """The model at the triangles' peaks."""
        return self.band(x, 1).lower

    def band(self, x: ArrayLike, alpha: float | None = None) -> Interval:
        """The true range of the model at each `x`, over `intervals` or else over the cut at `alpha`."""
        box = self.intervals if alpha is None else cut(self.parameters, alpha).ends
        inputs = np.asarray(x, np.float64)
        curve = self.study.curve._replace(x=inputs.reshape(len(self.study.curve.x), -1))
        with np.errstate(all="ignore"):
            values = true_range(curve, Interval(box[:, :1], box[:, 1:])).values
        return Interval(*values.reshape(2, *inputs.shape[len(curve.x) > 1 :]))

    def confidence(self, level: float = 0.95) -> Confidence:
        """The least-squares estimate from every measurement, with its Wald and jackknife intervals."""
        starts = np.c_[self.study.centres, self.parameters[:, 1]]
        with np.errstate(all="ignore"):
            return confidence(
                self.study.curve._replace(x=np.atleast_2d(self.study.x)), self.study.y, starts, level
            )


def cautions(
    names: Sequence[str], intervals: Floats, bounds: Floats, converged: bool, scatter: bool = True
) -> list[str]:
    """What a reader of these intervals should know."""
    notes = [] if converged else ["the search stopped before it converged: try tighter bounds"]
    for name, (lower, upper), (low, high) in zip(names, intervals, bounds, strict=True):
        if lower == upper and scatter:
            notes.append(f"{name} has zero width: it carries none of the scatter, but is not known exactly")
        if lower <= low or upper >= high:
            notes.append(f"{name} is held by its bound at {low if lower <= low else high:g}")
    return notes


def study_cautions(study: Study, intervals: Floats, converged: bool, bent: list[int], rule: str) -> list[str]:
    """`cautions`, and more for a one-off fit. The model is not monotone in the parameters `bent`."""
    replicated = study.levels.counts.max() > 1
    notes = [] if replicated else ["no x has replicates, so there is no scatter for the widths to show"]
    notes += cautions(study.names, intervals, study.curve.bounds, converged, replicated)
    if loose := list(compress(study.names, np.isinf(sensitivity(study.curve, intervals.mean(axis=1))))):
        notes.append(f"the data do not determine {', '.join(loose)}: simplify the model, or centre x")
    outcome = (
        "its true range was fitted"
        if rule == "range"
        else 'the fit understates its range: use the rule "range"'
    )
    return notes + [f"the model is not monotone in {study.names[j]}, so {outcome}" for j in bent]
