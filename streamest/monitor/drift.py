"""Tags that wander, such as the weather. The reference has not seen their range, so it cannot limit them.

What is watched instead is how they move, and that the tags which follow them still do.
"""

import numpy as np

from streamest.core.arrays import Bools, Floats

_BLOCKS = 40  # their means hide a sensor's noise and the plant's quick dynamics
_UNIT_ROOT = 20.0  # a random walk has a smaller ratio 19 times in 20, and noise has about 80
REACH = 8.0  # a wandering tag's deviation in the long run, in those of the reference
_SHOWN = 0.85  # of a range
_MOST_DRIVERS = 10


def block_means(z: Floats) -> Floats:
    means = np.array([block.mean(axis=0) for block in np.array_split(z, min(_BLOCKS, len(z)))])
    return np.asarray(means - means.mean(axis=0))


def is_wandering(x: Floats) -> Bools:
    """A tag that goes round and round is as slow, but has shown its range in each half of the reference."""
    means = block_means(x / (x.std(axis=0) + 1e-100))
    least = np.min([np.ptp(half, axis=0) for half in np.array_split(means, 2)], axis=0)
    return np.asarray((_von_neumann(means) < _UNIT_ROOT) & (least < _SHOWN * np.ptp(means, axis=0)))


def find_drivers(z: Floats) -> list[int]:
    """The fewest wandering tags that account for the wandering of all."""
    rest, wandering, drivers = block_means(z), is_wandering(z), list[int]()
    while len(drivers) < _MOST_DRIVERS:
        ratios = np.where(wandering, _von_neumann(rest), np.inf)
        if ratios.min() >= _UNIT_ROOT:
            break
        drivers.append(int(ratios.argmin()))
        driver = rest[:, drivers[-1]]
        rest = rest - np.outer(driver, driver @ rest) / (driver @ driver)
    return drivers


def drift_covariance(z: Floats, drivers: list[int]) -> Floats:
    """What the drivers will add to the tags' covariance: reach² (BᵀB + the error of B).

    B is the regression of the tags' block means on the drivers', whitened.
    """
    means = block_means(z)
    basis = np.linalg.qr(means[:, drivers])[0]
    slopes = basis.T @ means
    rest = means - basis @ slopes
    independent = len(means) / 2  # neighbouring blocks are still somewhat alike
    return np.asarray(
        REACH**2 * (slopes.T @ slopes + len(drivers) * rest.T @ rest / independent) / len(means)
    )


def _von_neumann(means: Floats) -> Floats:
    """n Σ(Δm)² / Σm², which is the test for a unit root of Sargan and Bhargava (1983), Econometrica 51."""
    spread = (means**2).sum(axis=0)
    moves = len(means) * (np.diff(means, axis=0) ** 2).sum(axis=0)
    return np.where(spread > 1e-12, moves / np.maximum(spread, 1e-12), np.inf)
