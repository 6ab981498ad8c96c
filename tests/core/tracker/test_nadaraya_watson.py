"""The paper's estimators, against its formulas in NumPy."""

import numpy as np
import pytest

from benchmarks.timing import w
from streamest import BranchTracker
from streamest.tracker.nadaraya_watson import leave_one_out
from streamest.tracker.settings import TrackerSettings
from streamest_sim import curves

KERNELS = {
    "rectangular": lambda v: 0.5 * (abs(v) < 1),
    "triangular": lambda v: (1 - abs(v)) * (abs(v) < 1),
    "parabolic": lambda v: 0.75 * (1 - v**2) * (abs(v) < 1),
}


@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("method", ["nadaraya_watson", "sequential", "gated"])
def test_each_form_is_its_formula_measured_and_blind(method, kernel, inputs):
    angle, width, shape = np.arange(260) * 0.11, 0.5, KERNELS[kernel]
    x = np.c_[np.cos(angle), np.sin(2 * angle)][:, :inputs]
    y = np.sin(angle) + np.random.default_rng(0).normal(0, 0.02, len(angle))
    y[240:] = np.nan
    values = BranchTracker(method=method, kernel=kernel, width=width).run(x, y).value

    gate = shape if method == "sequential" else lambda v: abs(v) < 1
    for now in range(200, 260):
        known = min(now, 240)
        weights = shape((x[now] - x[:known]) / width).prod(axis=1)
        if method != "nadaraya_watson":
            last_y = y[now - 1] if now <= 240 else values[now - 1]
            weights[0] = 0
            weights[1:] *= gate((x[now - 1] - x[: known - 1]) / width).prod(axis=1)
            weights[1:] *= gate((last_y - y[: known - 1]) / width)
        assert values[now] == pytest.approx(weights @ y[:known] / weights.sum())


@pytest.mark.parametrize(("samples", "published"), [(50, 0.1098), (100, 0.0469), (500, 0.0068)])
def test_leave_one_out_is_near_the_published_circle(samples, published):
    circles = [curves.circle(samples, seed=seed, uneven=True) for seed in range(7)]
    errors = [w(y, leave_one_out(x, y, TrackerSettings(method="sequential"))) for x, y, _ in circles]
    assert 0.5 < np.median(errors) / published < 1.7


def test_the_chosen_width_has_no_units():
    x, y, _ = curves.ellipse(600, noise=0.05, laps=3, uneven=True)
    plain = BranchTracker(method="gated").run(x, y).value
    np.testing.assert_allclose(BranchTracker(method="gated").run(7 + 1e3 * x, y / 50).value * 50, plain)
    assert w(y[300:], plain[300:]) < 0.12


def test_averaging_two_branches_is_ambiguous():
    x, y, _ = curves.circle(900, laps=3)
    result = BranchTracker(method="nadaraya_watson", width=1.0).run(x, y)
    assert set(result.quality[600:][np.abs(y[600:]) > 5]) == {"ambiguous"}
