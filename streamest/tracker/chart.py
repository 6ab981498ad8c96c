"""Coordinates in which near things are near: an angle lies on a circle, and a position on the globe."""

from dataclasses import dataclass

import numpy as np

from streamest.core.arrays import Floats

_EQUATOR, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.694_379_990_14e-3  # WGS 84


@dataclass(frozen=True)
class Chart:
    """Latitude and longitude become three coordinates in metres, and an input with a period becomes two.

    Short distances keep their length, so `ahead` and `slope` need no conversion.

    >>> Chart((360.0,), False).embed(np.array([[359.0], [1.0]])).round(1).tolist()
    [[57.3, -1.0], [57.3, 1.0]]
    """

    periods: tuple[float | None, ...]  # of the inputs other than latitude and longitude
    geographic: bool

    @property
    def size(self) -> int:
        return 3 * self.geographic + sum(2 if period else 1 for period in self.periods)

    def embed(self, x: Floats) -> Floats:
        columns = _on_the_globe(*np.radians(x[:, :2].T)) if self.geographic else []
        for values, period in zip(x.T[2 * self.geographic :], self.periods, strict=True):
            radius = (period or 0) / (2 * np.pi)
            columns += (
                [radius * np.cos(values / radius), radius * np.sin(values / radius)] if period else [values]
            )
        return np.column_stack(columns)

    def recover(self, points: Floats) -> Floats:
        """The inverse of `embed`, with each angle from 0 to its period."""
        axes, columns = iter(points.T), []
        if self.geographic:
            x, y, z = next(axes), next(axes), next(axes)
            columns = [
                np.degrees(np.arctan2(z, (1 - _ECCENTRICITY_SQUARED) * np.hypot(x, y))),
                np.degrees(np.arctan2(y, x)),
            ]
        for period, first in zip(self.periods, axes, strict=False):
            columns.append(np.arctan2(next(axes), first) / (2 * np.pi) % 1 * period if period else first)
        return np.column_stack(columns)


def _on_the_globe(latitude: Floats, longitude: Floats) -> list[Floats]:
    normal = _EQUATOR / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    from_axis, height = normal * np.cos(latitude), (1 - _ECCENTRICITY_SQUARED) * normal * np.sin(latitude)
    return [from_axis * np.cos(longitude), from_axis * np.sin(longitude), height]
