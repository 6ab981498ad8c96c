"""Chooses the covariance's parameters by their marginal likelihood, a slice at a time.

The search is Rprop, which needs only the gradient's signs (Blum and Riedmiller, 2013). The likelihood has a
peak for each delay that explains something, so it starts from several, and from the last result.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.piecewise.dynamics.covariance import (
    NOISE,
    PLACE,
    hyperprior,
    noise_of,
    prior_responses,
    project,
    slopes,
    terms,
)
from streamest.piecewise.dynamics.process import (
    EMPTY,
    MOST_MEMBERS,
    Process,
    Scaling,
    log_prior_of,
    noise_given,
)
from streamest.piecewise.dynamics.responses import input_filters
from streamest.piecewise.slices import Work

_STARTS = (1 / 1000, 1 / 40, 1 / 10, 1 / 3)  # delays, as shares of the memory; the first is none at all
_TRIAL_STEPS, _FINAL_STEPS = 10, 15  # more would only fit the noise
_TRIAL_STRIDE, _FINAL_STRIDE, _LONGEST_STRIDE = 0.3, 0.1, 0.7
_FASTER, _SLOWER = 1.2, 0.5  # Rprop's usual factors
_WIDEST = 4.0  # standard deviations of the hyperprior, beyond which a parameter is not tried
_NEWEST_SHARE = 1 / 4  # of the members, when there are more samples than places
_CALLS = 20_000  # a piece's many calls to NumPy take as long as so many elements


class Identified(NamedTuple):
    process: Process
    filters: Floats  # input × lag: the weights that make each of the tree's inputs
    reliance: Floats  # each lag's share in the value


class _Evaluation(NamedTuple):
    parameters: Floats
    log_posterior: float
    gradient: Floats
    noises: Floats
    precision: Floats
    squared_residuals: Floats  # expected, of each sample from the noise-free process


def members_among(slots: Ints) -> Ints:
    """Of samples listed oldest first: all, or the newest and an even spread of the others."""
    if len(slots) <= MOST_MEMBERS:
        return slots
    newest = int(_NEWEST_SHARE * MOST_MEMBERS)
    spread = np.linspace(0, len(slots) - newest - 1, MOST_MEMBERS - newest).round().astype(np.int64)
    return np.concatenate([slots[spread], slots[-newest:]])


def identify(
    slots: Ints, points: Floats, targets: Floats, times: Floats, delays: Floats, previous: Floats
) -> Work[Identified]:
    """`previous` has the last result's parameters, or is empty."""
    yield points.size + _CALLS
    search = _Search(points, targets, times, delays)
    starts = [previous] if len(previous) else []
    for share in _STARTS:
        starts.append(search.mean.copy())
        starts[-1][PLACE] = np.log(share * delays[-1])
    best = None
    for start in starts:
        trial = yield from search.climb(start, np.ones(len(slots)), _TRIAL_STEPS, _TRIAL_STRIDE)
        best = trial if best is None or trial.log_posterior > best.log_posterior else best
    assert best
    inflation = best.noises / noise_of(best.parameters)
    found = yield from search.climb(best.parameters, inflation, _FINAL_STEPS, _FINAL_STRIDE)
    yield search.size
    process = search.process(found, slots)
    return Identified(process, *(yield from input_filters(process)))


