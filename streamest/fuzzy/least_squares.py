"""Crisp least squares from many starts at once. It finds the valley in which a fuzzy fit then descends."""

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.fuzzy.curve import NOWHERE_FINITE, Curve

# Each round's iterations, and how many of the best starts go on from it.
_ROUNDS = ((12, 64), (40, 16), (150, 4), (1000, 4))
_MOST_POINTS = 256  # more would tell the valleys apart no better
_CLOSEST = 16  # one guess in so many goes on for being close, and as many again from all the rest
_SAME_VALLEY, _SETTLED = 1e-7, 1e-12  # differences, as shares of the squared error
_FIRST_DAMPING, _LEAST_DAMPING, _SLIGHT_DAMPING, _MOST_DAMPING = 1e-2, 1e-14, 1e-9, 1e8
_EASED, _STIFFENED = 0.2, 4.0  # factors on the damping, after a step that gains and one that does not


def valleys(curve: Curve, y: Floats, start: Floats | None = None, patience: int = 1000) -> Floats:
    """The best distinct local minima of the squared error, as columns, best first. Always the same."""
    some = np.linspace(0, len(y) - 1, min(len(y), _MOST_POINTS)).round().astype(int)
    curve, y = curve._replace(x=curve.x[:, some]), y[some]
    theta = _guesses(curve, y)
    errors = _squared(curve.at(theta[..., None]) - y)
    order = np.argsort(errors)[: np.isfinite(errors).sum()]
    # The closest guesses are often just the flattest, so others go along with them.
    closest = theta.shape[1] // _CLOSEST
    theta = theta[:, np.r_[order[:closest], order[closest::_CLOSEST]]]
    if start is not None:
        theta = np.c_[curve.clip(start), theta]
    for iterations, survivors in _ROUNDS:
        theta, errors = minimise(curve, y, theta, min(iterations, patience))
        order = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
        if not len(order):
            raise UserError(NOWHERE_FINITE)
        distinct = np.r_[True, np.diff(errors[order]) > _SAME_VALLEY * errors[order[1:]]]
        theta = theta[:, order[distinct][:survivors]]
    return theta


def minimise(
    curve: Curve, y: Floats, starts: Floats, iterations: int, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """Levenberg–Marquardt within the bounds, from each column of `starts`. Gives the ends and their errors.

    `weights` has a row for each start, which multiplies its residuals.
    """
    theta, (count, batch) = starts.copy(), starts.shape
    weights = np.ones((batch, 1)) if weights is None else weights
    residuals = (y - curve.at(theta[..., None])) * weights
    errors, damping = _squared(residuals), np.full(batch, _FIRST_DAMPING)
    live = np.flatnonzero(np.isfinite(errors))
    for _ in range(iterations):
        if not len(live):
            break
        here = theta[:, live]
        slopes = (curve.gradient(here[..., None]) * weights[live]).transpose(1, 0, 2)
        norms = np.sqrt(np.square(slopes).sum(axis=-1))
        pull = (slopes @ residuals[live, :, None])[..., 0]
        held = np.where(pull < 0, curve.bounds[:, 0] >= here.T, curve.bounds[:, 1] <= here.T)
        units = np.where(held | (norms < 1e-150), 0.0, 1 / norms)
        slopes = slopes * units[..., None]
        normal = slopes @ slopes.transpose(0, 2, 1) + damping[live, None, None] * np.eye(count)
        move = np.linalg.solve(normal, slopes @ residuals[live, :, None])[..., 0] * units
        there = curve.clip(here + move.T)
        left = (y - curve.at(there[..., None])) * weights[live]
        gain = errors[live] - _squared(left)
        better = gain > 0
        moved = live[better]
        theta[:, moved], residuals[moved] = there[:, better], left[better]
        errors[moved] = _squared(left[better])
        damping[live] = np.maximum(damping[live] * np.where(better, _EASED, _STIFFENED), _LEAST_DAMPING)
        settled = (np.abs(gain) <= _SETTLED * errors[live]) & ((damping[live] < _SLIGHT_DAMPING) | ~better)
        live = live[~settled & (damping[live] < _MOST_DAMPING)]
    return theta, errors


def _squared(residuals: Floats) -> Floats:
    total = np.square(residuals).sum(axis=-1)
    return np.where(np.isnan(total), np.inf, total)


def _guesses(curve: Curve, y: Floats) -> Floats:
    """Parameters spread over the bounds, and over the sizes that the units of x and y suggest."""
    random = np.random.default_rng(0)
    shape = (len(curve.bounds), 128 * len(curve.bounds) ** 2)
    low, high = curve.bounds.T[..., None]
    x = random.choice(curve.x.ravel(), shape)
    length = np.where(random.random(shape) < 0.5, np.abs(x), np.ptp(curve.x))
    height = np.abs(y).max() or 1.0
    size = length ** random.choice([-2, -1, -1, 0, 0, 0, 1, 1], shape) * height ** random.choice(2, shape)
    natural = size * 10 ** random.uniform(-1, 1, shape) * random.choice([-1, 1, 1], shape)
    natural = np.where(random.random(shape) < 0.15, x, natural)  # a place on the x axis
    natural = np.where(np.isfinite(natural), natural, 1.0)
    # Bounds may span many decades, so some draws crowd towards the point in them nearest to zero.
    nearest = np.clip(0, low, high)
    shrink = np.where(random.random(shape) < 0.5, 1, 10 ** random.uniform(-5, 0, shape))
    spread = nearest + (low + (high - low) * random.random(shape) - nearest) * shrink
    beyond = np.where(np.isfinite(low), low + np.abs(natural), high - np.abs(natural))
    inside, finite = (low < natural) & (natural < high), np.isfinite(high - low)
    use_natural = inside & (~finite | (random.random(shape) < 0.5))
    return np.where(use_natural, natural, np.where(finite, spread, beyond))
