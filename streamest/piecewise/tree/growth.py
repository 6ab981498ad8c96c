"""Grows a tree from samples in time order, always splitting next where there is most to gain."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import unchecked
from streamest.piecewise.slices import SHORT, Work, pieces
from streamest.piecewise.tree.nodes import MOST_NODES, ROOT, Tree, new_tree, term_count
from streamest.piecewise.tree.shrinkage import LINEAR, new_workspace, solve
from streamest.piecewise.tree.splitting import best_split, new_tests, redundancy_of, score_residuals
from streamest.piecewise.tree.sums import SPREAD, accumulate, gather, new_block, set_frame, spread

_accumulate, _solve = unchecked(accumulate), unchecked(solve)

_BAND = 0.5  # a border's reach to each side, in the node's standard deviations
_FEWEST_TO_SPLIT = 30
_PENALTY_UPDATES = 5  # and twice as many at the root, which has no parent to start from
_PLANE_PENALTY, _CURVE_PENALTY = 1.0, 10.0  # before those updates
_FINEST = 1e-4  # an error below this share of the target's standard deviation is not worth a split
_PERSISTENT = 2.0  # the redundancy from which the root's penalties are learned again
_MOST_CURVED, _CURVED_OF_MANY, _MANY = 8, 6, 12  # inputs


class Fit(NamedTuple):
    """A tree, and what it takes to solve each node again when more samples come."""

    tree: Tree
    sums: Floats  # node × (terms + 1)²
    penalties: Floats  # node × term


def empty_fit(inputs: int) -> Fit:
    """A root with no samples, which gives no answer."""
    return Fit(new_tree(inputs, np.zeros(0, np.int64), 1), np.zeros((1, 0, 0)), np.zeros((1, 0)))


def target_spread(tree: Tree, root_sums: Floats) -> float:
    """The target's standard deviation."""
    return math.sqrt(root_sums[-1, -1] / tree.nodes["samples"][ROOT])


def curved_inputs(relevance: Floats) -> Ints:
    """The inputs that get squares, cubes and products: all of a few, or the most relevant of many."""
    most = _MOST_CURVED if len(relevance) <= _MANY else _CURVED_OF_MANY
    return np.sort(np.argsort(-relevance, kind="stable")[:most])


def grow(columns: Floats, weights: Floats, curved: Ints, inputs_redundancy: float) -> Work[Fit]:
    """Errors that persist mislead only while inputs do, so the slowest input's redundancy limits theirs."""
    yield SHORT
    grower = _Grower(columns, weights, curved, inputs_redundancy)
    yield from grower.fit_node(ROOT, np.arange(columns.shape[1]), 1.0)
    tree, count = grower.tree, 1
    while grower.candidates and count + 2 <= len(tree.nodes):
        yield len(grower.candidates)
        _, node, along, slots, redundancy = heapq.heappop(grower.candidates)
        frame, record = tree.frames[node, along], tree.nodes[node]
        record["left"], record["input"] = count, along
        record["threshold"], record["band"] = frame["centre"], _BAND / frame["per_unit"]
        for child in (count, count + 1):
            tree.nodes["parent"][child] = node
            yield from grower.fit_node(child, slots, redundancy)
        count += 2
    yield count * grower.terms**2
    kept = Tree(
        tree.nodes[:count].copy(), tree.frames[:count].copy(), tree.coefficients[:count].copy(), curved
    )
    return Fit(kept, np.array(grower.sums), np.array(grower.penalties))


