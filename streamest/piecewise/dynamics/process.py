"""The Gaussian process itself: a bounded set of members, and the inverse of their covariance.

A member joins or leaves by one rank-one update of that inverse. Errors have Student's t distribution, so each
member has its own noise, which is larger the less the others bear it out.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import entry, unchecked
from streamest.piecewise.dynamics.covariance import noise_of, project, terms

MOST_MEMBERS = 200
EMPTY = -1
_FREEDOM = 4.0  # of Student's t
_ROUNDS = 5  # in which a new member's noise settles
_FARTHEST = 1e3  # in standard deviations


class Scaling(NamedTuple):
    """Each has a row for each input, and then one for the target."""

    centres: Floats
    spreads: Floats

    def points(self, points: Floats) -> Floats:
        return _scores(points, self.centres[:-1, None], self.spreads[:-1, None])

    def targets(self, targets: Floats) -> Floats:
        return _scores(targets, self.centres[-1], self.spreads[-1])


class Process(NamedTuple):
    parameters: Floats
    blocks: Floats  # of P
    scaling: Scaling
    # By member. An empty place has zeros in the precision and the coefficients.
    slots: Ints  # in the store
    points: Floats  # scaled
    norms: Floats  # aᵀPa
    times: Floats
    noises: Floats
    precision: Floats
    coefficients: Floats  # the precision times the scaled targets


def predict(process: Process, points: Floats, time: float) -> Floats:
    covariances, _ = _covariances(process, process.scaling.points(points), time)
    values: Floats = process.scaling.centres[-1] + process.scaling.spreads[-1] * (
        covariances @ process.coefficients
    )
    return values


def noise_given(parameters: Floats, squared_residuals: Floats) -> Floats:
    """The expectation-maximisation step for Student's t: the variance that such a residual implies."""
    return (_FREEDOM * noise_of(parameters) + squared_residuals) / (_FREEDOM + 1)


def log_prior_of(inflation: Floats) -> float:
    """Of the factors on the members' noises, whose inverses are gamma distributed under Student's t."""
    return -_FREEDOM / 2 * float(np.sum(np.log(inflation) + 1 / inflation))


def admit(process: Process, slot: int, point: Floats, time: float, targets: Floats) -> None:
    """Take in a stored sample, in place of the member that tells least if there is no room.

    `targets` are the store's, whose drift may have been revised.
    """
    if EMPTY not in process.slots:
        dismiss(process, int((process.precision.diagonal() * process.noises).argmax()))
    place, scaled = int(process.slots.argmin()), process.scaling.points(point[None])
    (covariances,), norm = _covariances(process, scaled, time)
    through = process.precision @ covariances
    own = terms(process.parameters, norm, 2 * norm, np.zeros(1)).total[0]
    variance = max(own - covariances @ through, 0.0)
    process.slots[place], process.points[place], process.norms[place], process.times[place] = (
        slot,
        scaled[0],
        norm[0],
        time,
    )
    scores = process.scaling.targets(targets[process.slots]) * (process.slots != EMPTY)
    error, noise = scores[place] - through @ scores, np.array(noise_of(process.parameters))
    for _ in range(_ROUNDS):
        kept = noise / (noise + variance)
        noise = noise_given(process.parameters, (kept * error) ** 2 + kept * variance)
    through[place], process.noises[place] = -1.0, noise
    _add_square(process.precision, through, 1 / float(variance + noise))
    process.coefficients[:] = process.precision @ scores


def dismiss(process: Process, place: int) -> None:
    column = process.precision[place].copy()
    process.coefficients[:] -= column * (process.coefficients[place] / column[place])
    _add_square(process.precision, column, -1 / float(column[place]))
    process.precision[place] = process.precision[:, place] = process.coefficients[place] = 0.0
    process.slots[place], process.points[place] = EMPTY, 0.0


def _covariances(process: Process, scaled: Floats, time: float) -> tuple[Floats, Floats]:
    """Of each point with each member, and each point's aᵀPa."""
    projected, norms = project(scaled, process.blocks)
    products = projected @ process.points.reshape(len(process.points), -1).T
    waits = np.abs(process.times - time)
    return terms(process.parameters, products, norms[:, None] + process.norms, waits).total, norms


@unchecked
@entry
def _add_square(matrix: Floats, vector: Floats, weight: float) -> None:
    """A ← A + w·vvᵀ, in place, and exactly symmetric."""
    for i in range(len(vector)):
        row, own = matrix[i], vector[i]
        for k in range(len(vector)):
            row[k] += own * vector[k] * weight


def _scores(values: Floats, centre: Floats, spread: Floats) -> Floats:
    return np.minimum(np.maximum((values - centre) / spread, -_FARTHEST), _FARTHEST)