class _Search:
    def __init__(self, points: Floats, targets: Floats, times: Floats, delays: Floats) -> None:
        centres = np.append(points.mean(axis=(0, 2)), targets.mean())
        spreads = np.append((points - centres[:-1, None]).std(axis=(0, 2)), targets.std())
        # What has never varied is scaled down to nothing.
        self.scaling = Scaling(centres, np.maximum(spreads, 1e-9 * np.abs(centres) + 1e-140))
        self.points, self.targets = self.scaling.points(points), self.scaling.targets(targets)
        self.times, self.delays, self.waits = times, delays, np.abs(times[:, None] - times)
        spacing = max(np.ptp(times) / len(times), delays[1])
        self.mean, self.deviation = hyperprior(points.shape[1], delays[-1], spacing)
        self.size = len(points) ** 2 + points.size + _CALLS

    def climb(self, parameters: Floats, inflation: Floats, steps: int, stride: float) -> Work[_Evaluation]:
        """It revises each sample's `inflation` of the noise as it goes."""
        strides, before = np.full(len(parameters), stride), np.zeros(len(parameters))
        for _ in range(steps):
            here = yield from self.evaluate(parameters, inflation)
            inflation = noise_given(parameters, here.squared_residuals) / noise_of(parameters)
            signs = np.sign(here.gradient)
            turn = signs * before
            strides = np.minimum(
                strides * np.where(turn > 0, _FASTER, np.where(turn < 0, _SLOWER, 1)), _LONGEST_STRIDE
            )
            before = np.where(turn < 0, 0, signs)
            reach = _WIDEST * self.deviation
            parameters = np.clip(parameters + before * strides, self.mean - reach, self.mean + reach)
        return here._replace(
            log_posterior=here.log_posterior + log_prior_of(here.noises / noise_of(here.parameters))
        )

    def evaluate(self, parameters: Floats, inflation: Floats) -> Work[_Evaluation]:
        """log p = −½ yᵀK⁻¹y − ½ log|K| + the hyperprior's. Its slope is ½ tr((ααᵀ − K⁻¹) ∂K), α = K⁻¹y."""
        yield self.size
        responses, noises = prior_responses(parameters, self.delays), noise_of(parameters) * inflation
        projected, norms = project(self.points, responses.blocks)
        products = projected @ self.points.reshape(len(norms), -1).T
        parts = terms(parameters, products, norms[:, None] + norms, self.waits)
        yield len(norms) ** 2
        precision, log_determinant = _inverse(parts.total, noises)
        yield self.size - _CALLS
        alpha = precision @ self.targets
        pull = (np.outer(alpha, alpha) - precision) / 2
        gradient = slopes(parameters, self.points, responses, parts, pull)
        gradient[NOISE] = 2 * np.exp(2 * parameters[NOISE]) * pull.diagonal() @ inflation
        surprise = (parameters - self.mean) / self.deviation
        log_posterior = -float(alpha @ self.targets + log_determinant + surprise @ surprise) / 2
        squares = (alpha * noises) ** 2 + np.maximum(noises - noises**2 * precision.diagonal(), 0)
        return _Evaluation(
            parameters, log_posterior, gradient - surprise / self.deviation, noises, precision, squares
        )

    def process(self, found: _Evaluation, slots: Ints) -> Process:
        """With room for the members that will come before the next identification."""
        blocks = prior_responses(found.parameters, self.delays).blocks
        spare = (0, min(len(slots), MOST_MEMBERS - len(slots)))
        norms, coefficients = project(self.points, blocks)[1], found.precision @ self.targets
        return Process(
            found.parameters,
            blocks,
            self.scaling,
            np.pad(slots, spare, constant_values=EMPTY),
            np.pad(self.points, (spare, (0, 0), (0, 0))),
            np.pad(norms, spare),
            np.pad(self.times, spare),
            np.pad(found.noises, spare),
            np.ascontiguousarray(np.pad(found.precision, spare)),
            np.pad(coefficients, spare),
        )


def _inverse(covariance: Floats, noises: Floats) -> tuple[Floats, float]:
    """(K + the noises)⁻¹ and the logarithm of its inverse's determinant. K is spoilt."""
    from scipy.linalg.lapack import dpotrf, dpotri  # only a model with a memory pays for loading this

    covariance.flat[:: len(noises) + 1] += noises + 1e-12 * covariance.diagonal()
    factor = dpotrf(covariance.T, overwrite_a=True)[0]
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    upper = dpotri(factor, overwrite_c=True)[0]
    inverse = upper + upper.T
    inverse.flat[:: len(noises) + 1] /= 2
    return inverse, log_determinant
