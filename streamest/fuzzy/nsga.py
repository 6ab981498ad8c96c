"""NSGA-II (Deb et al., 2002) for two objectives, with many independent runs advanced as one array.

Genes lie in [0, 1], in arrays of shape (genes, runs, members). Costs have shape (2, runs, members).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamest.core.arrays import Floats, Ints

Scalar = TypeVar("Scalar", bound=np.generic)

_CROSSOVER = 0.9  # for each pair of parents
_MUTATION = 0.01  # for each gene
_EXPONENT = 1 / 21  # both operators have a distribution index of 20


class Population(NamedTuple):
    """In each run the members are in order of merit: by front, and then the least crowded first."""

    genes: Floats
    costs: Floats
    fronts: Ints


def evolve(
    cost: Callable[[Floats], Floats], shape: tuple[int, int, int], random: np.random.Generator
) -> Iterator[Population]:
    """Random populations, and then each generation in turn, without end."""
    genes = random.random(shape)
    population = _fittest(genes, cost(genes), shape[2])
    while True:
        yield population
        children = _breed(population.genes, random)
        genes = np.concatenate([population.genes, children], axis=2)
        population = _fittest(genes, np.concatenate([population.costs, cost(children)], axis=2), shape[2])


def rank(costs: Floats, needed: int) -> tuple[Ints, Ints]:
    """The best `needed` members of each run in order of merit, and their fronts, counted from 0.

    Taken in order of the first cost, a member is undominated just when its second is the least so far. A copy
    counts as dominated by its original, which keeps copies from filling a front.
    """
    order = np.lexsort(costs[::-1])
    second = _pick(costs[1], order).T.copy()
    fronts = np.zeros(second.shape, np.int16)
    least = np.full((len(second) + 1, second.shape[1]), np.inf)
    while (second < np.inf).sum(axis=0).max() > len(second) - needed:
        np.minimum.accumulate(second, out=least[1:])
        second[second < least[:-1]] = np.inf
        fronts += second < np.inf
    by_front = np.argsort(fronts.T, kind="stable")
    order, ranks = _pick(order, by_front), _pick(fronts.T, by_front).astype(np.int64)
    best = np.argsort(ranks + 1 / (2 + _crowding(_pick(costs, order), ranks)))[:, :needed]
    return _pick(order, best), _pick(ranks, best)


def _crowding(costs: Floats, fronts: Ints) -> Floats:
    """Each member's distance between its neighbours, for fronts laid end to end, each in order."""
    first = (np.diff(fronts, prepend=-1) != 0).ravel()
    last, flat = np.roll(first, -1), costs.reshape(2, -1)
    spans = np.repeat(
        flat[:, last] - flat[:, first], np.flatnonzero(last) - np.flatnonzero(first) + 1, axis=1
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        distance = ((np.roll(flat, -1, axis=1) - np.roll(flat, 1, axis=1)) / spans).sum(axis=0)
    return np.where(first | last, np.inf, np.fmax(distance, 0)).reshape(fronts.shape)


def _fittest(genes: Floats, costs: Floats, members: int) -> Population:
    best, fronts = rank(costs, members)
    return Population(_pick(genes, best), _pick(costs, best), fronts)


def _breed(genes: Floats, random: np.random.Generator) -> Floats:
    """Binary tournaments, simulated binary crossover and polynomial mutation."""
    _, runs, members = genes.shape
    pairs = (members + 1) // 2
    mothers, fathers = (
        _pick(genes, drawn.min(axis=0)) for drawn in random.integers(members, size=(2, 2, runs, pairs))
    )
    draw = random.random(mothers.shape)
    stretch = np.where(draw <= 0.5, 2 * draw, 0.5 / (1 - draw)) ** _EXPONENT
    # Of a crossed pair's genes, half are left alone, and a quarter go each way round.
    way = random.integers(4, size=mothers.shape, dtype=np.int8)
    crossed = (way < 2) & (random.random((runs, pairs)) < _CROSSOVER)
    shift = crossed * (1 - stretch * (1 - 2 * way)) * (fathers - mothers) / 2
    children = np.concatenate([mothers + shift, fathers - shift], axis=2)[..., :members]
    mutated = random.random(children.shape) < _MUTATION
    draw = random.uniform(-1, 1, mutated.sum())
    children[mutated] += np.sign(draw) * (1 - np.abs(draw) ** _EXPONENT)
    return np.asarray(np.clip(children, 0, 1))


def _pick(values: NDArray[Scalar], members: Ints) -> NDArray[Scalar]:
    """These members of each run. One flat `take` is several times quicker than `take_along_axis`."""
    runs, size = values.shape[-2:]
    flat = values.reshape(*values.shape[:-2], -1)
    return np.asarray(flat.take(members + size * np.arange(runs)[:, None], axis=-1))
