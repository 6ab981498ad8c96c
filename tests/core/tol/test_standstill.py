"""`TolRegressor` keeps the samples that bound its slopes while an input stands still."""

import numpy as np
import pytest

from streamest import TolRegressor

WINDOW, MOVING = 200, 400


def stopping(x_error, still=(0, 1), smooth=False, size=4400):
    """Measured inputs, of which some stand `still` after the first `MOVING` samples, and their outputs."""
    random, count = np.random.default_rng(0), np.arange(size)
    x = np.c_[np.sin(count / 20), np.cos(count / 13)] if smooth else random.uniform(-1, 1, (size, 2))
    x[MOVING:, still] = x[MOVING, still]
    y = 1 + x @ [2, -1] + random.uniform(-0.3, 0.3, size)
    return x + random.uniform(-x_error, x_error, x.shape), y


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("still", [(0,), (0, 1)])
@pytest.mark.parametrize(("x_error", "outliers"), [(0, 0), (0.02, 0), (0.02, 1)])
def test_the_slopes_outlast_a_standstill_of_twenty_windows(x_error, outliers, still, smooth):
    x, y = stopping(x_error, still, smooth)
    model = TolRegressor(0.3, x_error, WINDOW, outliers=outliers)
    assert set(model.run(x, y).quality[MOVING:]) == {"good"}
    found = model.estimate([-0.3, 0.2])
    assert found.quality == "good"
    assert -0.2 < found.model_lower <= 0.2 <= found.model_upper < 0.6


def test_a_contradiction_in_a_standstill_is_named_and_leaves_with_the_window():
    x, y = stopping(0.02)
    y[3000] += 1
    model = TolRegressor(0.3, 0.02, WINDOW)
    model.run(x[:3001], y[:3001])
    assert model.estimate(x[3001]).at_fault == [3000]
    alarms = model.run(x[3001:], y[3001:]).quality == "inconsistent"
    assert alarms[0]
    assert not alarms[WINDOW:].any()


def test_old_samples_go_once_the_plant_has_changed():
    x, y = stopping(0)
    y[3000:] += 1
    found = TolRegressor(0.3, window=WINDOW).run(x, y)
    assert set(found.quality[3001 : 3000 + WINDOW]) == {"inconsistent"}
    assert set(found.quality[3000 + WINDOW :]) == {"good"}
    assert ((found.lower <= y) & (y <= found.upper))[3000 + WINDOW :].all()
