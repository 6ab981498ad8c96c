"""`TolRegressor`: its maximum and its bounds against `linprog` and against the truth."""

import json
from itertools import pairwise

import numpy as np
import pytest
from pydantic import ValidationError

from streamest import TolRegressor
from streamest.core.errors import UserError
from tests.core.tol import oracles

INPUTS = {
    "independent": lambda random, shape: random.normal(size=shape),
    "few levels": lambda random, shape: random.integers(0, 3, shape) * 1.0,
    "wandering": lambda random, shape: np.cumsum(random.normal(0, 0.3, shape), axis=0),
    "held": lambda random, shape: np.repeat(random.normal(size=shape), 12, axis=0)[: shape[0]],
}


def plant(size, slopes=(2.0, -1.0), x_error=0.0, seed=0, inputs="independent", extreme=False):
    """Measured inputs, outputs measured to ±0.3, and true outputs. `extreme` puts each error at its limit."""
    random = np.random.default_rng(seed)
    x = INPUTS[inputs](random, (size, len(slopes)))
    errors = random.uniform(-1, 1, (size, len(slopes) + 1))
    errors, truth = np.sign(errors) if extreme else errors, 1 + x @ slopes
    return x + x_error * errors[:, 1:], truth + 0.3 * errors[:, 0], truth


def exact(model, x, y, x_error, query):
    """Max Tol over the samples that the model keeps, and the range of the output at `query`."""
    kept, radii = model.export_state()["durable.numbers"], np.r_[0, np.full(x.shape[1], x_error)]
    assert len(kept) == min(model.settings.window, kept[-1] + 1)
    rows, r, e = np.c_[np.ones(len(x)), x][kept], np.tile(radii, (len(kept), 1)), np.full(len(kept), 0.3)
    return oracles.max_tol(rows, r, y[kept], e), *oracles.span(np.r_[1, query], radii, rows, -r, y[kept], e)


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize(("x_error", "window"), [(0, 10), (0, 100), (0.02, 100), (0.2, 10), (0.2, 60)])
def test_the_maximum_is_exact_and_the_bounds_nearly(inputs, x_error, window):
    x, y, _ = plant(3 * window + 20, (1.5, 0.0), x_error, inputs=inputs)
    model = TolRegressor(0.3, x_error, window)
    for start, end in pairwise([0, *np.linspace(5, len(y) - 1, 7, dtype=int)]):
        model.run(x[start:end], y[start:end])
        found, (tol, lower, upper) = model.estimate(x[end]), exact(model, x, y, x_error, x[end])
        assert found.tol == pytest.approx(tol, abs=1e-9)
        assert found.compatibility == ("strong" if tol >= 0 else "weak")
        if np.isinf(upper - lower):
            assert (found.lower, found.upper, found.quality) == (None, None, "extrapolating")
        else:
            assert found.model_lower <= lower + 1e-7
            assert found.model_upper >= upper - 1e-7
            assert found.upper - found.lower <= 1.2 * (upper - lower + 0.6)


def test_chords_bound_more_open_signs_than_can_be_split():
    x, y, _ = plant(400, (0, 0, 0, 0, 0, 0, 1), 0.02)
    model = TolRegressor(0.3, 0.02, 200)
    model.run(x, y)
    found, (_, lower, upper) = model.estimate(x[0]), exact(model, x, y, 0.02, x[0])
    assert found.lower <= lower - 0.3 < upper + 0.3 <= found.upper
    assert found.upper - found.lower <= 1.2 * (upper - lower + 0.6)


def test_many_inputs_with_large_errors_are_bounded_closely():
    x, y, _ = plant(500, np.full(10, 1.5), 0.15)
    found, rows, radii = TolRegressor(0.3, 0.15).run(x, y), np.c_[np.ones(500), x], np.r_[0, [0.15] * 10]
    problem = rows[:-1], -np.tile(radii, (499, 1)), y[:-1], np.full(499, 0.3)
    true_orthant = np.array([(-np.inf, np.inf)] + [(1e-9, np.inf)] * 10)
    lower, upper = oracles.span(rows[-1], radii, *problem, true_orthant)
    assert found.lower[-1] < lower < upper < found.upper[-1]
    assert found.upper[-1] - found.lower[-1] <= 1.05 * (upper - lower + 0.6)


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize("x_error", [0, 0.02])
def test_a_long_window_is_exact_through_a_restore(inputs, x_error):
    x, y, _ = plant(3300, x_error=x_error, inputs=inputs)
    model, restored = (TolRegressor(0.3, x_error, 2200) for _ in range(2))
    model.run(x[:2500], y[:2500])
    restored.restore_state(model.export_state())
    steps = [restored.step(*sample) for sample in zip(x[2500:], y[2500:], strict=True)]
    assert model.run(x[2500:], y[2500:]).upper.tolist() == [step.upper for step in steps]
    found, expected = restored.estimate(x[-1]), exact(restored, x, y, x_error, x[-1])
    assert (found.tol, found.model_lower, found.model_upper) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize("x_error", [0, 0.05])
