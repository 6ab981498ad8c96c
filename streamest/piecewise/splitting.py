"""Decides whether, and along which input, a node's polynomial leaves something to explain.

Each input cuts the node into slabs. In each slab, the residuals are tested for a level and a slope along that
input, and for a slope along each curved input. A test's statistic, (Σ rv)² / Σ (rv)², is about χ² with one
degree of freedom however uneven the noise, and no single wild value can make it large.
"""

import math

import numpy as np

from streamest.arrays import Floats, Ints
from streamest.compiled import entry
from streamest.piecewise.tree import Tree, polynomial

_SLABS = 4
_SLAB_WIDTH = 0.8  # in standard deviations
_OWN_TESTS = 2


def new_tests(tree: Tree) -> Floats:
    """Σ rv and Σ (rv)², for each input, slab and test."""
    return np.zeros((tree.frames.shape[1], _SLABS, 2, _OWN_TESTS + len(tree.curved)))


@entry
def score_residuals(
    tree: Tree,
    node: int,
    columns: Floats,
    slots: Ints,
    shares: Floats,
    residuals: Floats,
    tests: Floats,
    work: Floats,
) -> None:
    """Fill in the samples' `residuals`, times their shares, and add them to the `tests`."""
    frame = tree.frames[node]
    inputs, x, clipped = len(frame), work[0], work[1]
    for i in range(len(slots)):
        for j in range(inputs):
            x[j] = columns[j, slots[i]]
        residual = residuals[i] = shares[i] * (columns[inputs, slots[i]] - polynomial(tree, node, x, clipped))
        for j in range(inputs):
            place = (x[j] - frame[j].centre) * frame[j].per_unit / _SLAB_WIDTH + _SLABS / 2
            slab = int(min(max(place, 0.0), _SLABS - 1.0))
            for test in range(tests.shape[3]):
                if test >= _OWN_TESTS:
                    along = clipped[test - _OWN_TESTS]
                else:
                    along = place - slab - 0.5 if test else 1.0
                tests[j, slab, 0, test] += residual * along
                tests[j, slab, 1, test] += (residual * along) ** 2


def best_split(tests: Floats, redundancy: float) -> tuple[int, float] | None:
    """The input with the most significant tests and its excess χ², if any is significant."""
    sums, squares = tests[:, :, 0], tests[:, :, 1]
    statistics = (sums * (sums / np.where(squares > 0, squares, np.inf))).sum(axis=1) / redundancy
    own, every = statistics[:, :_OWN_TESTS].sum(axis=1), statistics.sum(axis=1)
    # The polynomial has already used up about half of an input's own tests.
    significance = np.maximum(_standardised(own, _SLABS), _standardised(every, _SLABS * (tests.shape[3] - 1)))
    best = int(significance.argmax())
    by_chance = math.sqrt(2 * math.log(2 * len(tests) + 4))  # about the largest of so many normal scores
    return (best, float(every[best])) if significance[best] > by_chance else None


def _standardised(statistic: Floats, freedom: int) -> Floats:
    """Wilson and Hilferty's normal score of a χ² value."""
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(statistic / freedom) - 1 + variance) / math.sqrt(variance))


def redundancy_of(series: Floats) -> Floats:
    """How many consecutive values of a centred series, or of each row, are worth one independent value.

    (1 + ρ)/(1 − ρ) sees short memory. The variance of the sums of √n batches sees a slow drift under noise.
    """
    length, power = series.shape[-1], np.square(series).sum(axis=-1) + 1e-300
    correlation = np.clip((series[..., 1:] * series[..., :-1]).sum(axis=-1) / power, 0, 0.995)
    batches = np.add.reduceat(series, np.arange(0, length, math.isqrt(length)), axis=-1)
    return np.asarray(
        np.maximum((1 + correlation) / (1 - correlation), np.square(batches).sum(axis=-1) / power)
    )
