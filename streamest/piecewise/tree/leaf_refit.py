"""Between rebuilds, adds the newest samples to the sums of the nodes that are due, and solves those again."""

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.online.least_squares import factorise
from streamest.piecewise.store import Store, slot_of
from streamest.piecewise.tree.nodes import ROOT, STALE_SHARE, Tree, route
from streamest.piecewise.tree.shrinkage import Workspace, new_workspace, solve
from streamest.piecewise.tree.sums import BLOCK, accumulate, new_block, share_in

_FEWEST_WAITING = 8
_TELLING = 0.2  # the leverage at which one sample is worth a solve
_MOST_SEARCHED = 512  # samples in one call
_LEAST_SPREAD = 0.01  # added to Σ zzᵀ, which collinear inputs would leave singular


class LeafRefit:
    """The scratch for one tree."""

    def __init__(self, tree: Tree, sums: Floats, penalties: Floats) -> None:
        scratch = new_workspace(tree), new_block(tree), np.empty(BLOCK, np.int64), np.empty(BLOCK)
        self._arrays = tree, sums, penalties, *scratch

    def advance(self, store: Store, learned: int, factor: Floats) -> bool:
        """Add one block of samples to the first node that is due, and solve it if none is left.

        Gives whether any node is still due.
        """
        return _advance(store, learned, factor, *self._arrays)


@unchecked
@entry
def _advance(
    store: Store,
    learned: int,
    factor: Floats,
    tree: Tree,
    sums: Floats,
    penalties: Floats,
    work: Workspace,
    block: Floats,
    slots: Ints,
    shares: Floats,
) -> bool:
    node = _first_due(tree)
    if node < 0:
        return False
    record, count = tree.nodes[node], 0
    born = max(record.since, learned - len(store.slots))
    end = min(learned, born + _MOST_SEARCHED)
    while born < end and count < BLOCK:
        slot = slot_of(store, born)
        if slot >= 0:
            slots[count] = slot
            shares[count] = store.samples[slot].weight * share_in(tree.nodes, node, store.columns, slot)
            count += shares[count] > 0
        born += 1
    accumulate(tree, node, store.columns, slots[:count], shares, sums[node], block)
    record.since = born
    if born == learned:
        solve(tree, node, sums[node], penalties[node], work, 0.0)
        if node == ROOT:
            factorise_plane(sums[ROOT], factor)
    return _first_due(tree) >= 0


@kernel
def _first_due(tree: Tree) -> int:
    """Parents come before their children. Gives −1 for none."""
    for node in range(len(tree.nodes)):
        if tree.nodes[node].waiting >= 1:
            return node
    return -1


@entry
def factorise_plane(sums: Floats, factor: Floats) -> None:
    """Factorise Σ zzᵀ, which is the top left corner of the root's sums."""
    inputs = len(factor) - 1
    # With hardly more samples than inputs, the tree relies on a few inputs, and so must its leverage.
    ridge = _LEAST_SPREAD + inputs * min(1.0, inputs / sums[0, 0]) ** 2
    for i in range(len(factor)):
        for k in range(i):
            factor[i, k] = sums[i, k]
        factor[i, i] = sums[i, i] * (1 + 1e-9) + (ridge if i else 0.0)
    factorise(factor, len(factor))


@kernel
def count_as_waiting(nodes: Records, x: Floats, leverage: float, visits: Records) -> bool:
    """Count a new sample in its nodes. Gives whether one of them is due."""
    due = False
    for visit in range(route(nodes, x, visits)):
        node = nodes[visits[visit].node]
        enough = max(STALE_SHARE * node.samples, _FEWEST_WAITING)
        node.waiting += visits[visit].share * (1 / enough + (leverage > _TELLING))
        due |= node.waiting >= 1
    return due
