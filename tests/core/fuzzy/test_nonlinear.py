import math

import numpy as np
import pytest
from scipy.optimize import curve_fit, linprog

from streamest import fit_fuzzy
from streamest.core.errors import UserError
from streamest.fuzzy.deviations import least_deviations
from streamest.fuzzy.formula import Formula
from tests.core.fuzzy.oracles import DUNCAN, NIST, NITRITE, evolved_objective, joint_objective

DUNCAN_TRIANGLES = np.array([[0.191818, 0.226088, 0.277035], [0.317579, 0.415165, 0.559213]])


@pytest.fixture(scope="module")
def duncan():
    return fit_fuzzy(*DUNCAN)


def replicated(model, x, theta, noise, seed=0):
    return model(x, *theta)[:, None] + np.random.default_rng(seed).normal(0, noise, (x.shape[-1], 4))


def test_duncans_joint_fit(duncan):
    assert duncan.objective == pytest.approx(0.331410, rel=1e-5)
    np.testing.assert_allclose(duncan.parameters, DUNCAN_TRIANGLES, atol=2e-6)
    np.testing.assert_allclose(duncan.intervals, (duncan.parameters[:, :2] + duncan.parameters[:, 1:]) / 2)
    assert (duncan.names, duncan.rule, duncan.warnings) == (("k1", "k2"), "corners", [])


@pytest.mark.parametrize("bounds", [NITRITE[3], None])
def test_the_nitrite_joint_fit(bounds):
    fit = fit_fuzzy(*NITRITE[:3], bounds)
    assert fit.objective == pytest.approx(5126.315, rel=1e-6)
    expected = [[54775.5] * 3, [95.752, 109.297, 118.504], [0.007212, 0.007983, 0.010430]]
    np.testing.assert_allclose(fit.parameters, expected, rtol=1e-4)
    assert [warning.split(":")[0] for warning in fit.warnings] == ["vmax has zero width"]


@pytest.mark.parametrize(
    ("problem", "alpha", "objective", "intervals"),
    [
        (DUNCAN, 0, 0.335541, [[0.20294, 0.27726], [0.31901, 0.60945]]),
        (DUNCAN, 0.5, 0.327028, [[0.21815, 0.25167], [0.36430, 0.48053]]),
        (NITRITE, 0.5, 4515.793, [[60884, 60884], [120.313, 133.353], [0.00886, 0.01066]]),
    ],
)
def test_one_cut_alone(problem, alpha, objective, intervals):
    fit = fit_fuzzy(*problem, alpha=alpha)
    assert fit.objective == pytest.approx(objective, rel=1e-5)
    np.testing.assert_allclose(fit.intervals, intervals, rtol=1e-3)
    np.testing.assert_allclose(fit.band(problem[1], alpha).ends, fit.band(problem[1]).ends)


def test_duncans_confidence_intervals(duncan):
    found = duncan.confidence()
    np.testing.assert_allclose(found.estimate, [0.211591, 0.446096], atol=1e-6)
    np.testing.assert_allclose(found.wald, [[0.15851, 0.26467], [0.33661, 0.55558]], atol=1e-5)
    np.testing.assert_allclose(found.jackknife, [[0.15012, 0.27051], [0.33679, 0.55174]], atol=1e-5)


def test_many_measurements_are_jackknifed_in_groups():
    model, x = Formula("michaelis_menten"), np.tile([0.5, 1, 2, 4, 8], 400)
    y = model(x, 10, 3) + np.random.default_rng(0).normal(0, 0.3, len(x))
    found = fit_fuzzy(model, x, y).confidence()
    estimate, covariance = curve_fit(model, x, y, [10, 3])
    np.testing.assert_allclose(
        found.wald, estimate[:, None] + np.sqrt(np.diag(covariance))[:, None] * [-1.961, 1.961], rtol=1e-4
    )
    np.testing.assert_allclose(np.diff(found.jackknife), np.diff(found.wald), rtol=0.2)


