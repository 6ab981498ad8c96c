"""The parts of a memory, each against plain NumPy or SciPy."""

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from streamest.piecewise.dynamics.covariance import noise_of, project, terms
from streamest.piecewise.dynamics.history import LAGS, fill_point, new_history, with_sample
from streamest.piecewise.dynamics.identification import _Search, identify
from streamest.piecewise.dynamics.process import EMPTY, admit, dismiss, predict
from streamest.piecewise.dynamics.responses import _covariances_of_mean_slopes, _gradients, _members

DELAYS = new_history(2, 30.0, 10).delays


def finished(work):
    try:
        while True:
            next(work)
    except StopIteration as end:
        return end.value


def samples(count):
    random = np.random.default_rng(0)
    points = random.normal(size=(count, 2, LAGS)).cumsum(axis=2)
    targets = np.sin(points[:, 0, 8] / 2) + points[:, 1, 3] + random.normal(0, 0.1, count)
    return points, targets, 10.0 * np.arange(count)


def covariance(process, a, a_times, b, b_times):
    (projected, a_norms), b_norms = project(a, process.blocks), project(b, process.blocks)[1]
    products, waits = projected @ b.reshape(len(b), -1).T, np.abs(a_times[:, None] - b_times)
    return terms(process.parameters, products, a_norms[:, None] + b_norms, waits).total


@pytest.mark.parametrize(("step", "tolerance"), [(1.0, 1e-9), (0.01, 0.02)], ids=["exact", "averaged rows"])
def test_a_point_holds_the_means_of_the_held_samples(step, tolerance):
    random = np.random.default_rng(0)
    times = 1000 + random.uniform(0.5, 1.5, 5000).cumsum() * step
    x = np.sin(times[:, None] * [0.3, 0.1])
    history, point, known = new_history(2, 30.0, 1000), np.empty((2, LAGS)), np.empty(LAGS)
    for row, time in zip(x, times, strict=True):
        history = with_sample(history, row, time)
    assert len(history.buffer.rows) <= 1024
    integrals = np.vstack([[0, 0], (x[:-1] * np.diff(times)[:, None]).cumsum(axis=0)])
    for asked in (4999, 4700):
        fill_point(history, x[asked], times[asked], point, known)
        means = [
            -np.diff(np.interp(times[asked] - DELAYS, times, own)) / np.diff(DELAYS) for own in integrals.T
        ]
        np.testing.assert_allclose(point, np.c_[x[asked], means], atol=tolerance)
        np.testing.assert_allclose(known, 1)


def test_the_likelihood_and_its_gradient():
    search = _Search(*samples(40), DELAYS)
    inflation, start = np.linspace(1, 3, 40), search.mean + 0.3 * np.sin(np.arange(len(search.mean)))
    found = finished(search.evaluate(start, inflation))
    process = search.process(found, np.arange(40))
    prior = covariance(process, search.points, search.times, search.points, search.times)
    expected = scipy.stats.multivariate_normal(cov=prior + np.diag(noise_of(start) * inflation))
    constants = 20 * np.log(2 * np.pi) - np.square((start - search.mean) / search.deviation).sum() / 2
    assert found.log_posterior == pytest.approx(expected.logpdf(search.targets) + constants)
    numeric = scipy.optimize.approx_fprime(
        start, lambda at: finished(search.evaluate(at, inflation)).log_posterior, 1e-6
    )
    np.testing.assert_allclose(found.gradient, numeric, atol=2e-3)


def test_members_that_come_and_go_leave_the_exact_posterior():
    points, targets, times = samples(200)
    process = finished(
        identify(np.arange(30), points[:30], targets[:30], times[:30], DELAYS, np.empty(0))
    ).process
    for slot in range(30, 190):
        admit(process, slot, points[slot], times[slot], targets)
    dismiss(process, 5)
    present, scaling = process.slots != EMPTY, process.scaling
    slots = process.slots[present]
    assert len(slots) == 59
    members, asked = scaling.points(points[slots]), scaling.points(points[190:])
    noisy = covariance(process, members, times[slots], members, times[slots]) + np.diag(
        process.noises[present]
    )
    alpha = np.linalg.solve(noisy, scaling.targets(targets[slots]))
    expected = covariance(process, asked, np.full(10, 2000.0), members, times[slots]) @ alpha
    np.testing.assert_allclose(scaling.targets(predict(process, points[190:], 2000.0)), expected, atol=1e-6)


def test_the_mean_slope_and_its_variance_are_those_of_finite_differences():
    points, targets, times = samples(40)
    process = finished(identify(np.arange(40), points, targets, times, DELAYS, np.empty(0))).process
    members, projected, closeness = _members(process)
    nudge = np.zeros((2, LAGS))
    nudge[0] = 1e-3
    ends, at = np.concatenate([members + nudge, members - nudge]), np.tile(times, 2)
    difference = np.repeat([1, -1], 40) / (2e-3 * 40)
    across = difference @ covariance(process, ends, at, members, times)
    variance = difference @ covariance(process, ends, at, ends, at) @ difference
    variance -= across @ process.precision[:40, :40] @ across
    slope = _gradients(process, projected, closeness)[:, 0].mean(axis=0).sum()
    assert slope == pytest.approx(across @ process.coefficients[:40], abs=1e-4)
    assert _covariances_of_mean_slopes(process, projected, closeness)[0].sum() == pytest.approx(
        variance, rel=0.01
    )
