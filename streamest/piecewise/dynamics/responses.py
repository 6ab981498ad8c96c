"""Each input's impulse response, read from the slopes of the Gaussian process at its members.

∂f/∂a = Σᵢ αᵢ P (aᵢ + nᵢ(aᵢ − a)/ℓ²), where nᵢ is the nonlinear term of k(a, aᵢ)
"""

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.estimator import Summary
from streamest.piecewise.dynamics.covariance import LENGTH, project, terms
from streamest.piecewise.dynamics.process import EMPTY, Process
from streamest.piecewise.slices import Work
from streamest.piecewise.summary import REACH, figure, response

_DRAWS = 200
_TAILS = (0.025, 0.975)
_GRID = 4  # dead times and time constants that are tried, for each stretch


def input_filters(process: Process) -> Work[tuple[Floats, Floats]]:
    """For each input, the weighting of its past along which the process varies most. Then each lag's share.

    The mean slope would not do, since it is 0 for an input with an optimum. A filter's weights have absolute
    values that sum to 1, so a filtered input keeps about its own units.
    """
    yield process.precision.size + process.points.size
    points, projected, closeness = _members(process)
    yield process.precision.size + process.points.size
    gradients = _gradients(process, projected, closeness).transpose(1, 0, 2)
    squares = gradients.transpose(0, 2, 1) @ gradients
    # With nothing to go by, the prior's shape decides.
    squares += 1e-9 * process.blocks
    filters = np.empty(points.shape[1:])
    for j, own in enumerate(squares):
        yield 10 * own.size
        filters[j] = np.linalg.eigh(own)[1][:, -1]
    filters /= np.copysign(np.abs(filters).sum(axis=1), filters.sum(axis=1))[:, None]
    reliance = np.sqrt(np.einsum("jll->l", squares)) + 1e-300
    return filters, reliance / reliance.sum()


def describe_responses(process: Process, delays: Floats) -> list[Summary]:
    """Each input's gain, importance, dead time and time constant, with intervals from the posterior."""
    points, projected, closeness = _members(process)
    gradients, spreads = _gradients(process, projected, closeness), process.scaling.spreads
    centred, random = points - points.mean(axis=0), np.random.default_rng(0)
    lags, listed = _FirstOrderLags(delays), []
    for j, covariance in enumerate(_covariances_of_mean_slopes(process, projected, closeness)):
        if not np.ptp(points[:, j]) > 1e-3:
            listed.append(response())
            continue
        mean = gradients[:, j].mean(axis=0)
        variances, directions = np.linalg.eigh(covariance)
        deviations = random.normal(size=(_DRAWS, len(mean))) * np.sqrt(variances.clip(0)) @ directions.T
        gain, reach = mean.sum(), REACH * np.sqrt(max(covariance.sum(), 0.0))
        moved = np.sqrt(np.mean(np.vecdot(gradients[:, j], centred[:, j]) ** 2))
        doubt = REACH * np.sqrt(np.mean((deviations @ centred[:, j].T) ** 2))
        # The timing of a response that may well be 0 means nothing.
        timing = lags.fit(np.vstack([mean, mean + deviations])) if abs(gain) > reach else []
        gains = np.array([gain, gain - reach, gain + reach]) * (spreads[-1] / spreads[j])
        listed.append(
            response(figure(*gains), figure(moved, max(moved - doubt, 0.0), moved + doubt), *timing)
        )
    return listed


class _FirstOrderLags:
    """Step responses 1 − exp(−(t − θ)/τ), on a grid of dead times θ and time constants τ."""

    def __init__(self, delays: Floats) -> None:
        self._grid = np.interp(np.arange(0, len(delays) - 1, 1 / _GRID), np.arange(len(delays)), delays)
        dead, lag = (axis.reshape(-1, 1) for axis in np.meshgrid(self._grid, self._grid, indexing="ij"))
        # A step with no lag at all has arrived by its dead time.
        waited = (delays - dead + 1e-9 * delays[1]).clip(0)
        steps = 1 - np.exp(-waited / (lag + 1e-12 * delays[1]))
        self._steps = steps / np.linalg.norm(steps, axis=1, keepdims=True)

    def fit(self, impulses: Floats) -> list[dict[str, float] | None]:
        """θ and τ of the first impulse response, with intervals from the others and the grid's step."""
        best = np.abs(impulses.cumsum(axis=1) @ self._steps.T).argmax(axis=1)
        figures = []
        for places in np.divmod(best, len(self._grid)):
            low, high = np.quantile(places[1:], _TAILS, method="nearest")
            ends = np.array([places[0], low - 1, high + 1]).clip(0, len(self._grid) - 1)
            figures.append(figure(*self._grid[ends]))
        return figures


def _members(process: Process) -> tuple[Floats, Floats, Floats]:
    """The members' points a, each Pa, and each pair's n/ℓ²."""
    points = process.points[process.slots != EMPTY]
    projected, norms = project(points, process.blocks)
    products = projected @ points.reshape(len(points), -1).T
    nonlinear = terms(process.parameters, products, norms[:, None] + norms, np.zeros(1)).nonlinear
    return points, projected, nonlinear * np.exp(-2 * process.parameters[LENGTH])


def _gradients(process: Process, projected: Floats, closeness: Floats) -> Floats:
    """Member × input × lag."""
    alpha = process.coefficients[process.slots != EMPTY]
    flat = alpha @ projected + (closeness * alpha) @ projected - (closeness @ alpha)[:, None] * projected
    return np.asarray(flat.reshape(len(alpha), *process.points.shape[1:]))


def _covariances_of_mean_slopes(process: Process, projected: Floats, closeness: Floats) -> Floats:
    """For each input: the prior's, less what the members explain, since the mean slope is linear in f."""
    count, shape, present = len(projected), process.points.shape[1:], process.slots != EMPTY
    apart = closeness.sum(axis=1, keepdims=True) * projected - closeness @ projected  # Σₖ nᵢₖ P(aᵢ − aₖ)/ℓ²
    with_members = projected + apart / count
    explained = process.precision[np.ix_(present, present)] @ with_members

    def blocks(left: Floats, right: Floats) -> Floats:
        return np.asarray(
            np.einsum("ijl,ijm->jlm", left.reshape(count, *shape), right.reshape(count, *shape))
        )

    per_length = np.exp(-2 * process.parameters[LENGTH])
    prior = process.blocks * (1 + closeness.mean()) - 2 * per_length * blocks(projected, apart) / count**2
    return np.asarray(prior - blocks(with_members, explained))
