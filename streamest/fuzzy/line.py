"""A crisp line through fuzzy observations, by least squares or by MINSADBESD.

The squared distance Dᵢ between an observed Yᵢ and a + b·Xᵢ is the integral over α of the squared gaps between
the lower ends of their cuts and between the upper ends. It is one quadratic in b for b ≥ 0 and another for
b < 0, where the ends of Xᵢ swap. Least squares minimises ΣDᵢ. MINSADBESD minimises Σ|Dᵢ − Dⱼ| over all pairs;
it is reconstructed from the prose of Popescu and Supian's paper.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.core.samples import LARGEST
from streamest.fuzzy.sweep import candidates, spread
from streamest.fuzzy.triangles import Interval, cut

MOST_SWEPT = 2000  # observations, whose pairs MINSADBESD holds in memory

# Which given values are a trapezoid's corners, for a crisp number, an interval, a triangle and a trapezoid.
_CORNERS = {1: [0, 0, 0, 0], 2: [0, 0, 1, 1], 3: [0, 1, 1, 2], 4: [0, 1, 2, 3]}
# ∫uv over α for both ends of two trapezoids' cuts is u·_OVERLAP·v, as each end is linear in α.
_OVERLAP = np.kron(np.eye(2), [[2, 1], [1, 2]]) / 6


@dataclass(frozen=True, eq=False)
class FuzzyLine:
    slope: float
    intercept: float
    objective: float
    """What the method minimised. For MINSADBESD, zero means equal errors, and not small ones."""
    squared_error: float
    """ΣDᵢ."""
    anchor: tuple[float, float]
    identified: bool
    """False if every slope has the same objective."""
    tied: bool
    """Whether other slopes are as good. Of those, this has the least ΣDᵢ, and then the least size."""
    x: Floats = field(repr=False)
    """The observations, as the four corners of trapezoids."""
    y: Floats = field(repr=False)

    def band(self, x: ArrayLike, alpha: float = 0.5) -> Interval:
        """The cuts of the line's values at fuzzy `x`, given as to `fit_fuzzy_line`."""
        return self.anchor[1] + self.slope * (cut(_trapezoids("x", x), alpha) - self.anchor[0])

    @property
    def warnings(self) -> list[str]:
        if not self.identified:
            return ["the data do not determine the slope: every slope has the same objective"]
        return ["other slopes have the same objective; this one has the least squared error"] * self.tied


def fit_fuzzy_line(
    x: ArrayLike,
    y: ArrayLike,
    anchor: tuple[float, float] | None = None,
    method: Literal["least_squares", "minsadbesd"] = "least_squares",
) -> FuzzyLine:
    """Fit Y = intercept + slope·X through the point `anchor`, by default the mean of the cuts' midpoints.

    Each row of `x` and of `y` is a crisp number, an interval, a triangle or a trapezoid, in ascending order.
    MINSADBESD evens the errors out. That suits bounded noise, and makes it very sensitive to outliers.

    >>> fit = fit_fuzzy_line([1, 2, 3], [(1, 2, 3), (1, 4, 7), (1, 6, 11)], (0, 0), "minsadbesd")
    >>> round(fit.slope, 9), round(fit.objective, 9)
    (2.0, 32.0)
    """
    x, y = _trapezoids("x", x), _trapezoids("y", y)
    _check(len(x), len(y), anchor, method)
    x0, y0 = (_mean(x), _mean(y)) if anchor is None else map(float, anchor)
    x_unit, y_unit = _unit(x - x0), _unit(y - y0)
    p, q = (x - x0) / x_unit, (y - y0) / y_unit
    rising, falling = _half(p, q, method), _half(-p[:, ::-1], q, method)
    slope = np.r_[rising.slopes, -falling.slopes]
    height, doubt, total = np.c_[rising.scores, falling.scores]

    ties = np.flatnonzero(height - doubt <= (height + doubt).min())
    closest = ties[total[ties] <= total[ties].min() * (1 + 1e-12)]
    best = closest[np.abs(slope[closest]).argmin()]
    identified = not (rising.constant and falling.constant)
    tied = not identified or bool(np.ptp(slope[ties]) > 1e-6 * max(1, abs(slope[best])))
    b = float(slope[best]) * y_unit / x_unit + 0.0
    if not math.isfinite(b * x0):
        raise UserError("the slope is too steep for a floating-point number: rescale x or y")
    objective, squared_error = (max(float(value[best]), 0.0) * y_unit**2 for value in (height, total))
    return FuzzyLine(b, y0 - b * x0, objective, squared_error, (x0, y0), identified, tied, x, y)