class _Grower:
    def __init__(self, columns: Floats, weights: Floats, curved: Ints, most_redundancy: float) -> None:
        self.columns, self.weights, self.most_redundancy = columns, weights, most_redundancy
        self.inputs = len(columns) - 1
        self.terms = term_count(self.inputs, len(curved))
        # No more coefficients than samples.
        self.tree = new_tree(self.inputs, curved, min(MOST_NODES, 1 + columns.shape[1] // max(8, self.terms)))
        self.block, self.work = new_block(self.tree), new_workspace(self.tree)
        self.first_penalties = np.where(self.work.kinds <= LINEAR, _PLANE_PENALTY, _CURVE_PENALTY)
        self.sums: list[Floats] = []
        self.penalties: list[Floats] = []
        self.candidates: list[tuple[float, int, int, Ints, float]] = []

    def fit_node(self, node: int, parents_slots: Ints, redundancy: float) -> Work[None]:
        slots, shares = yield from self._members(node, parents_slots)
        yield from self._frame(node, slots, shares)
        sums = np.zeros((self.terms + 1, self.terms + 1))
        for piece, size in pieces(len(slots), self.terms):
            yield size
            _accumulate(self.tree, node, self.columns, slots[piece], shares[piece], sums, self.block)
        penalties = self.first_penalties.copy()
        if node == ROOT:
            penalties[0] = 0
        self.sums.append(sums)
        self.penalties.append(penalties)
        yield from self._solve(node, redundancy)
        if node == ROOT or self._worth_splitting(node):
            yield from self._look_for_split(node, slots, shares)

    def _members(self, node: int, candidates: Ints) -> Work[tuple[Ints, Floats]]:
        slots, shares, count = np.empty_like(candidates), np.empty(len(candidates)), 0
        for piece, size in pieces(len(candidates), len(self.columns)):
            yield size
            count += gather(
                self.tree.nodes,
                node,
                self.columns,
                self.weights,
                candidates[piece],
                slots[count:],
                shares[count:],
            )
        return slots[:count], shares[:count]

    def _frame(self, node: int, slots: Ints, shares: Floats) -> Work[None]:
        origin, totals = int(slots[0]), np.zeros(len(self.columns), SPREAD)
        for piece, size in pieces(len(slots), len(self.columns)):
            yield size
            spread(self.columns, origin, slots[piece], shares[piece], totals)
        yield len(totals)
        set_frame(self.tree, node, self.columns, origin, totals)

    def _solve(self, node: int, redundancy: float) -> Work[None]:
        sums, penalties = self.sums[node], self.penalties[node]
        for updates_left in reversed(range(_PENALTY_UPDATES * (2 if node == ROOT else 1) + 1)):
            yield 2 * sums.size  # and its factor
            _solve(self.tree, node, sums, penalties, self.work, redundancy if updates_left else 0.0)

    def _look_for_split(self, node: int, slots: Ints, shares: Floats) -> Work[None]:
        tests, residuals = new_tests(self.tree), np.empty(len(slots))
        for piece, size in pieces(len(slots), tests.sums[:, 0].size):
            yield size
            score_residuals(
                self.tree, node, self.columns, slots[piece], shares[piece], residuals[piece], tests
            )
        yield len(slots) + tests.sums.size
        redundancy = min(self.most_redundancy, redundancy_of(residuals))
        if node == ROOT and redundancy > _PERSISTENT:
            yield from self._solve(node, redundancy)
        # The full redundancy would forbid a slow plant any split. If one misleads, the stack undoes it.
        along, excess = best_split(tests, redundancy**0.5)
        frame = self.tree.frames[node, along]
        clear_of_border = frame["high"] - frame["low"] > 2 * _BAND
        if excess and clear_of_border and self._worth_splitting(node):
            gain = excess * self.tree.nodes["error"][node] ** 2
            heapq.heappush(self.candidates, (-gain, node, along, slots, redundancy))

    def _worth_splitting(self, node: int) -> bool:
        """Whether the tree has room, the node has the samples, and enough is left to explain."""
        record, room = self.tree.nodes[node], len(self.tree.nodes) - len(self.sums)
        finest = _FINEST * target_spread(self.tree, self.sums[ROOT])
        return bool(room >= 2 and record["samples"] >= _FEWEST_TO_SPLIT and record["error"] > finest)
