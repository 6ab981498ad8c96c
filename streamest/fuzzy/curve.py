"""A model with its inputs and its parameters' bounds: what every search here evaluates.

Searches try many parameter values in one call. `theta` has the parameters along its first axis, and the
rest of its shape broadcasts against the inputs, which lie along the last.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.core.errors import UserError

Model = Callable[..., Any]
Bounds = ArrayLike | Mapping[str, tuple[float, float]] | None

NOWHERE_FINITE = "the model is not finite at every x, for any parameters tried within the bounds"

_NUDGE = 1e-6  # of the prediction's size: far above rounding, and far below curvature


class Curve(NamedTuple):
    model: Model
    x: Floats  # a row for each input
    bounds: Floats  # a (low, high) row for each parameter

    def at(self, theta: Floats | Sequence[Floats]) -> Floats:
        """The predictions. Where the model is undefined they are not finite."""
        values = np.asarray(self.model(self.x if len(self.x) > 1 else self.x[0], *theta), np.float64)
        shape = np.broadcast(*theta, self.x[0]).shape
        return values if values.shape == shape else values + np.zeros(shape)

    def clip(self, theta: Floats) -> Floats:
        return np.minimum(np.maximum(theta.T, self.bounds[:, 0]), self.bounds[:, 1]).T

    def gradient(self, theta: Floats) -> Floats:
        """Central differences for `theta` of shape (p, batch, 1 or n), in shape (p, batch, n).

        Each step is resized until it moves the predictions by about `_NUDGE`, so that no scale is needed.
        """
        count = len(theta)
        own = np.arange(count)
        step = _NUDGE * np.maximum(np.abs(theta), _NUDGE)
        for _ in range(4):
            nudged = np.tile(theta[:, None, None], (1, count, 2, 1, 1))
            nudged[own, own, 0], nudged[own, own, 1] = self.clip(theta + step), self.clip(theta - step)
            values = self.at(nudged)
            change = values[:, 0] - values[:, 1]
            moved = np.abs(change).max(axis=-1, keepdims=True) / np.abs(values[:, 0]).max(-1, keepdims=True)
            amiss = (moved < 1e-3 * _NUDGE) | (moved > 1e2 * _NUDGE)
            if not amiss.any():
                break
            step = np.where(amiss, step * np.clip(_NUDGE / moved, 1e-4, 1e4), step)
        slopes = change / (nudged[own, own, 0] - nudged[own, own, 1])
        return np.where(np.isfinite(slopes), slopes, 0.0)


def checked_bounds(bounds: Bounds, defaults: Mapping[str, tuple[float, float]]) -> Floats:
    """A (low, high) row for each parameter in `defaults`, from a pair for each or a mapping of some."""
    if bounds is None or isinstance(bounds, Mapping):
        if unknown := [name for name in bounds or () if name not in defaults]:
            raise UserError(f"bounds name {unknown[0]!r}, but the parameters are {', '.join(defaults)}")
        bounds = list({**defaults, **(bounds or {})}.values())
    if np.array(bounds, object).shape != (len(defaults), 2):
        raise UserError(f"bounds must hold a (low, high) pair for each of {', '.join(defaults)}")
    pairs = np.array(bounds, np.float64)
    for name, (low, high) in zip(defaults, pairs, strict=True):
        if not low < high:
            raise UserError(f"the low bound of {name} must be below its high one, not {low:g} and {high:g}")
    return pairs
