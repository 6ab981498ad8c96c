"""Türkşen's procedure: NSGA-II many times, TOPSIS in each run, and fuzzy c-means on the chosen α."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.errors import UserError
from streamest.fuzzy.curve import Curve
from streamest.fuzzy.joint import Progress
from streamest.fuzzy.nsga import evolve
from streamest.fuzzy.ranges import RuleName, true_range
from streamest.fuzzy.triangles import Interval, cut

_UNDEFINED = 1e100  # the cost where the model is not finite
_BLOCK = 60_000  # predictions in one call of the model: few enough to stay in the processor's cache
_MOST_MEMBERS = 1_000_000


@dataclass(frozen=True)
class PaperOptions:
    """The size of the search. The defaults are the paper's, which gives its second example 70 generations."""

    runs: int = 300
    population: int = 70
    generations: int = 50
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in {"runs": 3, "population": 4, "generations": 0, "seed": 0}.items():
            if getattr(self, name) < least:
                raise UserError(f"{name} must be at least {least}, not {getattr(self, name)}")
        if self.runs * self.population > _MOST_MEMBERS or self.population > 10_000:
            raise UserError(f"the population is at most 10,000, and runs × population {_MOST_MEMBERS:,}")


class Compromises(NamedTuple):
    """The solution that TOPSIS chose in each run, and how they cluster. Cluster 1 is the middle one."""

    alphas: Floats  # (runs,)
    triangles: Floats  # (runs, p, 3)
    intervals: Floats  # (runs, p, 2): the triangles cut at each run's own α
    costs: Floats  # (runs, 2): f₁ and f₂
    clusters: Ints  # (runs,): 0, 1 or 2, from the lowest α to the highest
    centres: Floats  # (3,): each cluster's α
    fronts: list[Floats]  # each run's Pareto front, as rows (f₁, f₂) in order of f₁

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.clusters, minlength=3)


def find_compromises(
    curve: Curve, observed: Floats, rule: RuleName, options: PaperOptions, progress: Progress | None
) -> Compromises:
    if not np.isfinite(curve.bounds).all():
        raise UserError("the paper's method draws parameters between their bounds: give finite ones for each")
    shape = (3 * len(curve.bounds) + 1, options.runs, options.population)
    generations = evolve(partial(_cost, curve, observed, rule), shape, np.random.default_rng(options.seed))
    for done in range(options.generations + 1):
        genes, costs, fronts = next(generations)
        if progress:
            progress(done + 1, options.generations + 1)
    chosen, runs = topsis(costs, fronts == 0), np.arange(options.runs)
    if (costs[:, runs, chosen] == _UNDEFINED).any():
        raise UserError("the model is not finite at every x over most of the bounds: narrow them")
    triangles, alphas = _decode(curve, genes[:, runs, chosen])
    triangles = triangles.transpose(1, 0, 2)
    centres, memberships = c_means(alphas, np.quantile(alphas, [1 / 6, 1 / 2, 5 / 6]))
    pareto = [np.unique(costs[:, run, fronts[run] == 0].T, axis=0) for run in runs]
    intervals, clusters = cut(triangles, alphas[:, None]).ends, memberships.argmax(axis=0)
    return Compromises(alphas, triangles, intervals, costs[:, runs, chosen].T, clusters, centres, pareto)


def deviations(curve: Curve, observed: Floats, rule: RuleName, box: Interval, alphas: Floats) -> Floats:
    """f₁ and f₂, in shape (2, boxes), for boxes with ends of shape (p, boxes) and an α for each."""
    count, ends = len(box.lower), np.array(list(box))
    # With the boxes along the last axis, NumPy's inner loops are long.
    upright = curve._replace(x=curve.x[..., None])
    if rule == "range":
        predicted = true_range(curve, box).values.transpose(0, 2, 1)
    elif rule == "endpoints":
        predicted = upright.at(ends.transpose(1, 0, 2)[:, :, None])
    else:
        # Each parameter's ends get their own axis, so a term in one parameter is computed only twice.
        theta = [ends[:, j].reshape(2, *[1] * (j + 1), -1) for j in range(count)]
        corners = upright.at(theta).reshape(2**count, len(observed), -1)
        predicted = np.array([corners.min(axis=0), corners.max(axis=0)])
    return np.asarray(np.abs(np.array(list(cut(observed[:, None], alphas))) - predicted).sum(axis=1))


def topsis(costs: Floats, allowed: Bools) -> Ints:
    """In each run, the allowed member relatively closest to the ideal. Both costs weigh the same."""
    norms = np.sqrt(np.square(costs).sum(axis=2, keepdims=True, where=allowed))
    scaled = costs / np.where(norms > 0, norms, 1)
    to_ideal = np.hypot(*(scaled - scaled.min(axis=2, keepdims=True, where=allowed, initial=np.inf)))
    to_worst = np.hypot(*(scaled - scaled.max(axis=2, keepdims=True, where=allowed, initial=0)))
    closeness = to_worst / np.maximum(to_ideal + to_worst, 1e-300)
    return np.asarray(np.where(allowed, closeness, -1).argmax(axis=1))


def c_means(values: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """Fuzzy c-means in one dimension, with fuzzifier 2. Gives ascending centres, and the memberships.

    >>> c_means(np.array([0.0, 0, 5, 5]), np.array([1.0, 4]))[0].round(6).tolist()
    [0.0, 5.0]
    """
    for _ in range(1000):
        closeness = 1 / np.maximum(np.square(values - centres[:, None]), 1e-60)
        memberships = closeness / closeness.sum(axis=0)
        previous, centres = centres, np.sort(memberships**2 @ values / (memberships**2).sum(axis=1))
        if np.abs(centres - previous).max() < 1e-12:
            break
    return centres, memberships


def _decode(curve: Curve, genes: Floats) -> tuple[Floats, Floats]:
    """Triangles of shape (p, members, 3), from three genes each in any order, and α from the last gene."""
    a, b, c = genes[:-1].reshape(3, len(curve.bounds), -1)
    lesser, greater = np.minimum(a, b), np.maximum(a, b)
    ordered = np.array(
        [np.minimum(lesser, c), np.maximum(lesser, np.minimum(greater, c)), np.maximum(greater, c)]
    )
    low, high = curve.bounds.T[..., None]
    return np.moveaxis(low + ordered * (high - low), 0, -1), genes[-1]


def _cost(curve: Curve, observed: Floats, rule: RuleName, genes: Floats) -> Floats:
    flat = genes.reshape(len(genes), -1)
    size = max(1, _BLOCK // (len(observed) << len(curve.bounds)))
    costs = np.empty((2, flat.shape[1]))
    for first in range(0, flat.shape[1], size):
        triangles, alphas = _decode(curve, flat[:, first : first + size])
        costs[:, first : first + size] = deviations(curve, observed, rule, cut(triangles, alphas), alphas)
    return np.where((costs < _UNDEFINED).all(axis=0), costs, _UNDEFINED).reshape(2, *genes.shape[1:])
