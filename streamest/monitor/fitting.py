"""From the reference to a model: each mode's covariance and dynamics, and its limits by cross-validation."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats
from streamest.monitor.charts import chart_rows
from streamest.monitor.drift import REACH, drift_covariance, find_drivers
from streamest.monitor.limits import chi_square, control_limits
from streamest.monitor.model import CHARTS, DRIFT_WEIGHT, Model, Modes, new_memory
from streamest.monitor.modes import find_modes, resolutions
from streamest.monitor.reference import Reference

_FOLDS = 5  # in blocks, since neighbouring samples are alike
_RIDGES = np.logspace(-7, 0, 15)  # shares of a tag's variance
_PRIOR_SAMPLES = 10  # that say each tag stays where it is
_STEP = 10.0  # deviations that a tag's least step counts for, where it did not move
_CLIP_RATE = 1e-4  # of sound samples that are cut on their way into an exponential mean
_OUTLIERS, _FAR = 0.02, 4.0  # a sample is left out if it is so many times as far as all but this share
_PASSAGE_MARGIN = 2.0  # on the longest passage in the reference


class Fit(NamedTuple):
    model: Model
    samples: list[int]  # of each mode
    drifting: list[list[int]]  # its tags that wander


def fit_reference(reference: Reference, false_alarms: float) -> Fit:
    x, follows = np.array(reference.rows), reference.follows()
    # A tag that never moved has no step, and any change beyond rounding is a fault.
    floors = np.maximum(resolutions(x) / _STEP, 1e-7 * np.abs(x).min(axis=0) + 1e-100)
    labels, passage = find_modes(x, follows)
    count = int(labels.max()) + 1
    members = [labels == mode for mode in range(count)] + [np.ones(len(x), bool)] * (count > 1)
    modes, drifting = zip(
        *(_fit_mode(*_only(x, follows, own), floors, false_alarms) for own in members), strict=True
    )
    stacked = Modes(*map(np.concatenate, zip(*modes, strict=True)))
    model = Model(stacked, count, _PASSAGE_MARGIN * passage, reference.longest_pause())
    return Fit(model, [int(own.sum()) for own in members[:count]], list(drifting[:count]))


def _only(x: Floats, follows: Bools, kept: Bools) -> tuple[Floats, Bools]:
    return x[kept], (follows & np.r_[False, kept[:-1]])[kept]


def _fit_mode(x: Floats, follows: Bools, floors: Floats, false_alarms: float) -> tuple[Modes, list[int]]:
    x, follows = _only(x, follows, _is_typical(x, floors))
    drivers = find_drivers((x - x.mean(axis=0)) / np.hypot(x.std(axis=0), floors))
    held_out, memory = np.zeros((len(x), len(CHARTS))), new_memory(len(floors))
    for fold in np.array_split(np.arange(len(x)), _FOLDS):
        rows, others = slice(fold[0], fold[-1] + 1), np.ones(len(x), bool)
        others[rows] = False
        mode = _estimate(*_only(x, follows, others), floors, drivers)
        chart_rows(mode, memory, x[rows], follows[rows], held_out[rows])
    limits = control_limits(held_out, len(floors), false_alarms)
    return _estimate(x, follows, floors, drivers)._replace(limits=limits[None]), drivers


def _is_typical(x: Floats, floors: Floats) -> Bools:
    """A few spikes in the reference would widen the limits for good. They show in a tag, or in a relation."""
    away = np.abs(x - np.median(x, axis=0))
    typical = (away <= _FAR * np.maximum(np.quantile(away, 1 - _OUTLIERS, axis=0), _STEP * floors)).all(
        axis=1
    )
    if typical.mean() < 0.5:  # spikes are how this plant runs
        return np.ones(len(x), bool)
    scale = np.hypot(x[typical].std(axis=0), floors)
    z = (x - x[typical].mean(axis=0)) / scale
    distances = (z @ np.linalg.inv(_covariance(z[typical], floors / scale)) * z).sum(axis=1)
    return np.asarray(typical & (distances <= _FAR * np.quantile(distances[typical], 1 - _OUTLIERS) + 1))


def _estimate(x: Floats, follows: Bools, floors: Floats, drivers: list[int]) -> Modes:
    """One mode, without its limits. The change z − z′ is regressed on z′.

    The drift's covariance enters as samples in which nothing changed, so a wandering tag is not pulled back.
    """
    centre, scale, tags = x.mean(axis=0), np.hypot(x.std(axis=0), floors), len(floors)
    z = (x - centre) / scale
    covariance, wandering = _covariance(z, floors / scale), drift_covariance(z, drivers)
    # Where hardly any sample follows another, neighbours in the reference are the best guide there is.
    pairs = follows[1:] if follows.mean() > 0.5 else np.ones(len(z) - 1, bool)
    before, changes = z[:-1][pairs], np.diff(z, axis=0)[pairs]
    normal = (len(before) + _PRIOR_SAMPLES) * covariance + len(before) * wandering
    pull = np.linalg.solve(normal, before.T @ changes).T
    innovations = _covariance(changes - before @ pull.T, floors / scale)
    means = innovations * DRIFT_WEIGHT / (2 - DRIFT_WEIGHT) + pull @ wandering @ pull.T
    level, jump, drift = (_inverse(matrix) for matrix in (covariance + wandering, innovations, means))
    dynamics = np.eye(tags) + pull
    whitening = np.c_[np.eye(tags), -dynamics]
    joint = whitening.T @ jump @ whitening
    joint[tags:, tags:] += level
    wander = np.isin(np.arange(tags), drivers) / REACH
    limits, clips = np.ones(len(CHARTS)), np.full(2, chi_square(tags, _CLIP_RATE))
    arrays = (
        centre,
        scale,
        level,
        dynamics,
        jump,
        drift,
        joint,
        whitening.T @ drift @ whitening,
        wander,
        limits,
        clips,
    )
    return Modes(*(np.ascontiguousarray(array[None]) for array in arrays))


def _covariance(rows: Floats, floors: Floats) -> Floats:
    """About zero, with the ridge under which the last fifth of the rows is likeliest, given the rest."""
    scale = np.sqrt((rows**2).mean(axis=0) + floors**2)
    z, floor, split = rows / scale, np.diag((floors / scale) ** 2), len(rows) - len(rows) // _FOLDS
    variances, axes = np.linalg.eigh(z[:split].T @ z[:split] / split + floor)
    ridged, found = np.maximum(variances, 0) + _RIDGES[:, None], ((z[split:] @ axes) ** 2).mean(axis=0)
    ridge = _RIDGES[(np.log(ridged) + found / ridged).sum(axis=1).argmin()]
    return np.asarray((z.T @ z / len(z) + floor + ridge * np.eye(len(scale))) * np.outer(scale, scale))


def _inverse(covariance: Floats) -> Floats:
    root = np.linalg.inv(np.linalg.cholesky(covariance))
    return np.asarray(root.T @ root)