def test_form_order_and_units_do_not_matter(duncan):
    _, x, y, _ = DUNCAN
    order = np.random.default_rng(0).permutation(25)
    long_x, long_y = np.r_[np.repeat(x, 4), 3][order], np.r_[y.ravel(), np.nan][order]
    assert (fit_fuzzy("reaction", long_x, long_y, DUNCAN[3]).parameters == duncan.parameters).all()
    rescaled = fit_fuzzy(
        lambda x, *k: 1e-12 * Formula("reaction")(x, *k), x * 1e9, y * 1e-12, [(0, np.inf)] * 2
    )
    np.testing.assert_allclose(rescaled.parameters * 1e9, DUNCAN_TRIANGLES, atol=2e-6)
    assert rescaled.names == ("theta1", "theta2")


@pytest.mark.parametrize(
    ("text", "theta", "bounds"),
    [
        ("michaelis_menten", (10, 2), [(0, 50), (0, 20)]),
        ("a + b*exp(-c*x)", (1, 6, 0.6), [(-9, 9), (0, 20), (0, 5)]),
    ],
)
def test_it_is_no_worse_than_differential_evolution(text, theta, bounds):
    model, x = Formula(text), np.arange(7.0) + 0.5
    y = replicated(model, x, theta, 0.4)
    fit = fit_fuzzy(model, x, y, bounds)
    assert fit.objective == pytest.approx(joint_objective(model, x, y, fit.parameters)[0])
    assert fit.objective <= evolved_objective(model, x, y, bounds) * (1 + 1e-6)


@pytest.mark.parametrize("name", ["Misra1a", "BoxBOD", "Eckerle4", "MGH10", "MGH09", "Rat43", "Lanczos3"])
def test_nists_problems_need_neither_bounds_nor_a_start(name):
    model, x, y = Formula(NIST[name]["model"]), np.array(NIST[name]["x"]), np.array(NIST[name]["y"])
    certified = y - model(x, *NIST[name]["certified"].values())
    fit = fit_fuzzy(model, x, y)
    assert fit.objective < 2 * np.abs(certified).sum()
    assert np.square(y - model(x, *fit.confidence().estimate)).sum() == pytest.approx(certified @ certified)
    assert [warning for warning in fit.warnings if "no x has replicates" not in warning] == []


def test_six_badly_scaled_triangles_are_recovered():
    model, x = Formula("a*exp(-b*x) + c*x/(d + x) + e*x^2 + f"), np.geomspace(1, 1e5, 30)
    triangles = np.array([3e6, 2e-2, 8e6, 4e3, 5e-4, 1e6])[:, None] * [0.9, 1, 1.05]
    rising = np.array([True, False, True, False, True, True])
    least, most = (
        np.where(rising, triangles[:, 0], triangles[:, 2]),
        np.where(rising, triangles[:, 2], triangles[:, 0]),
    )
    fit = fit_fuzzy(model, x, np.c_[model(x, *least), model(x, *triangles[:, 1]), model(x, *most)])
    np.testing.assert_allclose(fit.parameters, triangles, rtol=0.02)


def test_a_peak_inside_the_box_is_found():
    model, x = Formula("height*exp(-(x - place)^2)"), np.linspace(0, 6, 13)
    y = np.array([model(x, 2, place) for place in np.linspace(2.4, 3.6, 13)]).T
    fit, corners = fit_fuzzy(model, x, y), fit_fuzzy(model, x, y, rule="corners")
    assert fit.rule == "range"
    assert "the model is not monotone in place, so its true range was fitted" in fit.warnings
    assert any("understates" in warning for warning in corners.warnings)
    assert fit.objective == pytest.approx(joint_objective(model, x, y, fit.parameters, 101)[0], rel=1e-3)
    assert fit.objective < joint_objective(model, x, y, corners.parameters, 101)[0]
    assert fit.band(3, 0).upper == pytest.approx(fit.parameters[0, 2], rel=1e-6)


def test_the_band_is_the_true_range_at_any_x_and_cut(duncan):
    x = np.linspace(0, 20, 12).reshape(3, 4)
    k1, k2 = (np.linspace(left, right, 201) for left, _, right in duncan.parameters)
    values = Formula("reaction")(x[..., None, None], k1[:, None], k2)
    np.testing.assert_allclose(list(duncan.band(x, 0)), [values.min((2, 3)), values.max((2, 3))], atol=1e-6)
    np.testing.assert_allclose(duncan.predict(x), Formula("reaction")(x, *duncan.parameters[:, 1]))


