"""Inputs and targets that wrap."""

import pickle

import numpy as np
import pytest
from pydantic import ValidationError

from streamest import PiecewiseRegressor


def apart(one, other):
    return np.abs((one - other + 180) % 360 - 180)


def test_an_angle_is_learned_across_its_wrap():
    random = np.random.default_rng(0)
    x = np.c_[random.normal(0, 30, 600) % 360, random.normal(size=600)]
    model = PiecewiseRegressor(input_periods=[360, None])
    model.run(x, np.sin(np.radians(x[:, 0])) + x[:, 1] + random.normal(0, 0.01, 600))
    for angle in (359.9, 0.1, 720, -0.1):
        answer = model.estimate([angle, 0])
        assert (answer.quality, answer.value) == ("good", pytest.approx(0, abs=0.02))
    assert model.estimate([180, 0]).quality == "extrapolating"


@pytest.mark.parametrize("start", [0, -180])
def test_a_target_that_goes_all_the_way_round(start):
    random = np.random.default_rng(0)
    x = np.c_[random.uniform(0, 360, 1500), random.normal(size=1500)]
    y = (x[:, 0] + 10 * x[:, 1] + random.normal(0, 1, 1500) - start) % 360 + start
    model = PiecewiseRegressor(input_periods=[360, None], target_period=360, window=600)
    model.run(x[:1000], y[:1000])
    copy, relearned = pickle.loads(pickle.dumps(model)), PiecewiseRegressor.from_settings(model.settings)
    relearned.restore_state(model.export_state() | {"version": "earlier"})
    result, errors = (found := model.run(x[1000:], y[1000:])), apart(found.value, y[1000:])
    assert errors.mean() < 1.3
    assert np.mean(errors <= result.upper - result.value) == pytest.approx(0.9, abs=0.06)
    assert start <= result.value.min() < result.value.max() < start + 360
    np.testing.assert_array_equal(copy.run(x[1000:], y[1000:]).upper, result.upper)
    assert apart(relearned.run(x[1000:]).value, y[1000:]).mean() < 1.6


@pytest.mark.parametrize(
    "settings", [{"target_period": 360, "memory": 5}, {"input_periods": [360], "gradient": True}]
)
def test_what_an_angle_cannot_have_is_refused(settings):
    with pytest.raises(ValidationError, match="period"):
        PiecewiseRegressor(**settings)
