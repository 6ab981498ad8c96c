"""The maximum of Tol over a fixed table, and the set of compatible coefficients."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.errors import UserError
from streamest.core.estimator import Summary
from streamest.tol.basis import UNSOLVED, Bases, new_bases
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.program import (
    MARGIN,
    NO_ROW,
    Constraints,
    Program,
    blank_constraints,
    joined,
    lift,
    linear_terms,
    margin_objective,
    new_program,
)
from streamest.tol.simplex import extents, solve
from streamest.tol.table import Table, coefficient_map, rounding_at, table_of

MOST_OPEN_SIGNS = 12  # weak compatibility takes a program for each orthant

_LARGEST_FRAMED = 1e7  # in output sizes; larger terms cancel too many digits
_CAGE = 1e-3  # of that, for a maximiser beyond it: a slope too slight to see then costs under 10⁻⁶
_LEAST_WEIGHT = 1e-9  # of a row that the maximum rests on; the weights sum to 1

Verdict = Literal["empty", "boundary", "interior"]


class TolFit:
    """The maximum of Tol, and the set of compatible coefficients, where Tol ≥ 0.

    All but `tol` is worked out when it is first read.
    """

    tol: float
    """The maximum. Under weak compatibility it can be infinite, and `coef` is then one compatible point."""

    def __init__(self, intervals: Intervals, limits: Floats | None = None) -> None:
        self._table, self._m = table_of(intervals), len(intervals.x)
        self._limits = np.array([(-math.inf, math.inf)] * self._m) if limits is None else limits
        self._pooled = 6 * self._m + 16
        self.tol, bases = max(map(self._best_in, self._regions()), key=lambda found: found[0])
        self._point, self._members = bases.points[0, : self._m], bases.members[0]

    def __repr__(self) -> str:
        return f"TolFit(tol={self.tol:.6g}, verdict={self.verdict!r}, coef={self.coef.tolist()})"

    @cached_property
    def coef(self) -> Floats:
        """A maximiser. There may be others."""
        (matrix, shift), size = coefficient_map(self._table), np.abs(self._point)
        point = np.where(size < 1e-16 * size.sum(), 0.0, self._point)  # what rounding left of a zero
        return np.asarray(np.clip(matrix @ point + shift, self._limits[:, 0], self._limits[:, 1]))

    @property
    def verdict(self) -> Verdict:
        """Whether the set is empty, has points with room to spare, or has only points with none."""
        return (
            "interior" if self.tol > self._rounding else "empty" if self.tol < -self._rounding else "boundary"
        )

    @property
    def widening(self) -> float:
        """What every output radius would have to grow by for the set not to be empty."""
        return -self.tol if self.verdict == "empty" else 0.0

    @property
    def critical_rows(self) -> Ints:
        """The rows, counted from 0, on which the maximum rests."""
        rows = self._members["row"]
        return np.asarray(np.unique(rows[(rows != NO_ROW) & (self._members["weight"] > _LEAST_WEIGHT)]))

    def margins(self, coef: ArrayLike) -> Floats:
        """Each row's term of Tol at these coefficients."""
        rows, m, beta = self._table.intervals, self._m, np.asarray(coef, np.float64)
        if beta.shape != (m,):
            raise UserError(f"coef must have {m} values, but its shape is {beta.shape}")
        return np.asarray(rows.y_radius - np.abs(rows.y - beta @ rows.x) - np.abs(beta) @ rows.x_radius)

    def functional(self, coef: ArrayLike) -> float:
        """Tol at these coefficients."""
        return float(self.margins(coef).min())

    @cached_property
    def hull(self) -> Floats:
        """The least box around the set: a (low, high) row for each coefficient. NaN if the set is empty."""
        return around(self._hulls) if len(self._hulls) else np.full((self._m, 2), math.nan)

    @cached_property
    def inner_box(self) -> Floats:
        """A cube around `coef`, cut to the limits, that lies within the set. NaN if the set is empty."""
        if self.verdict == "empty":
            return np.full((self._m, 2), math.nan)
        rows = self._table.intervals
        steepness = np.abs(rows.x).sum(axis=0) + np.abs(rows.x_radius).sum(axis=0)
        felt = steepness > 0
        radius = max(0.0, (self.margins(self.coef)[felt] / steepness[felt]).min(initial=math.inf))
        cube: Floats = self.coef[:, None] + [-radius, radius]
        return cube.clip(self._limits[:, :1], self._limits[:, 1:])

    @property
    def bounded(self) -> bool:
        """Whether the set is bounded. An empty one is."""
        return not np.isinf(self.hull).any()

    @property
    def could_be_zero(self) -> Bools:
        """For each coefficient, whether it is zero at some point of the set."""
        slack = self._rounding * np.abs(coefficient_map(self._table)[0]).sum(axis=1)
        return np.asarray(((self._hulls[:, :, 0] <= slack) & (self._hulls[:, :, 1] >= -slack)).any(axis=0))

    def summary(self) -> Summary:
        """The fit as strict JSON, with null for an unbounded end and for the boxes of an empty set."""
        empty = self.verdict == "empty"
        return {
            "verdict": self.verdict,
            "tol": self.tol if math.isfinite(self.tol) else None,
            "widening": self.widening,
            "coef": self.coef.tolist(),
            "hull": None if empty else json_box(self.hull),
            "inner_box": None if empty else json_box(self.inner_box),
            "bounded": self.bounded,
            "could_be_zero": None if empty else self.could_be_zero.tolist(),
            "critical_rows": self.critical_rows.tolist(),
        }

    @cached_property
    def _rounding(self) -> float:
        return rounding_at(self._table, self._point)

    @cached_property
    def _hulls(self) -> Floats:
        """The hull of the set's part in each region where it has one."""
        hulls, (matrix, shift) = [], coefficient_map(self._table)
        for region in self._regions() if self.verdict != "empty" else ():
            grace = 2 * self._rounding if self.verdict == "boundary" else 0.0
            program = self._program(region, margin=False, grace=grace)
            hull = extents(program, self._table, matrix)
            if hull is not None:
                hulls.append(np.sort(np.clip(hull + shift[:, None], region[:, :1], region[:, 1:])))
        return np.array(hulls).reshape(-1, self._m, 2)

    def _regions(self) -> Iterator[Floats]:
        """Boxes that make up the limits, and in each of which Tol is concave."""
        open_signs = _open_signs(self._limits, self._table.radii["low"][:OUTPUT] < 0)
        if len(open_signs) > MOST_OPEN_SIGNS:
            raise UserError(
                "weak compatibility doubles in cost with each inexact input whose sign is open: "
                f"{len(open_signs)} are, and the limit is {MOST_OPEN_SIGNS}. Fix some signs with limits"
            )
        for ends in itertools.product((0, 1), repeat=len(open_signs)):
            region = self._limits.copy()
            for column, end in zip(open_signs, ends, strict=True):
                region[column, end] = 0.0
            yield region

    def _program(self, region: Floats, *, margin: bool, grace: float = 0.0) -> Program:
        terms = linear_terms(np.where(region[:, 0] >= 0, 1.0, -1.0))
        lifted = _open_signs(region, self._table.radii["high"][:OUTPUT] > 0)
        fixed = lift(terms, lifted, margin=margin)
        if np.isfinite(region).any():
            fixed = joined(fixed, _walls(self._table, region, len(fixed.normals)))
        return new_program(terms, fixed, margin=margin, pooled=self._pooled, grace=grace)

    def _best_in(self, region: Floats) -> tuple[float, Bases]:
        table, program = self._table, self._program(region, margin=True)
        objective = margin_objective(program)
        bases = new_bases(len(objective))
        tol = solve(program, bases, table, objective)
        widest, shortfall = table.radii["high"][OUTPUT], -tol if -math.inf < tol < 0 else 0.0
        largest = _LARGEST_FRAMED * (table.columns["spread"][OUTPUT] + widest + shortfall)
        if tol == math.inf and table.radii["low"].min() < 0:
            # Any compatible point will do, so stop the margin at the widest output radius.
            self._solve_within(program, Constraints(objective[:, None], np.array([widest])), bases)
        elif not math.isfinite(tol) or np.abs(bases.points).max() > largest > 0:
            # Nearly dependent columns draw the maximiser so far out that rounding would swamp its outputs.
            axes = np.eye(len(objective), self._m)
            cage = Constraints(np.hstack([axes, -axes]), np.full(2 * self._m, _CAGE * largest))
            tol = self._solve_within(program, cage, bases)
        return tol, bases

    def _solve_within(self, program: Program, more: Constraints, bases: Bases) -> float:
        """The margin attained under `more` fixed constraints."""
        fixed = Constraints(*(part[..., : program.status["fixed"][0]] for part in program.pool))
        program = new_program(program.terms, joined(fixed, more), margin=True, pooled=self._pooled)
        bases.stamps["version"] = UNSOLVED
        if not math.isfinite(solve(program, bases, self._table, margin_objective(program))):
            raise UserError("the inputs are too nearly dependent to solve for: drop one, or centre them")
        return float(bases.points[0, MARGIN])


def _walls(table: Table, box: Floats, variables: int) -> Constraints:
    """The constraints that keep the coefficients in a box, each scaled to a largest component of 1."""
    (matrix, shift), (columns, ends) = coefficient_map(table), np.nonzero(np.isfinite(box))
    outward = np.where(ends, 1.0, -1.0) / np.abs(matrix[columns]).max(axis=1)
    walls = blank_constraints(variables, len(columns))
    walls.normals[: len(box)] = outward * matrix[columns].T
    walls.limits[:] = outward * (box[columns, ends] - shift[columns])
    return walls


def _open_signs(box: Floats, among: Bools) -> list[int]:
    return [j for j, (low, high) in enumerate(box.tolist()) if among[j] and low < 0 < high]


def around(boxes: Floats) -> Floats:
    """The least box around a stack of boxes."""
    return np.column_stack([boxes[:, :, 0].min(axis=0), boxes[:, :, 1].max(axis=0)])


def json_box(box: Floats) -> list[list[float | None]]:
    return [[end if math.isfinite(end) else None for end in ends] for ends in box.tolist()]
