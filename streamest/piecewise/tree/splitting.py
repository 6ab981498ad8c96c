"""Decides whether, and along which input, a node's polynomial leaves something to explain.

Each input cuts the node into slabs. In each slab, the residuals are tested for a level and a slope along that
input, and for a slope along each curved input. A test's statistic, (Σ rv)² / Σ (rv)², is about χ² with one
degree of freedom however uneven the noise, and no single wild value can make it large.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import entry, kernel, unchecked
from streamest.online.least_squares import dot
from streamest.piecewise.tree.nodes import Tree, polynomial

_SLABS = 4
_SLAB_WIDTH = 0.8  # in standard deviations
_LEVEL, _SLOPE, _OWN_TESTS = range(3)  # those along the curved inputs come after an input's own
_MOST_CORRELATION = 0.995


class Tests(NamedTuple):
    sums: Floats  # Σ rv, by input, slab and test
    squares: Floats  # Σ (rv)²
    # Scratch for one sample: its inputs, and v for each test.
    x: Floats
    along: Floats


def new_tests(tree: Tree) -> Tests:
    inputs, each = tree.frames.shape[1], _OWN_TESTS + len(tree.curved)
    shape = inputs, _SLABS, each
    return Tests(np.zeros(shape), np.zeros(shape), np.empty(inputs), np.empty(each))


@unchecked
@entry
def score_residuals(
    tree: Tree, node: int, columns: Floats, slots: Ints, shares: Floats, residuals: Floats, tests: Tests
) -> None:
    """Fill in the samples' `residuals`, times their shares, and add them to the `tests`."""
    frame, x, along = tree.frames[node], tests.x, tests.along
    along[_LEVEL] = 1.0
    for i in range(len(slots)):
        for j in range(len(x)):
            x[j] = columns[j, slots[i]]
        fitted = polynomial(tree, node, x, along[_OWN_TESTS:])
        residual = residuals[i] = shares[i] * (columns[len(x), slots[i]] - fitted)
        for j in range(len(x)):
            place = (x[j] - frame[j].centre) * frame[j].per_unit * (1 / _SLAB_WIDTH) + _SLABS / 2
            slab = int(min(max(place, 0.0), _SLABS - 1.0))
            along[_SLOPE] = place - slab - 0.5
            sums, squares = tests.sums[j, slab], tests.squares[j, slab]
            for test in range(len(along)):
                product = residual * along[test]
                sums[test] += product
                squares[test] += product * product


@unchecked
@entry
def best_split(tests: Tests, redundancy: float) -> tuple[int, float]:
    """The input with the most significant tests and its excess χ², which is 0 if none is significant."""
    inputs, _, each = tests.sums.shape
    best, excess = 0, 0.0
    highest = math.sqrt(2 * math.log(2 * inputs + 4))  # about the largest of so many normal scores
    for j in range(inputs):
        own = every = 0.0
        for slab in range(_SLABS):
            for test in range(each):
                total, squares = tests.sums[j, slab, test], tests.squares[j, slab, test]
                statistic = total * (total / squares) / redundancy if squares > 0 else 0.0
                every += statistic
                own += statistic if test < _OWN_TESTS else 0.0
        # The polynomial has already used up about half of an input's own tests.
        significance = max(_standardised(own, _SLABS), _standardised(every, _SLABS * (each - 1)))
        if significance > highest:
            best, excess, highest = j, every, significance
    return best, excess


@kernel
def _standardised(statistic: float, freedom: int) -> float:
    """Wilson and Hilferty's normal score of a χ² value."""
    variance = 2 / (9 * freedom)
    return float(((statistic / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))


@unchecked
@entry
def redundancy_of(series: Floats) -> float:
    """How many consecutive values of a centred series are worth one independent value.

    (1 + ρ)/(1 − ρ) sees short memory. The variance of the sums of √n batches sees a slow drift under noise.
    """
    length, batch = len(series), int(math.sqrt(len(series)))
    power, batch_power = dot(series, series, length) + 1e-300, 0.0
    correlation = min(max(dot(series, series[1:], length - 1) / power, 0.0), _MOST_CORRELATION)
    for first in range(0, length, batch):
        total = 0.0
        for value in series[first : first + batch]:
            total += value
        batch_power += total**2
    return max((1 + correlation) / (1 - correlation), batch_power / power)
