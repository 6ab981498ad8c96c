"""A stream's samples gathered into levels of the input, and the noise that their replicates show."""

import math

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.fuzzy.curve import Curve
from streamest.fuzzy.triangles import quantiles

VOID = 0.3  # the share of the inputs' range beyond which a gap between levels is not bridged

_PRIOR = 6  # how many samples' worth of the pooled scatter steadies each level's own
_QUARTILE = 1.15  # the upper quartile of a standard normal value's size
_CHANCE = 1.2  # the factor by which two estimates of the same noise may well differ
_SPIKE = 6  # standard deviations from the level's median


def gather(x: Floats, most: int) -> Ints:
    """Each sample's level, counted from the lowest, or −1 for a sample that has no replicate.

    >>> gather(np.array([5.0, 1, 5, 9, 1, 1]), most=8).tolist()
    [1, 0, 1, -1, 0, 0]
    """
    kept = np.arange(len(x))
    for _ in range(3):  # a stray input stretches the range, so gather again without it
        bins = _bins(x[kept], most)
        replicated = np.bincount(bins)[bins] > 1
        kept = kept[replicated]
        if replicated.all():
            break
    level = np.full(len(x), -1)
    level[kept] = np.unique(bins[replicated], return_inverse=True)[1]
    return level


def _bins(x: Floats, most: int) -> Ints:
    values, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) <= max(1, min(most, len(x) // 2)):
        return level
    # Half by rank and half by distance, so that neither a crowd nor a sparse tail takes every level.
    distance = (values - values[0]) / (values[-1] - values[0])
    place = (distance + (counts.cumsum() - counts) / len(x)) / 2
    bins = (place * min(most, len(x) // 3)).astype(int)
    return np.asarray(np.r_[0, (np.diff(bins) > 0) | (np.diff(distance) > VOID / 2)].cumsum()[level])


class Replicates:
    """Samples in order of arrival, each with its level. Every level has two or more."""

    def __init__(self, curve: Curve, y: Floats, level: Ints) -> None:
        self._curve, self.y, self.level = curve, y, level
        self.counts = np.bincount(level)
        self.x_low, self.x, self.x_high = quantiles(level, curve.x[0], [0, 0.5, 1]).T
        self.at_levels = curve._replace(x=self.x[None])

    def residuals(self, theta: Floats) -> Floats:
        return self.y - self._curve.at(theta)

    def medians(self, values: Floats) -> Floats:
        return quantiles(self.level, values, [0.5])[:, 0]

    def means(self, values: Floats, reach: Floats) -> Floats:
        """Each level's mean, with no value counted as further than its `reach` from the median."""
        medians, reach = self.medians(values)[self.level], reach[self.level]
        return np.bincount(self.level, values.clip(medians - reach, medians + reach)) / self.counts

    def triangles(self, theta: Floats) -> Floats:
        """Each level's minimum, median and maximum.

        Samples first slide along the model at `theta` to their level's x, or its slope would pass for
        scatter. Spikes are left out, as one would be a corner of its triangle for as long as it is kept.
        """
        residuals = self.residuals(theta)
        apart = np.abs(residuals - self.medians(residuals)[self.level])
        usual = ~(apart > _SPIKE * self.spread(apart)[self.level])
        usual |= np.bincount(self.level, usual)[self.level] == 0
        return quantiles(self.level[usual], residuals[usual], [0, 0.5, 1]) + self.at_levels.at(theta)[:, None]

    def spread(self, residuals: Floats) -> Floats:
        """The size of the residuals at each level, as a standard deviation that spikes do not move."""
        return _deviation(self.level, residuals)

    def noise(self, residuals: Floats) -> Floats:
        """The same from one replicate to the next, which a wrong model does not inflate.

        Fast drift does, so the scatter of each replicate round the line through its two neighbours caps it.
        """
        level, changes = self._changes(residuals)
        gaps, changes = self._changes(np.arange(len(residuals), dtype=float))[1], changes / math.sqrt(2)
        before, after = gaps[:-1], gaps[1:]
        bends = (changes[1:] * before - changes[:-1] * after) / np.sqrt(before**2 + before * after + after**2)
        bends, noise = bends[np.diff(level) == 0], _deviation(level, changes)
        if len(bends) and (most := _CHANCE * _pooled(bends)) < _pooled(changes):
            noise *= most / _pooled(changes)
        return noise

    def resolution(self) -> float:
        """The step of a sensor that flickers between neighbouring readings, or zero."""
        changes = self._changes(self.y)[1]
        step = np.abs(changes[changes != 0]).min(initial=np.inf)
        single = changes[np.abs(changes) < 1.001 * step]
        return float(step) if min((single > 0).sum(), (single < 0).sum()) >= 2 else 0.0

    def _changes(self, values: Floats) -> tuple[Ints, Floats]:
        order = np.argsort(self.level, kind="stable")
        same = np.diff(self.level[order]) == 0
        return self.level[order][1:][same], np.diff(values[order])[same]


def _pooled(values: Floats) -> float:
    """A standard deviation that spikes do not move."""
    return float(np.sort(np.abs(values))[3 * len(values) // 4] / _QUARTILE)


def _deviation(level: Ints, values: Floats) -> Floats:
    counts, pooled = np.bincount(level), _pooled(values)
    own = quantiles(level, np.abs(values), [0.75])[:, 0] / _QUARTILE
    own = np.where(counts < _PRIOR, np.minimum(own, 4 * pooled), own)  # one spike would rule so few
    return np.asarray((counts * own + _PRIOR * pooled) / (counts + _PRIOR))
