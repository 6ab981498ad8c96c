"""Between rebuilds, adds the newest samples to the sums of the nodes that are due, and solves those again."""

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import entry, kernel, unchecked
from streamest.piecewise.shrinkage import Workspace, new_workspace, solve
from streamest.piecewise.store import USABLE, Store
from streamest.piecewise.sums import BLOCK, accumulate, new_block, share_in
from streamest.piecewise.tree import ROOT, Tree

_MOST_SEARCHED = 512  # samples in one call
_LEAST_SPREAD = 0.01  # added to Σ zzᵀ, which collinear inputs would leave singular


class Upkeep:
    """The scratch for one tree."""

    def __init__(self, tree: Tree, sums: Floats, penalties: Floats) -> None:
        scratch = new_workspace(tree), new_block(tree), np.empty(BLOCK, np.int64), np.empty(BLOCK)
        self._arrays = tree, sums, penalties, *scratch

    def advance(self, store: Store, learned: int, precision: Floats) -> bool:
        """Add one block of samples to the first node that is due, and solve it if few were left.

        Gives whether any node is still due.
        """
        return _advance(store, learned, precision, *self._arrays)


@unchecked
@entry
def _advance(
    store: Store,
    learned: int,
    precision: Floats,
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
        slot = store.slots[born % len(store.slots)]
        if store.samples[slot].born == born and store.samples[slot].standing == USABLE:
            slots[count], shares[count] = slot, share_in(tree.nodes, node, store.columns, slot)
            count += shares[count] > 0
        born += 1
    accumulate(tree, node, store.columns, slots[:count], shares, sums[node], block)
    record.since = born
    if born == learned and count <= BLOCK // 2:
        solve(tree, node, sums[node], penalties[node], work, 0.0)
        if node == ROOT:
            set_precision(sums[ROOT], precision)
    return _first_due(tree) >= 0


@kernel
def _first_due(tree: Tree) -> int:
    """Parents come before their children. Gives −1 for none."""
    for node in range(len(tree.nodes)):
        if tree.nodes[node].waiting >= 1:
            return node
    return -1


@entry
def set_precision(sums: Floats, precision: Floats) -> None:
    """(Σ zzᵀ)⁻¹ by Gauss–Jordan elimination, where Σ zzᵀ is the top left corner of the root's sums."""
    size = len(precision)
    for i in range(size):
        for k in range(size):
            precision[i, k] = sums[max(i, k), min(i, k)]
        precision[i, i] += _LEAST_SPREAD + 1e-9 * sums[i, i]
    for pivot in range(size):
        scale, precision[pivot, pivot] = 1 / precision[pivot, pivot], 1.0
        for k in range(size):
            precision[pivot, k] *= scale
        for i in range(size):
            if i != pivot:
                factor, precision[i, pivot] = precision[i, pivot], 0.0
                for k in range(size):
                    precision[i, k] -= factor * precision[pivot, k]
