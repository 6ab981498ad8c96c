"""Angles that wrap, and places on the globe."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from streamest.core.arrays import Floats
from streamest_adapters.tables.names import words

_COMPASS = {"heading", "hdg", "yaw", "bearing", "azimuth", "course", "cog", "direction", "dir", "winddir"}
_ANGLES = _COMPASS | {"angle", "theta", "phi", "psi", "phase", "roll"}
_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_HEIGHTS = {"elevation", "ele", "elev", "altitude", "alt", "height", "depth"}
_UNITS = {"deg", "degree", "degrees", "rad", "m", "ft", "dd", "msl", "true", "mag"}
_SMALL_STEP = 0.1  # of a turn
_ROUNDING = 1.001


def period_of(name: str, values: Floats) -> float | None:
    """360 or 2π, for readings that stay within one turn and cross its seam, or that are a compass's degrees.

    >>> period_of("x", np.arange(0, 900.0, 7) % 360), period_of("heading", np.array([10.0, 80]))
    (360, 360)
    """
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return None
    for turn in (2 * math.pi, 360):
        low, high = values.min() / turn, values.max() / turn
        if (low >= 0 and high <= _ROUNDING) or max(-low, high) <= _ROUNDING / 2:
            steps = np.abs(np.diff(values)) / turn
            crosses = (steps > 1 - _SMALL_STEP).any()
            if _subject(name) in _ANGLES:
                return turn if crosses or (turn == 360 and _subject(name) in _COMPASS) else None
            # A switch between two levels also jumps by its whole range, but never passes through the middle.
            goes_round = len(np.unique((values / turn % 1 * 8).astype(int))) >= 8
            is_smooth = (np.minimum(steps, 1 - steps) < _SMALL_STEP).mean() > 0.99
            return turn if crosses and goes_round and is_smooth else None
    return None


def coordinates(readings: Mapping[str, Floats], names: Sequence[str]) -> list[str]:
    """The latitude and the longitude among these signals, in degrees, or nothing."""

    def first(usual: set[str], limit: int) -> list[str]:
        named = (name for name in names if _subject(name) in usual)
        return [name for name in named if not (np.abs(readings.get(name, 0)) > limit).any()][:1]

    found = first(_LATITUDE, 90) + first(_LONGITUDE, 360)
    return found if len(found) == 2 else []


def height(names: Sequence[str]) -> str | None:
    return next((name for name in names if _subject(name) in _HEIGHTS), None)


def _subject(name: str) -> str:
    """The last word that is no unit, so that neither yaw_rate nor lat_accel is taken for its first."""
    return next((word for word in reversed(words(name)) if word not in _UNITS), "")
