import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamest.core.errors import UserError
from streamest.fuzzy.triangles import Interval, cut, fuzzify, quantiles, triangles_with_cut
from tests.core.fuzzy.oracles import NITRITE

ends = st.lists(st.integers(-9, 9), min_size=2, max_size=2).map(sorted)


def test_the_nitrite_replicates_give_the_papers_table():
    _, x, y, _ = NITRITE
    levels = fuzzify(np.repeat(x, 6)[::-1], y.ravel()[::-1])
    assert levels.x.tolist() == x.tolist()
    assert levels.counts.tolist() == [6] * 8
    assert levels.triangles[[0, 1, 7]].tolist() == [
        [256, 1111, 1882],
        [1888, 2472.5, 3376],
        [15605, 18258.5, 19638],
    ]


def test_replicates_must_agree_in_every_input():
    levels = fuzzify([[1, 1, 1], [5, 6, 5]], [1, 2, 3])
    assert levels.x.tolist() == [[1, 1], [5, 6]]
    assert levels.triangles.tolist() == [[1, 2, 3], [2, 2, 2]]


@pytest.mark.parametrize("groups", [1, 7, 300])
def test_grouped_quantiles_equal_numpys(groups):
    random = np.random.default_rng(groups)
    group, values = random.permutation(1000) % groups, random.normal(size=1000)
    expected = [np.quantile(values[group == each], [0, 0.3, 1]) for each in range(groups)]
    np.testing.assert_allclose(quantiles(group, values, [0, 0.3, 1]), expected)


def test_cuts_of_triangles_and_trapezoids():
    assert cut([0, 4, 12], [0, 0.25, 1]).ends.tolist() == [[0, 12], [1, 10], [4, 4]]
    assert cut([0, 2, 4, 8], 0.5).ends.tolist() == [1, 6]
    for alpha in (-0.1, 1.1, np.nan):
        with pytest.raises(UserError, match="between 0 and 1"):
            cut([0, 1, 2], alpha)


@given(ends, ends, st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv]))
def test_arithmetic_gives_the_range_of_the_results(a, b, operation):
    left, right = Interval(*np.array(a, float)), Interval(*np.array(b, float))
    if operation is operator.truediv and b[0] <= 0 <= b[1]:
        with pytest.raises(ZeroDivisionError):
            left / right
        return
    results = operation(np.linspace(*a, 9)[:, None], np.linspace(*b, 9))
    np.testing.assert_allclose(operation(left, right).ends, [results.min(), results.max()])
    np.testing.assert_allclose(operation(np.array(a[0]), right).ends, [results[0].min(), results[0].max()])


@pytest.mark.parametrize("alpha", [0, 0.3, 0.8])
def test_a_triangle_keeps_its_cut_and_its_bounds(alpha):
    intervals, bounds = np.array([[0.0, 1], [4, 5], [9, 10]]), np.array([[0.0, 10]] * 3)
    triangles = triangles_with_cut(intervals, alpha, bounds)
    np.testing.assert_allclose(cut(triangles, alpha).ends, intervals, atol=1e-12)
    assert 0 <= triangles.min() < triangles.max() <= 10
