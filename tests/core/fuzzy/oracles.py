"""Slow, plain versions of both fuzzy objectives, which share no code with the product, and reference data."""

import itertools
import json
from pathlib import Path

import numpy as np
from scipy.optimize import differential_evolution

_EXAMPLES = Path(__file__).parents[3] / "examples" / "fuzzy"
_duncan = np.loadtxt(_EXAMPLES / "duncan.csv", delimiter=",", skiprows=1)
_nitrite = np.loadtxt(_EXAMPLES / "nitrite.csv", delimiter=",", skiprows=1)

# The arguments of `fit_fuzzy`, with a row of replicates for each x.
DUNCAN = ("reaction", _duncan[::4, 0], _duncan[:, 1].reshape(6, 4), [(0, 1), (0, 1)])
NITRITE = ("inhibition", _nitrite[:, 0], _nitrite[:, 1:], [(50_000, 100_000), (50, 210), (0, 1)])
NIST = json.loads(Path(__file__).with_name("nist.json").read_text())["sets"]
FIVE_CUTS = (0, 0.25, 0.5, 0.75, 1)


def distances(model, x, replicates, triangles, alpha, points=2):
    """f₁ and f₂, with the range taken over a grid of so many points a parameter: two are the corners.

    `triangles` has shape (p, 3, candidates), and `alpha` is one number or one for each candidate.
    """
    least, median, most = np.quantile(replicates, [0, 0.5, 1], axis=1)
    alpha = np.reshape(alpha, (-1, 1))
    sides = [
        np.linspace(alpha * peak + (1 - alpha) * left, alpha * peak + (1 - alpha) * right, points)
        for left, peak, right in triangles[..., None]
    ]
    values = np.array([model(x, *theta) for theta in itertools.product(*sides)])
    f1 = np.abs(alpha * median + (1 - alpha) * least - values.min(axis=0)).sum(axis=-1)
    f2 = np.abs(alpha * median + (1 - alpha) * most - values.max(axis=0)).sum(axis=-1)
    return np.array([f1, f2])


def joint_objective(model, x, replicates, triangles, points=2):
    triangles = np.reshape(triangles, (len(triangles), 3, -1))
    return np.mean([distances(model, x, replicates, triangles, a, points).sum(0) for a in FIVE_CUTS], axis=0)


def triangles_of(genes, bounds):
    low, high = np.array(bounds, float).T[..., None, None]
    return low + np.sort(genes.reshape(len(bounds), 3, -1), axis=1) * (high - low)


def evolved_objective(model, x, replicates, bounds, tol=1e-7):
    """The least joint objective that SciPy's differential evolution finds."""
    return differential_evolution(
        lambda genes: joint_objective(model, x, replicates, triangles_of(genes, bounds)),
        [(0, 1)] * 3 * len(bounds),
        recombination=0.95,
        tol=tol,
        rng=0,
        vectorized=True,
        updating="deferred",
        polish=False,
    ).fun


def squared_distances(x, y, anchor, slopes):
    """Dᵢ for each slope, by Gauss–Legendre quadrature over the cuts of triangles or trapezoids."""
    nodes, weights = np.polynomial.legendre.leggauss(3)
    heights = (nodes + 1) / 2

    def cuts(rows):
        rows = np.array(rows, float)[..., None]
        return (
            np.array([rows[:, 0], rows[:, -1]]) * (1 - heights)
            + np.array([rows[:, 1], rows[:, -2]]) * heights
        )

    predicted = np.sort(anchor[1] + np.reshape(slopes, (-1, 1, 1, 1)) * (cuts(x) - anchor[0]), axis=1)
    return np.square(predicted - cuts(y)).sum(axis=1) @ weights / 2


def pairwise_objective(x, y, anchor, slopes):
    errors = squared_distances(x, y, anchor, slopes)
    return np.abs(errors[:, :, None] - errors[:, None, :]).sum(axis=(1, 2)) / 2


def scanned_minimum(objective):
    """The least value over all slopes: a scan of the line's angle, refined around its five best dips."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 4003)[1:-1]
    values = objective(np.tan(angles))
    dips = np.flatnonzero((values <= np.roll(values, 1)) & (values <= np.roll(values, -1)))
    least = values.min()
    for angle in angles[dips[np.argsort(values[dips])[:5]]]:
        for reach in (angles[1] - angles[0]) / 10.0 ** np.arange(11):
            near = np.clip(angle + reach * np.linspace(-1, 1, 21), angles[0], angles[-1])
            refined = objective(np.tan(near))
            angle, least = near[refined.argmin()], min(least, refined.min())
    return least
