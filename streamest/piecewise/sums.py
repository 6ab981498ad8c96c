"""Passes over a node's samples: which they are, how they spread, and their normal equations."""

import math

import numpy as np

from streamest.arrays import Floats, Ints, Records
from streamest.compiled import entry, unchecked, vector_kernel
from streamest.piecewise.tree import ROOT, Tree, right_share

BLOCK = 64  # samples whose terms are laid out at once, so that their sums use SIMD
SPREAD = np.dtype([(name, np.float64) for name in ("first", "second", "low", "high")])


@vector_kernel
def dot(a: Floats, b: Floats, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += a[i] * b[i]
    return total


@unchecked
@entry
def gather(nodes: Records, node: int, columns: Floats, slots: Ints, shares: Floats) -> int:
    """Move the `slots` that `node` has a share in to the front, and fill in `shares`. Gives their number."""
    count = 0
    for i in range(len(slots)):
        slot, share, child = slots[i], 1.0, node
        while child != ROOT and share > 0:
            parent = nodes[nodes[child].parent]
            right = right_share(parent, columns[parent.input, slot])
            share *= 1 - right if child == parent.left else right
            child = nodes[child].parent
        slots[count], shares[count] = slot, share
        count += share > 0
    return count


@entry
def spread(columns: Floats, slots: Ints, shares: Floats, origin: Floats, totals: Records) -> None:
    """Add the samples to each column's `SPREAD`, measured from `origin`."""
    for j in range(len(columns)):
        first = second = 0.0
        low, high = totals[j].low, totals[j].high
        for i in range(len(slots)):
            value = columns[j, slots[i]] - origin[j]
            first += shares[i] * value
            second += shares[i] * value * value
            low, high = min(low, value), max(high, value)
        totals[j].first += first
        totals[j].second += second
        totals[j].low, totals[j].high = low, high


@unchecked
@entry
def accumulate(
    tree: Tree, node: int, columns: Floats, slots: Ints, shares: Floats, sums: Floats, block: Floats
) -> None:
    """Add Σ share × vvᵀ to the lower triangle of `sums`, where v is a sample's terms and then its target."""
    frame, terms = tree.frames[node], tree.coefficients.shape[1]
    inputs, mean = len(frame), tree.nodes[node].mean
    clipped = block[terms + 1 :]
    for first in range(0, len(slots), BLOCK):
        size = min(BLOCK, len(slots) - first)
        root = block[0]
        for i in range(size):
            root[i] = math.sqrt(shares[first + i])
            block[terms, i] = root[i] * (columns[inputs, slots[first + i]] - mean)
        for j in range(inputs):
            centre, per_unit = frame[j].centre, frame[j].per_unit
            for i in range(size):
                z = (columns[j, slots[first + i]] - centre) * per_unit
                block[1 + j, i], clipped[j, i] = root[i] * z, min(max(z, frame[j].low), frame[j].high)
        term = 1 + inputs
        for a in range(len(tree.curved)):
            own = clipped[tree.curved[a]]
            _multiply(own, own, root, block[term], size)
            _multiply(own, own, own, block[term + 1], size)
            for i in range(size):
                block[term + 1, i] *= root[i]
            for b in range(a):
                _multiply(own, clipped[tree.curved[b]], root, block[term + 2 + b], size)
            term += 2 + a
        for row in range(terms + 1):
            for column in range(row + 1):
                sums[row, column] += dot(block[row], block[column], size)


@vector_kernel
def _multiply(a: Floats, b: Floats, c: Floats, product: Floats, length: int) -> None:
    for i in range(length):
        product[i] = a[i] * b[i] * c[i]


def new_block(tree: Tree) -> Floats:
    return np.empty((tree.coefficients.shape[1] + 1 + tree.frames.shape[1], BLOCK))
