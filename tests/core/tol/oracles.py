"""The same questions, put to SciPy's `linprog` one orthant at a time."""

import itertools

import numpy as np
from scipy.optimize import linprog


def _maximum(objective, normals, limits, bounds):
    found = linprog(-objective, normals, limits, bounds=bounds)
    if found.status in (2, 4):  # presolve can call an unbounded program infeasible
        found = linprog(-objective, normals, limits, bounds=bounds, options={"presolve": False})
    return -found.fun if found.success else {2: -np.inf, 3: np.inf}[found.status]


def max_tol(x, r, y, e):
    """The strong maximum, by Rohn's split of β into two parts that are not negative."""
    normals = np.c_[np.block([[r - x, r + x], [r + x, r - x]]), np.ones(2 * len(y))]
    bounds = [(0, None)] * 2 * x.shape[1] + [(None, None)]
    return _maximum(np.eye(len(bounds))[-1], normals, np.r_[e - y, e + y], bounds)


def orthants(x, r, y, e, limits=None):
    """Each orthant's signs, constraints and bounds. Weak rows have negative radii."""
    limits = np.full((x.shape[1], 2), (-np.inf, np.inf)) if limits is None else limits
    for signs in itertools.product(*[(-1, 1) if inexact else (0,) for inexact in r.any(axis=0)]):
        signs = np.array(signs)
        low = np.maximum(limits[:, 0], np.where(signs > 0, 0, -np.inf))
        high = np.minimum(limits[:, 1], np.where(signs < 0, 0, np.inf))
        if (low <= high).all():
            yield signs, np.r_[r * signs + x, r * signs - x], np.r_[e + y, e - y], np.c_[low, high]


def max_margin(*problem):
    return max(
        _maximum(np.r_[0 * signs, 1], np.c_[normals, np.ones(len(limits))], limits, [*bounds, (None, None)])
        for signs, normals, limits, bounds in orthants(*problem)
    )


def span(query, query_radii, *problem):
    """The range of query·β ± query_radii·|β| over the set: (inf, -inf) if it is empty."""
    return [
        side * max(_maximum(side * query + query_radii * signs, *rest) for signs, *rest in orthants(*problem))
        for side in (-1, 1)
    ]


def hull(x, *problem):
    return np.array([span(unit, 0, x, *problem) for unit in np.eye(x.shape[1])])
