from functools import partial

import numpy as np
import pytest

from streamest import fit_fuzzy_line
from streamest.core.errors import UserError
from tests.core.fuzzy.oracles import pairwise_objective, scanned_minimum, squared_distances

X, Y = np.array([(1, 2, 3), (3, 4, 5), (5, 6, 8)]), np.array([(3, 4, 5), (6, 8, 9), (9, 11, 14)])
METHODS = ["least_squares", "minsadbesd"]


def random_problem(seed):
    """Half have small integers, which tie often. Some have crisp x, and some trapezoids."""
    random = np.random.default_rng(seed)
    shape = (2, random.integers(2, 9), random.choice([3, 4]))
    draw = partial(random.integers, -3, 4) if seed % 2 else partial(random.normal, 0, 2)
    x, y = np.sort(draw(shape)) + draw((*shape[:2], 1))
    return (x[:, [0, 0, 0]] if seed % 5 == 0 else x), y, tuple(draw(2))


def test_the_worked_example():
    fit = fit_fuzzy_line(X, Y, (1, 2), "minsadbesd")
    slope = (385 + 937**0.5) / 228
    assert [fit.slope, fit.intercept, fit.objective] == pytest.approx(
        [slope, 2 - slope, 0.489157932066], abs=1e-9
    )
    assert (fit.identified, fit.tied, fit.warnings) == (True, False, [])
    assert pairwise_objective(X, Y, (1, 2), [0, 1, -1]) == pytest.approx([1000 / 3, 184 / 3, 2420 / 3])
    assert fit_fuzzy_line(X, Y, (1, 2)).slope == pytest.approx(1.792735042735, abs=1e-9)


def test_the_sweep_is_never_beaten_by_brute_force():
    for seed in range(150):
        problem = random_problem(seed)
        fit = fit_fuzzy_line(*problem, "minsadbesd")
        objective = partial(pairwise_objective, *problem)
        assert fit.objective == pytest.approx(objective(fit.slope)[0], abs=1e-9)
        assert fit.objective <= scanned_minimum(objective) + 1e-9 * (1 + fit.objective)
        assert fit.squared_error == pytest.approx(squared_distances(*problem, fit.slope).sum())


def test_least_squares_is_never_beaten_by_brute_force():
    for seed in range(20):
        problem = random_problem(seed)
        least = scanned_minimum(
            lambda slopes, problem=problem: squared_distances(*problem, slopes).sum(axis=1)
        )
        assert fit_fuzzy_line(*problem).objective == pytest.approx(least)


def test_crisp_least_squares_is_the_ordinary_line():
    x, y = np.random.default_rng(0).normal(size=(2, 5000))
    fit = fit_fuzzy_line(x, y)
    assert [fit.slope, fit.intercept] == pytest.approx(np.polyfit(x, y, 1))


@pytest.mark.parametrize("method", METHODS)
def test_mirror_images_units_and_offsets(method):
    fit, mirrored = fit_fuzzy_line(X, Y, (1, 2), method), fit_fuzzy_line(X, -Y[:, ::-1], (1, -2), method)
    assert [mirrored.slope, mirrored.intercept, mirrored.objective] == pytest.approx(
        [-fit.slope, -fit.intercept, fit.objective]
    )
    moved = fit_fuzzy_line(X + 1e9, Y * 1e-90, (1 + 1e9, 2e-90), method)
    assert [moved.slope * 1e90, moved.objective * 1e180] == pytest.approx([fit.slope, fit.objective])
    assert mirrored.band([(1, 2, 3)], 0).ends.tolist() == [pytest.approx([-2 - 2 * fit.slope, -2])]


@pytest.mark.parametrize(
    ("x", "y", "slope", "objective", "tied"),
    [
        pytest.param([1, 2, 3], [(1, 2, 3), (1, 4, 7), (1, 6, 11)], 2, 32, False, id="vertex"),
        pytest.param([1, 2], [1, 3], 4 / 3, 0, True, id="tie"),
        pytest.param([1, 2, 3, 4, 5], [2, 4, 16, 8, 10], 3.25, 431.25, False, id="outlier"),
        pytest.param([1, 2, 3], [2, 4, 6], 2, 0, False, id="perfect"),
        pytest.param([1, 0], [0, 1], 1, 0, True, id="mirrored tie"),
    ],
)
def test_special_cases(x, y, slope, objective, tied):
    fit = fit_fuzzy_line(x, y, (0, 0), "minsadbesd")
    assert [fit.slope, fit.objective] == pytest.approx([slope, objective], abs=1e-9)
    assert (fit.identified, fit.tied) == (True, tied)


def test_a_flat_half_line_gives_way_to_least_squares():
    # D₁ − D₂ is 3 for every b ≥ 0, and 3 − 6b below.
    fit = fit_fuzzy_line([(1, 2), (1, 2)], [(4, 4), (2, 5)], (0, 0), "minsadbesd")
    assert [fit.slope, fit.objective] == pytest.approx([2.4, 3])
    assert (fit.identified, fit.tied) == (True, True)


def test_a_nearly_perfect_fit_keeps_its_digits():
    x, noise = np.arange(1.0, 30), np.random.default_rng(0).uniform(-1, 1, 29)
    rough, fine = (fit_fuzzy_line(x, 3 * x + size * noise, (0, 0), "minsadbesd") for size in (1, 1e-9))
    assert [(fine.slope - 3) * 1e9, fine.objective * 1e18] == pytest.approx(
        [rough.slope - 3, rough.objective], rel=1e-3
    )


@pytest.mark.parametrize("method", METHODS)
def test_one_crisp_x_determines_no_slope(method):
    fit = fit_fuzzy_line([0.1] * 3, [1, 2, 6], method=method)
    assert (fit.slope, fit.intercept, fit.identified) == (0, pytest.approx(3), False)
    assert "do not determine" in fit.warnings[0]


def test_identical_observations_fall_back_on_least_squares():
    fit = fit_fuzzy_line([(1, 2, 3)] * 4, [(2, 4, 6)] * 4, (0, 0), "minsadbesd")
    assert (fit.slope, fit.objective, fit.identified) == (pytest.approx(2), 0, False)


def test_rows_may_be_of_mixed_kinds():
    mixed = fit_fuzzy_line([1, (2, 3), (3, 4, 6)], Y)
    assert mixed.slope == fit_fuzzy_line([(1, 1, 1, 1), (2, 2, 3, 3), (3, 4, 4, 6)], Y).slope


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [1]), "two or more"),
        (([1, 2], [1, 2, 3]), "not 2 and 3"),
        (([1, np.nan], [1, 2]), "x must be finite"),
        (([1, 2], [(1, 3, 2), (1, 2, 3)]), "y must be in ascending order"),
        ((np.ones((2, 5)), [1, 2]), "one to four numbers"),
        (([1, 2], [1, 2], (0, np.inf)), "anchor"),
        (([1, 2], [1, 2], None, "lad"), "method must be"),
        ((np.arange(2001), np.arange(2001), None, "minsadbesd"), "at most 2,000"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        fit_fuzzy_line(*arguments)
