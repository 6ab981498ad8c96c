"""Solves a node's polynomial, with each coefficient shrunk towards the parent's by a learned penalty.

With G and b the node's normal equations and β₀ the parent's polynomial, the change δ = β − β₀ solves
(G + Λ)δ = b − Gβ₀. The penalties Λ follow MacKay's evidence updates, so a term that the samples do not
support keeps the parent's value, or 0 at the root. That is how idle and collinear inputs drop out.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import entry, kernel
from streamest.online import least_squares
from streamest.piecewise.tree.nodes import ROOT, Tree

CONSTANT, LINEAR, SQUARE, CUBE, PRODUCT = range(5)

_KINSHIP = 0.3  # a term's penalty is drawn towards those of its kind, as by this many observed coefficients
_RESOLUTION = 1e-13  # the smallest share of the target's variance that the sums can tell from rounding
_PENALTY_RANGE = (1e-9, 1e3)  # for each sample


class Workspace(NamedTuple):
    kinds: Ints  # of each term
    factor: Floats
    prior: Floats
    pull: Floats  # b − Gβ₀
    change: Floats
    determined: Floats  # γ: how far the samples, and not the penalty, set each coefficient
    column: Floats


def new_workspace(tree: Tree) -> Workspace:
    kinds = _kinds(tree.frames.shape[1], len(tree.curved))
    return Workspace(kinds, np.empty((len(kinds), len(kinds))), *(np.empty(len(kinds)) for _ in range(5)))


@cache
def _kinds(inputs: int, curved: int) -> Ints:
    kinds = [CONSTANT] + [LINEAR] * inputs
    for earlier in range(curved):
        kinds += [SQUARE, CUBE] + [PRODUCT] * earlier
    return np.array(kinds)


@entry
def solve(tree: Tree, node: int, sums: Floats, penalties: Floats, work: Workspace, redundancy: float) -> None:
    """Set the node's coefficients and error. Given a `redundancy`, also move the penalties one update on."""
    terms, samples, record = len(penalties), sums[0, 0], tree.nodes[node]
    _inherit(tree, node, work.prior)
    unexplained = sums[terms, terms]
    for k in range(terms):
        work.pull[k] = sums[terms, k]
        for other in range(terms):
            work.pull[k] -= sums[max(k, other), min(k, other)] * work.prior[other]
        unexplained -= work.prior[k] * (sums[terms, k] + work.pull[k])

    _penalised_solution(sums, penalties, work)
    used = 0.0
    for k in range(terms):
        unexplained -= work.change[k] * (work.pull[k] + penalties[k] * work.change[k])
        used += work.determined[k]
        tree.coefficients[node, k] = work.prior[k] + work.change[k]
    tree.coefficients[node, 0] += record.mean
    # A fit through very few samples leaves no residuals, so it counts one of the error that it started from.
    started_from = sums[terms, terms] / samples if node == ROOT else tree.nodes[record.parent].error ** 2
    doubt = min(1.0, used / samples) ** (8 if node == ROOT else 1) * started_from
    unexplained = max(unexplained, _RESOLUTION * sums[terms, terms])
    variance = (unexplained + doubt) / max(samples - used, 1.0)
    record.samples, record.waiting, record.error = samples, 0.0, math.sqrt(variance)
    if redundancy and variance > 0:
        _update_penalties(penalties, work, variance, samples, redundancy, node == ROOT)


@kernel
def _inherit(tree: Tree, node: int, prior: Floats) -> None:
    """The parent's polynomial in this node's scores: substitute z_parent = shift + stretch × z."""
    for k in range(len(prior)):
        prior[k] = 0.0
    if node == ROOT:
        return
    parent = tree.nodes[node].parent
    old = tree.coefficients[parent]
    prior[0] = old[0] - tree.nodes[node].mean
    inputs = tree.frames.shape[1]
    for j in range(inputs):
        shift, stretch = _substitution(tree, node, j)
        prior[0] += old[1 + j] * shift
        prior[1 + j] = old[1 + j] * stretch
    term = 1 + inputs
    for a in range(len(tree.curved)):
        j = tree.curved[a]
        shift, stretch = _substitution(tree, node, j)
        square, cube = old[term], old[term + 1]
        prior[0] += shift * shift * (square + cube * shift)
        prior[1 + j] += stretch * shift * (2 * square + 3 * cube * shift)
        prior[term] = stretch * stretch * (square + 3 * cube * shift)
        prior[term + 1] = stretch * stretch * stretch * cube
        for b in range(a):
            other_shift, other_stretch = _substitution(tree, node, tree.curved[b])
            product = old[term + 2 + b]
            prior[0] += product * shift * other_shift
            prior[1 + j] += product * stretch * other_shift
            prior[1 + tree.curved[b]] += product * shift * other_stretch
            prior[term + 2 + b] = product * stretch * other_stretch
        term += 2 + a


@kernel
def _substitution(tree: Tree, node: int, j: int) -> tuple[float, float]:
    own, parent = tree.frames[node, j], tree.frames[tree.nodes[node].parent, j]
    stretch = parent.per_unit / own.per_unit if own.per_unit else 0.0
    return (own.centre - parent.centre) * parent.per_unit, stretch


@kernel
def _penalised_solution(sums: Floats, penalties: Floats, work: Workspace) -> None:
    """δ = (G + Λ)⁻¹ pull and γ = 1 − Λ diag (G + Λ)⁻¹."""
    terms, factor = len(penalties), work.factor
    for i in range(terms):
        for k in range(i):
            factor[i, k] = sums[i, k]
        factor[i, i], work.change[i] = sums[i, i] + penalties[i], work.pull[i]
    least_squares.factorise(factor, terms)
    least_squares.solve(factor, work.change, terms)
    for k in range(terms):
        variance = least_squares.inverse_diagonal(factor, k, terms, work.column)
        work.determined[k] = max(0.0, 1 - penalties[k] * variance)


@kernel
def _update_penalties(
    penalties: Floats, work: Workspace, variance: float, samples: float, redundancy: float, root: bool
) -> None:
    """λ = σ²(γ + a) / (δ² + a·σ²/λ̄), where λ̄ is the geometric mean penalty of the term's kind."""
    for kind in range(LINEAR if root else CONSTANT, PRODUCT + 1):
        logarithms, members = 0.0, 0
        for k in range(len(penalties)):
            if work.kinds[k] == kind:
                logarithms += math.log(penalties[k])
                members += 1
        typical = math.exp(logarithms / max(members, 1))
        # Errors that persist make each sample weaker evidence. The root's plane is spared, or a slow plant's
        # lagged inputs, which differ little but matter, would be shrunk away.
        noise = variance if root and kind == LINEAR else variance * redundancy
        for k in range(len(penalties)):
            if work.kinds[k] == kind:
                penalty = (work.determined[k] + _KINSHIP) / (work.change[k] ** 2 / noise + _KINSHIP / typical)
                penalties[k] = min(max(penalty, _PENALTY_RANGE[0] * samples), _PENALTY_RANGE[1] * samples)
