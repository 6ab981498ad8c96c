"""Grows a tree from samples in time order, always splitting next where there is most to gain."""

import heapq
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Ints
from streamest.piecewise.shrinkage import LINEAR, new_workspace, solve
from streamest.piecewise.slices import Work, pieces
from streamest.piecewise.splitting import best_split, new_tests, redundancy_of, score_residuals
from streamest.piecewise.sums import SPREAD, accumulate, gather, new_block, spread
from streamest.piecewise.tree import MOST_NODES, ROOT, Tree, new_tree, term_count

_BAND = 0.5  # a border's reach to each side, in the node's standard deviations
_FEWEST_TO_SPLIT = 30
_NARROWEST = 0.05  # a child's scale, as a share of its parent's
_PENALTY_UPDATES = 5  # and twice as many at the root, which has no parent to start from


class Fit(NamedTuple):
    """A tree, and what it takes to solve each node again when more samples come."""

    tree: Tree
    sums: Floats  # node × (terms + 1)²
    penalties: Floats  # node × term


def empty_fit(inputs: int) -> Fit:
    """A root with no samples, which gives no answer."""
    return Fit(new_tree(inputs, np.zeros(0, np.int64), 1), np.zeros((1, 0, 0)), np.zeros((1, 0)))


def curved_inputs(relevance: Floats) -> Ints:
    """The inputs that get squares, cubes and products: all of a few, or the most relevant of many."""
    most = 8 if len(relevance) <= 12 else 6
    return np.sort(np.argsort(-relevance, kind="stable")[:most])


def grow(columns: Floats, curved: Ints, inertia: float) -> Work[Fit]:
    """`inertia` is the redundancy of the slowest input: errors that persist mislead only while inputs do."""
    grower = _Grower(columns, curved, inertia)
    yield from grower.fit_node(ROOT, np.arange(columns.shape[1]), 1.0)
    tree, count = grower.tree, 1
    while grower.candidates and count + 2 <= len(tree.nodes):
        _, node, along, slots, redundancy = heapq.heappop(grower.candidates)
        frame, record = tree.frames[node, along], tree.nodes[node]
        record["left"], record["input"] = count, along
        record["threshold"], record["band"] = frame["centre"], _BAND / frame["per_unit"]
        for child in (count, count + 1):
            tree.nodes["parent"][child] = node
            yield from grower.fit_node(child, slots, redundancy)
        count += 2
    kept = Tree(
        tree.nodes[:count].copy(), tree.frames[:count].copy(), tree.coefficients[:count].copy(), curved
    )
    return Fit(kept, np.array(grower.sums), np.array(grower.penalties))


class _Grower:
    def __init__(self, columns: Floats, curved: Ints, inertia: float) -> None:
        self.columns, self.inertia, self.inputs = columns, inertia, len(columns) - 1
        self.terms = term_count(self.inputs, len(curved))
        # No more coefficients than samples.
        self.tree = new_tree(self.inputs, curved, min(MOST_NODES, 1 + columns.shape[1] // max(8, self.terms)))
        self.block, self.work = new_block(self.tree), new_workspace(self.tree)
        self.sums: list[Floats] = []
        self.penalties: list[Floats] = []
        self.candidates: list[tuple[float, int, int, Ints, float]] = []

    def fit_node(self, node: int, parents_slots: Ints, redundancy: float) -> Work[None]:
        slots, shares = yield from self._members(node, parents_slots)
        yield from self._frame(node, slots, shares)
        sums = np.zeros((self.terms + 1, self.terms + 1))
        for piece, cost in pieces(len(slots), 0.02 + self.terms**2 / 8000):
            accumulate(self.tree, node, self.columns, slots[piece], shares[piece], sums, self.block)
            yield cost
        penalties = np.where(self.work.kinds <= LINEAR, 1.0, 10.0)
        if node == ROOT:
            penalties[0] = 0
        self.sums.append(sums)
        self.penalties.append(penalties)
        yield from self._solve(node, redundancy)
        if node == ROOT or sums[0, 0] >= _FEWEST_TO_SPLIT:
            yield from self._look_for_split(node, slots, shares)

    def _members(self, node: int, candidates: Ints) -> Work[tuple[Ints, Floats]]:
        slots, shares, count = candidates.copy(), np.empty(len(candidates)), 0
        for piece, cost in pieces(len(candidates), 0.015):
            run = candidates[piece]
            slots[count : count + len(run)] = run
            count += gather(
                self.tree.nodes, node, self.columns, slots[count : count + len(run)], shares[count:]
            )
            yield cost
        return slots[:count], shares[:count]

    def _frame(self, node: int, slots: Ints, shares: Floats) -> Work[None]:
        origin, totals = self.columns[:, slots[0]].copy(), np.zeros(len(self.columns), SPREAD)
        for piece, cost in pieces(len(slots), 0.002 * len(self.columns)):
            spread(self.columns, slots[piece], shares[piece], origin, totals)
            yield cost
        weight = shares.sum()
        mean = totals["first"] / weight
        deviation = np.sqrt(np.maximum(totals["second"] / weight - mean**2, 0))[:-1]
        per_unit = 1 / np.where(deviation > 0, deviation, np.inf)
        if node != ROOT:
            sharpest = self.tree.frames["per_unit"][self.tree.nodes["parent"][node]] / _NARROWEST
            per_unit = np.where(per_unit > 0, np.minimum(per_unit, sharpest), sharpest)
        frame, centre = self.tree.frames[node], origin + mean
        frame["centre"], frame["per_unit"], self.tree.nodes["mean"][node] = centre[:-1], per_unit, centre[-1]
        for edge in ("low", "high"):
            frame[edge] = (totals[edge] - mean)[:-1] * per_unit
        yield 30

    def _solve(self, node: int, redundancy: float) -> Work[None]:
        for update in reversed(range(_PENALTY_UPDATES * (2 if node == ROOT else 1) + 1)):
            solve(
                self.tree,
                node,
                self.sums[node],
                self.penalties[node],
                self.work,
                redundancy if update else 0.0,
            )
            yield 3 + self.terms**2 / 100

    def _look_for_split(self, node: int, slots: Ints, shares: Floats) -> Work[None]:
        tests, residuals, work = new_tests(self.tree), np.empty(len(slots)), np.empty((2, self.inputs))
        for piece, cost in pieces(len(slots), 0.03 + tests.size / 1500):
            score_residuals(
                self.tree, node, self.columns, slots[piece], shares[piece], residuals[piece], tests, work
            )
            yield cost
        redundancy = min(self.inertia, float(redundancy_of(residuals)))
        if node == ROOT and redundancy > 2:
            yield from self._solve(node, redundancy)
        # The full redundancy would forbid a slow plant any split. If one misleads, the blend undoes it.
        split = best_split(tests, redundancy**0.5)
        if split and self._can_split(node, split[0]):
            along, excess = split
            gain = excess * self.tree.nodes["error"][node] ** 2
            heapq.heappush(self.candidates, (-gain, node, along, slots, redundancy))
        yield 40 + len(slots) / 200

    def _can_split(self, node: int, along: int) -> bool:
        """Whether samples lie clear of the border on some side, and enough is left to explain."""
        frame, nodes = self.tree.frames[node, along], self.tree.nodes
        spread_of_target = np.sqrt(self.sums[ROOT][-1, -1] / nodes["samples"][ROOT])
        return bool(
            nodes["samples"][node] >= _FEWEST_TO_SPLIT
            and frame["high"] - frame["low"] > 2 * _BAND
            and nodes["error"][node] > 1e-4 * spread_of_target
        )