@pytest.mark.parametrize("outliers", [0, 2])
def test_errors_at_their_limits_raise_no_alarm_and_never_escape(inputs, x_error, outliers):
    x, y, truth = plant(600, (2, 0, -1), x_error, inputs=inputs, extreme=True)
    model, bounded = TolRegressor(0.3, x_error, 200, outliers=outliers), 0
    for row, measured, true in zip(x, y, truth, strict=True):
        found = model.step(row, measured)
        assert (found.quality != "inconsistent", found.at_fault) == (True, None)
        if found.lower is not None:
            bounded += 1
            assert found.model_lower <= true <= found.model_upper
            assert found.lower <= measured <= found.upper
    assert bounded > 450


def test_units_and_offsets_change_nothing():
    x, y, _ = plant(500, x_error=0.02)
    scale, offset = np.array([1e-9, 1e6]), np.array([1e-3, 1.7e12])
    plain = TolRegressor(0.3, 0.02, 100).run(x, y)
    moved = TolRegressor(300, list(0.02 * scale), 100).run(x * scale + offset, 1000 * y + 1e9)
    assert moved.quality.tolist() == plain.quality.tolist()
    for name in ("value", "lower", "upper"):
        np.testing.assert_allclose((getattr(moved, name) - 1e9) / 1000, getattr(plain, name), atol=1e-5)


@pytest.mark.parametrize("y_error", [0, 0.01])
def test_exact_repeated_collinear_samples_are_good_along_their_line_alone(y_error):
    level = np.arange(100) % 7
    model = TolRegressor(y_error)
    found = model.run(np.c_[0.1 * level, 5 + 0.3 * level], 0.7 * level)
    assert set(found.quality[10:]) == {"good"}
    np.testing.assert_allclose(found.value[10:], 0.7 * level[10:], atol=1e-9)
    aside = model.estimate([0.3, 5.6])
    assert (aside.quality, aside.lower, aside.model_upper) == ("extrapolating", None, None)


@pytest.mark.parametrize("digits", range(7, 14))
def test_an_input_that_repeats_another_to_so_many_digits_keeps_its_bounds(digits):
    x, y, _ = plant(300)
    found = TolRegressor(0.3, window=60).run(np.c_[x, np.round(32 + 1.8 * x[:, 0], digits)], y)
    assert not ((y < found.lower) | (y > found.upper)).any()
    assert np.mean(found.quality[60:] == "good") > 0.95


def test_a_plant_that_never_moved_is_bounded_only_at_its_operating_point():
    model = TolRegressor(0.3, window=50)
    model.run([[0.5, 0.0]] * 50, 2 + np.linspace(-0.2, 0.2, 50))
    here = model.estimate([0.5, 0.0])
    assert (here.quality, here.model_lower, here.model_upper) == (
        "good",
        pytest.approx(1.9),
        pytest.approx(2.1),
    )
    for away in ([0.5 + 1e-14, 0.0], [0.5, 1e-30], [0.6, 0.0]):
        assert (model.estimate(away).quality, model.estimate(away).upper) == ("extrapolating", None)
    assert model.refit()()["hull"] == [[None, None]] * 3


def test_bounds_that_rest_on_linearity_alone_are_extrapolating():
    x, y, _ = plant(300)
    model = TolRegressor(0.3)
    model.run(np.c_[x[:, 0], x[:, 0] + 0.001 * x[:, 1]], y + x[:, 1])
    far, across = model.estimate([9, 9]), model.estimate([1, -1])
    assert (far.quality, far.reason) == ("extrapolating", "input 2 is outside the range learned")
    assert far.lower < 19 < far.upper
    assert (across.quality, "combination" in across.reason) == ("extrapolating", True)