class _Half(NamedTuple):
    slopes: Floats  # the candidates
    scores: Floats  # rows: their objective, its rounding error, and ΣDᵢ
    constant: bool  # whether the objective is the same at every slope


def _half(p: Floats, q: Floats, method: str) -> _Half:
    """The slopes of zero or more, through the origin, among which the objective is least."""
    # Counting t from the least-squares slope keeps the digits of a nearly perfect fit.
    origin = max(_overlap(p, q).sum() / (_overlap(p, p).sum() or 1), 0.0)
    missed = q - origin * p
    errors = np.array([_overlap(p, p), -2 * _overlap(p, missed), _overlap(missed, missed)])
    if method == "least_squares":
        total = errors[2].sum()
        return _Half(np.array([origin]), np.array([[total], [1e-14 * total], [total]]), not p.any())
    # On a flat stretch, the least ΣDᵢ is at one of its ends or at the least-squares slope.
    t = np.r_[0, -origin, candidates(errors, -origin)]
    scores = np.array([*spread(errors, t), np.polyval(errors.sum(axis=1), t)])
    return _Half(origin + t, scores, bool((np.ptp(errors[:2], axis=1) <= 1e-14).all()))


def _overlap(u: Floats, v: Floats) -> Floats:
    return np.asarray((u @ _OVERLAP * v).sum(axis=1))


def _unit(values: Floats) -> float:
    """A power of two near their size, since dividing by one rounds nothing."""
    return math.ldexp(1, math.frexp(np.abs(values).max())[1])


def _mean(values: Floats) -> float:
    """Exact where all are equal."""
    return float(values[0, 0] + (values - values[0, 0]).mean())


def _trapezoids(name: str, numbers: ArrayLike) -> Floats:
    if isinstance(numbers, list | tuple) and len({np.shape(row) for row in numbers}) > 1:
        return np.vstack([_trapezoids(name, [row]) for row in numbers])
    rows = np.array(numbers, np.float64, ndmin=1)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or rows.shape[1] not in _CORNERS:
        raise UserError(f"each row of {name} must hold one to four numbers, but its shape is {rows.shape}")
    if (unusable := ~(np.abs(rows) <= LARGEST).all(axis=1)).any():
        raise UserError(
            f"{name} must be finite and within ±{LARGEST:g}, but has {rows[unusable][0].tolist()}"
        )
    if (unordered := (np.diff(rows) < 0).any(axis=1)).any():
        raise UserError(
            f"each row of {name} must be in ascending order, but one is {rows[unordered][0].tolist()}"
        )
    return rows[:, _CORNERS[rows.shape[1]]]


def _check(x_rows: int, y_rows: int, anchor: tuple[float, float] | None, method: str) -> None:
    if method not in ("least_squares", "minsadbesd"):
        raise UserError(f'method must be "least_squares" or "minsadbesd", not {method!r}')
    if x_rows != y_rows or x_rows < 2:
        raise UserError(f"a line needs two or more observations of both x and y, not {x_rows} and {y_rows}")
    if method == "minsadbesd" and x_rows > MOST_SWEPT:
        raise UserError(
            f"MINSADBESD takes at most {MOST_SWEPT:,} observations, not {x_rows:,}: use least squares"
        )
    if anchor is not None and (np.shape(anchor) != (2,) or not (np.abs(anchor) <= LARGEST).all()):
        raise UserError(f"the anchor must be two finite numbers, x and y, not {anchor}")
