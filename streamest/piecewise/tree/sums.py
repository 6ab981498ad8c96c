"""Passes over a node's samples: which they are, how they spread, and their normal equations."""

import math

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.compiled import entry, kernel, unchecked, vector_kernel
from streamest.online.least_squares import dot
from streamest.piecewise.tree.nodes import ROOT, Tree, right_share

BLOCK = 64  # samples whose terms are laid out at once, so that their sums use SIMD
SPREAD = np.dtype([(name, np.float64) for name in ("weight", "first", "second", "low", "high")])
_NARROWEST = 0.05  # a child's scale, as a share of its parent's


@kernel
def share_in(nodes: Records, node: int, columns: Floats, slot: int) -> float:
    share = 1.0
    while node != ROOT and share > 0:
        parent = nodes[nodes[node].parent]
        right = right_share(parent, columns[parent.input, slot])
        share *= 1 - right if node == parent.left else right
        node = nodes[node].parent
    return share


@unchecked
@entry
def gather(
    nodes: Records, node: int, columns: Floats, weights: Floats, candidates: Ints, slots: Ints, shares: Floats
) -> int:
    """List the `candidates` that `node` has a share in, as `slots` and weighted `shares`. Gives how many."""
    count = 0
    for slot in candidates:
        slots[count], shares[count] = slot, weights[slot] * share_in(nodes, node, columns, slot)
        count += shares[count] > 0
    return count


@unchecked
@entry
def spread(columns: Floats, origin: int, slots: Ints, shares: Floats, totals: Records) -> None:
    """Add the samples to each column's `SPREAD`, measured from the sample in slot `origin`."""
    for j in range(len(columns)):
        weight = first = second = 0.0
        low, high = totals[j].low, totals[j].high
        for i in range(len(slots)):
            value = columns[j, slots[i]] - columns[j, origin]
            weight += shares[i]
            first += shares[i] * value
            second += shares[i] * value * value
            low, high = min(low, value), max(high, value)
        totals[j].weight += weight
        totals[j].first += first
        totals[j].second += second
        totals[j].low, totals[j].high = low, high


@unchecked
@entry
def set_frame(tree: Tree, node: int, columns: Floats, origin: int, totals: Records) -> None:
    """Give a node its standard scores and its mean target, from the `spread` of all its samples."""
    record, inputs = tree.nodes[node], len(columns) - 1
    record.mean = columns[inputs, origin] + totals[inputs].first / totals[inputs].weight
    for j in range(inputs):
        frame, total = tree.frames[node, j], totals[j]
        mean = total.first / total.weight
        variance = total.second / total.weight - mean**2
        per_unit = 1 / math.sqrt(variance) if variance > 0 else 0.0
        if node != ROOT:
            sharpest = tree.frames[record.parent, j].per_unit / _NARROWEST
            per_unit = min(per_unit, sharpest) if per_unit else sharpest
        frame.centre, frame.per_unit = columns[j, origin] + mean, per_unit
        frame.low, frame.high = (total.low - mean) * per_unit, (total.high - mean) * per_unit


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
        _add_products(block, size, sums)


@vector_kernel
def _add_products(block: Floats, size: int, sums: Floats) -> None:
    """Four of a row's products a pass, which share their loads."""
    for row in range(len(sums)):
        own, whole = block[row], (row + 1) // 4 * 4
        for first in range(0, whole, 4):
            a, b, c, d = block[first], block[first + 1], block[first + 2], block[first + 3]
            with_a = with_b = with_c = with_d = 0.0
            for i in range(size):
                with_a += own[i] * a[i]
                with_b += own[i] * b[i]
                with_c += own[i] * c[i]
                with_d += own[i] * d[i]
            for offset, product in enumerate((with_a, with_b, with_c, with_d)):
                sums[row, first + offset] += product
        for column in range(whole, row + 1):
            sums[row, column] += dot(own, block[column], size)


@vector_kernel
def _multiply(a: Floats, b: Floats, c: Floats, product: Floats, length: int) -> None:
    for i in range(length):
        product[i] = a[i] * b[i] * c[i]


def new_block(tree: Tree) -> Floats:
    return np.empty((tree.coefficients.shape[1] + 1 + tree.frames.shape[1], BLOCK))
