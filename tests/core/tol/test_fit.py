"""`fit_tol` against Shary's examples, `linprog` and vertex enumeration."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamest import fit_tol
from streamest.core.errors import UserError
from tests.core.tol import oracles

seeds = st.integers(0, 2**32)


def fit(x, r, y, e, scale=1.0, **options):
    return fit_tol((x - r) * scale, (x + r) * scale, y - e, y + e, **options)


def awkward(random, most_rows, most_columns):
    """Ties, repeated rows, dependent columns, an intercept or none, and often fewer rows than columns."""
    n, m = random.integers(1, most_rows + 1), random.integers(1, most_columns + 1)
    x = random.integers(-2, 3, (n, m)) * 1.0 if random.random() < 0.5 else random.normal(size=(n, m))
    r = random.integers(0, 2, (n, m)) * random.integers(0, 2, m) * random.choice([0, 1 / 64, 0.5])
    if random.random() < 0.2:
        x = x[random.integers(0, min(n, 4), n)]
    if random.random() < 0.5:
        x[:, 0], r[:, 0] = 1, 0
    if random.random() < 0.2 and m > 2:
        x[:, 2] = 2 * x[:, 1] - x[:, 0]
    return (
        x,
        r,
        np.round(x @ random.normal(size=m) * 3),
        random.choice([0, 1, 5], n) + random.choice([0, 2.0]),
    )


@pytest.fixture
def section_7():
    lower, y = np.array([11.0, 13, 15]) + 10 * np.arange(4)[:, None], 20.0 + 10 * np.arange(4)
    return lower, lower + 1, y - 2, y + 2


def test_the_example_of_section_7(section_7):
    found = fit_tol(*section_7)
    assert (found.tol, found.verdict, found.widening) == (pytest.approx(0.375), "interior", 0)
    assert found.coef.tolist() == [pytest.approx(-1.125), 0, pytest.approx(2.125)]
    np.testing.assert_allclose(found.hull, [[-1.5, -0.75], [-0.75, 0.75], [1.75, 2.5]])
    np.testing.assert_allclose(found.inner_box[0], [-1.1278409, -1.1221591])
    assert found.could_be_zero.tolist() == [False, True, False]
    assert found.bounded
    assert not fit_tol(*section_7, weak=True).bounded


def test_systems_10_and_11():
    ten = fit_tol([[2, -2], [-1, 2]], [[4, 1], [2, 4]], [-1, -1], [2, 2])
    assert ten.tol == pytest.approx(12 / 11)
    np.testing.assert_allclose(ten.hull, [[-0.25, 0.5]] * 2)
    diagonal = np.eye(3, dtype=bool)
    eleven = fit_tol(np.where(diagonal, 2, -0.75), np.where(diagonal, 3, 0.65), [-2] * 3, [2] * 3)
    assert eleven.tol == pytest.approx(2)
    np.testing.assert_allclose(eleven.hull, [[-2 / 3, 2 / 3]] * 3)


def test_the_widening_takes_an_empty_set_to_the_boundary():
    empty = fit_tol([1], [2], [2], [3])
    assert (empty.verdict, empty.widening) == ("empty", pytest.approx(1 / 3))
    assert np.isnan([empty.hull, empty.inner_box]).all()
    widened = fit_tol([1], [2], [2 - empty.widening], [3 + empty.widening])
    assert widened.verdict == "boundary"
    np.testing.assert_allclose(widened.hull, [[5 / 3, 5 / 3]])


def test_points_give_the_chebyshev_fit():
    # The best line through t² on [0, 1] is t − 1/8, and its error alternates at 0, 1/2 and 1.
    t = np.linspace(0, 1, 101)
    found = fit(np.c_[np.ones(101), t], 0, t**2, 0)
    np.testing.assert_allclose([found.tol, *found.coef], [-1 / 8, -1 / 8, 1])
    assert found.critical_rows.tolist() == [0, 50, 100]


@pytest.mark.parametrize(("cases", "most_rows", "most_columns"), [(400, 60, 8), (10, 300, 40)])
def test_the_maximum_is_that_of_linprog_in_any_units(cases, most_rows, most_columns):
    random = np.random.default_rng(0)
    for _ in range(cases):
        problem = awkward(random, most_rows, most_columns)
        found = fit(*problem, scale=10.0 ** random.integers(-9, 10, problem[0].shape[1]))
        assert found.tol == pytest.approx(oracles.max_tol(*problem), abs=1e-8)
        assert found.functional(found.coef) == pytest.approx(found.tol, abs=1e-8)


@pytest.mark.parametrize("digits", range(6, 16))
def test_a_column_that_repeats_another_to_so_many_digits_is_solved_for(digits):
    random = np.random.default_rng(digits)
    for _ in range(10):
        x = np.c_[np.ones(60), random.normal(size=(60, 3))]
        x[:, 2] = 1 + 0.3 * x[:, 1] + 10.0**-digits * x[:, 2]
        y = x.sum(axis=1) + random.uniform(-1, 1, 60)
        found, without = fit(x, 0, y, 1), fit(x[:, [0, 1, 3]], 0, y, 1)
        assert found.tol >= without.tol - 1e-6
        assert found.functional(found.coef) == pytest.approx(found.tol, abs=1e-3)


@given(seeds)
def test_large_offsets_cost_no_accuracy(seed):
    random = np.random.default_rng(seed)
    x = np.c_[np.ones(40), random.integers(-64, 65, (40, 3)) / 64]
    r, y, e = np.c_[np.zeros(40), random.integers(0, 3, (40, 3)) / 64], np.round(x.sum(axis=1)), np.ones(40)
    shifted = fit(x + np.r_[0, 2.0 ** random.integers(10, 40, 3)], r, y + 2.0**40, e)
    assert shifted.tol == pytest.approx(oracles.max_tol(x, r, y, e), abs=1e-9)


@given(seeds)
def test_weak_rows_and_limits_match_linprog_in_every_orthant(seed):
    random = np.random.default_rng(seed)
    x, r, y, e = awkward(random, 12, 3)
    weak = random.random(len(y)) < random.choice([0, 0.5, 1])
    limits = np.sort(random.integers(-4, 5, (x.shape[1], 2)))
    limits = np.where(random.random(limits.shape) < 0.6, (-np.inf, np.inf), limits)
    found, problem = (
        fit(x, r, y, e, weak=weak, limits=limits),
        (x, np.where(weak[:, None], -r, r), y, e, limits),
    )
    assert found.tol == pytest.approx(oracles.max_margin(*problem), abs=1e-8)
    json.dumps(found.summary(), allow_nan=False)
    if found.verdict != "empty":
        np.testing.assert_allclose(found.hull, oracles.hull(*problem), atol=1e-6)
        for corner in itertools.product(*found.inner_box.clip(-1e6, 1e6)):
            assert found.functional(corner) >= -1e-9


@given(seeds)
def test_the_hull_is_that_of_the_vertices(seed):
    random = np.random.default_rng(seed)
    x, r = random.integers(-3, 4, (5, 2)) * 1.0, random.integers(0, 2, (5, 2)) / 4
    x[:2], y, e = np.eye(2), random.integers(-2, 3, 5), random.integers(2, 6, 5)
    # Sharaya: the set is cut out by the corners of each row's box.
    corners = np.concatenate([x + r * signs for signs in itertools.product((-1, 1), repeat=2)])
    normals, limits = np.r_[corners, -corners], np.r_[np.tile(e + y, 4), np.tile(e - y, 4)]
    pairs = np.array(list(itertools.combinations(range(len(limits)), 2)))
    pairs = pairs[np.abs(np.linalg.det(normals[pairs])) > 1e-9]
    points = np.linalg.solve(normals[pairs], limits[pairs, None])[..., 0]
    vertices = points[(points @ normals.T <= limits + 1e-9).all(axis=1)]
    np.testing.assert_allclose(
        fit(x, r, y, e).hull.T, [vertices.min(axis=0), vertices.max(axis=0)], atol=1e-8
    )


@given(seeds)
def test_the_set_is_unbounded_just_when_the_exact_columns_are_dependent(seed):
    x, r, y, e = awkward(np.random.default_rng(seed), 10, 5)
    exact = x[:, ~r.any(axis=0)]
    assert fit(x, r, y, e + 100).bounded == (np.linalg.matrix_rank(exact) == exact.shape[1])


def test_zero_between_two_parts_of_a_weak_set_is_not_in_it():
    found = fit_tol([-1], [1], [1], [2], weak=True)
    assert (found.tol, found.could_be_zero.tolist()) == (np.inf, [False])
    assert found.functional(found.coef) >= 0
    assert (found.summary()["tol"], found.summary()["hull"]) == (None, [[None, None]])


def test_too_many_open_signs_are_refused_until_limits_fix_them():
    x = np.random.default_rng(0).normal(size=(40, 13))
    with pytest.raises(UserError, match="13 are, and the limit is 12"):
        fit(x, 0.01, x.sum(axis=1), 0.1, weak=True)
    assert fit(x, 0.01, x.sum(axis=1), 0.1, weak=True, limits=[(0, None)] * 13).verdict == "interior"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x_lower": [[1, 2], [3, 9]]}, r"row 1, column 1 of x is \[9.0, 5.0\]: its lower end is above"),
        ({"y_upper": [-1, 3]}, "row 0, y .* its lower end is above"),
        ({"y_upper": [1, np.nan]}, "row 1, y .* must lie within"),
        ({"x_upper": [[np.inf, 3], [4, 5]]}, "row 0, column 0 of x .* must lie within"),
        ({"y_lower": [0]}, "must be n × m"),
        ({"x_lower": np.zeros((2, 201)), "x_upper": np.ones((2, 201))}, "at most 200"),
        ({"weak": [0, 1]}, "weak must be"),
        ({"limits": [(0, 1)]}, "each of the 2"),
        ({"limits": [(0, 1), (2, 1)]}, "leave coefficient 1 no value"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    sound = {"x_lower": [[1, 2], [3, 4]], "x_upper": [[2, 3], [4, 5]], "y_lower": [0, 1], "y_upper": [1, 2]}
    with pytest.raises(UserError, match=message):
        fit_tol(**sound | change)