def test_an_input_that_decays_to_zero_does_no_harm():
    count = np.arange(200)
    model = TolRegressor(1, window=20)
    found = model.run(np.c_[count % 7, 0.01**count], count % 7)
    np.testing.assert_allclose(found.value[10:], count[10:] % 7, atol=1e-9)
    json.dumps(model.refit()(), allow_nan=False)


@pytest.mark.parametrize("of_reading", [False, True])
def test_a_relative_error_may_be_of_the_reading_or_of_the_truth(of_reading):
    random = np.random.default_rng(0)
    x = random.uniform(-10, 10, 500)

    def measured(true, share):
        error = share * random.choice([-1, 1], len(true))
        return true / (1 + error) if of_reading else true * (1 + error)

    y = measured(3 * x, 0.1)
    found = TolRegressor("10%", "2%", intercept=False).run(measured(x, 0.02), y)
    assert ((found.lower <= y) & (y <= found.upper))[1:].all()
    assert ((found.upper - found.lower) < 0.4 * np.abs(y))[100:].all()


def test_errors_can_come_with_each_sample():
    model = TolRegressor("eps")
    for fuel, steam, error in [(12, 128, 6), (16, 180, 9), (20, 230, 11)]:
        model.learn(fuel, steam, {"eps": error})
    for unusable in ({}, {"eps": -1}, {"eps": np.inf}):
        model.learn(15, 999, unusable)
    found = model.estimate(10, {"eps": 1})
    assert model.tol == pytest.approx(6)
    assert [found.lower, found.model_lower, found.model_upper] == pytest.approx([91.25, 92.25, 112.75])
    assert model.estimate(10).upper == pytest.approx(112.75 + 11)


def test_an_input_without_its_error_has_no_bounds_in_step_or_run():
    x, y, _ = plant(200, x_error=0.02)
    errors = np.where(np.arange(200) % 10 == 9, np.nan, 0.02)
    stepped, ran = (TolRegressor(0.3, ["dx", "0.01 + dx"]) for _ in range(2))
    steps = [stepped.step(row, target, {"dx": dx}) for row, target, dx in zip(x, y, errors, strict=True)]
    np.testing.assert_array_equal(
        ran.run(x, y, {"dx": errors}).upper, np.array([s.upper for s in steps], float)
    )
    assert (steps[-1].upper, steps[-1].reason) == (None, "no bounds without a reading of dx")
    assert (steps[-2].quality, stepped.refit()()["samples"]) == ("good", 180)


@pytest.mark.parametrize(("x_error", "outliers"), [(0, 0), (0.05, 0), (0.05, 1)])
def test_a_refit_bounds_the_true_coefficients(x_error, outliers):
    x, y, _ = plant(500, (2, 0), x_error)
    y[400] += 9 * outliers
    model = TolRegressor(0.3, x_error, 300, outliers=outliers)
    model.run(x, y)
    summary = model.refit()()
    low, high = np.transpose(summary["coef_bounds"])
    assert ((low <= [1, 2, 0]) & (high >= [1, 2, 0]) & (high - low < 0.2)).all()
    assert (summary["tol"], summary["verdict"]) == (
        pytest.approx(model.tol),
        "empty" if x_error else "interior",
    )
    np.testing.assert_allclose(summary["coef"], model.coef, atol=1e-9)
    assert min(summary["critical_samples"]) >= 200


def test_a_refit_before_any_measurement_is_null():
    model = TolRegressor(0.3)
    assert model.refit() is None
    model.step(1.0)
    assert (model.tol, model.coef, model.refit()()["coef"]) == (None, None, None)


@pytest.mark.parametrize("stated", [-1, "-2%", "100%", "nan", "", "1 +", "a + b", "1,5", "two%"])
def test_an_unreadable_error_is_refused(stated):
    with pytest.raises(ValidationError, match="error"):
        TolRegressor(stated)


@pytest.mark.parametrize(
    ("settings", "inputs", "message"),
    [
        ({"x_error": [1, 2]}, 3, "lists 2 errors, but there are 3"),
        ({"window": 5, "outliers": 1}, 2, "at least 6"),
        ({}, 101, "at most 100"),
    ],
)
def test_settings_that_cannot_serve_the_inputs_are_refused(settings, inputs, message):
    with pytest.raises(UserError, match=message):
        TolRegressor(1, **settings).step([0.0] * inputs, 1)