def test_several_inputs():
    def model(x, gain, power):
        return gain * x[0] * x[1] ** power

    x = np.indices((3, 3)).reshape(2, -1) + 1.0
    fit = fit_fuzzy(model, x, np.transpose([model(x, gain, 1.5) for gain in (1, 2, 4)]))
    np.testing.assert_allclose(fit.parameters, [[1, 2, 4], [1.5] * 3], atol=1e-6)
    np.testing.assert_allclose(fit.band([2, 4], 0).ends, [16, 64], rtol=1e-6)
    np.testing.assert_allclose(fit.confidence().estimate, [7 / 3, 1.5], rtol=1e-6)


def test_a_start_leads_to_a_narrow_valley():
    model, x = Formula("a*sin(w*x)"), np.random.default_rng(0).uniform(0, 10, 40)
    fit = fit_fuzzy(model, x, replicated(model, x, (2, 873), 0.1), start=[1, 873.1])
    np.testing.assert_allclose(fit.parameters[:, 1], [2, 873], atol=0.05)


def test_bounds_hold_and_are_reported():
    fit = fit_fuzzy(*DUNCAN[:3], {"k2": (0, 0.3)})
    assert fit.parameters[1].max() == 0.3
    assert "k2 is held by its bound at 0.3" in fit.warnings


def test_parameters_that_stand_in_for_each_other_are_reported():
    x = np.arange(6.0)
    fit = fit_fuzzy("a*b*x + c", x, replicated(Formula("line"), x, (1, 2), 0.1))
    assert any(warning.startswith("the data do not determine a, b:") for warning in fit.warnings)
    assert np.isfinite(fit.confidence().wald).all(axis=1).tolist() == [False, False, True]


@pytest.mark.parametrize("level", [0, 5])
def test_constant_measurements(level):
    fit = fit_fuzzy("line", [1, 2, 3], np.full((3, 2), level))
    np.testing.assert_allclose(fit.parameters, [[level] * 3, [0] * 3], atol=1e-9)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": [1, 2]}, "a value for each row"),
        ({"x": [1, 1, 1]}, "2 to 10,000 distinct x, but there are 1"),
        ({"x": np.arange(10_001), "y": np.zeros(10_001)}, "there are 10,001"),
        ({"x": [1, 2, np.nan]}, "must be finite"),
        ({"y": [1, 2, np.inf]}, "must be finite"),
        ({"y": [np.nan] * 3}, "no measurements"),
        ({"bounds": [(0, 1)]}, "pair for each of a, b"),
        ({"bounds": [(0, 1), (2,)]}, "pair for each of a, b"),
        ({"bounds": [(0, 1), (2, 2)]}, "low bound of b"),
        ({"bounds": {"c": (0, 1)}}, "the parameters are a, b"),
        ({"start": [1]}, "start must hold"),
        ({"alpha": 2}, "between 0 and 1"),
        ({"method": "best"}, "method must be"),
        ({"rule": "endpoints"}, "paper's method only"),
        ({"method": "paper"}, "give finite ones"),
        ({"method": "paper", "alpha": 0.5}, "searches for alpha"),
        ({"model": "a*log(-x)"}, "not finite at every x"),
        ({"model": lambda x, a: math.exp(a) * x}, "must broadcast"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        fit_fuzzy(**{"model": "a + b*x", "x": [1, 2, 3], "y": [2, 3, 5]} | changes)


@pytest.mark.parametrize("seed", range(5))
def test_a_step_solves_its_linear_program(seed):
    random = np.random.default_rng(seed)
    slopes, residuals, costs = random.normal(size=(60, 5)), random.normal(size=60), np.ones((2, 60))
    costs[:, :4] = [[500], [0]]
    errors = residuals - slopes @ least_deviations(slopes, residuals, costs, 1e-12, 1e-9)
    limits = [(None, None)] * 5 + [(0, None)] * 120
    best = linprog(
        np.r_[np.zeros(5), *costs], A_eq=np.c_[slopes, -np.eye(60), np.eye(60)], b_eq=residuals, bounds=limits
    )
    assert np.maximum(-costs[0] * errors, costs[1] * errors).sum() == pytest.approx(best.fun)
