import numpy as np
import pytest

from streamest_sim import curves

EQUATIONS = {
    curves.circle: lambda x, y: np.hypot(x, y) - 10,
    curves.ellipse: lambda x, y: ((3**0.5 * x + y) / 20) ** 2 + ((3**0.5 * y - x) / 8) ** 2 - 1,
    curves.spiral: lambda x, y: x - np.hypot(x, y) * np.cos(np.hypot(x, y)),
    curves.cassini_oval: lambda x, y: np.hypot(x - 10, y) * np.hypot(x + 10, y) - 10.5**2,
    curves.figure_of_eight: lambda x, y: x**4 - 100 * (x**2 - y**2),
}


@pytest.mark.parametrize("curve", EQUATIONS)
@pytest.mark.parametrize("uneven", [False, True])
def test_each_curve_meets_its_equation_with_bounded_seeded_noise(curve, uneven):
    x, y, truth = curve(500, noise=0.1, seed=3, uneven=uneven)
    np.testing.assert_allclose(EQUATIONS[curve](x, truth), 0, atol=1e-8)
    assert (np.abs(y - truth) <= 0.1 * np.abs(truth)).all()
    np.testing.assert_array_equal(y, curve(500, noise=0.1, seed=3, uneven=uneven).y)
    assert not np.array_equal(y, curve(500, noise=0.1, seed=4, uneven=uneven).y)


def test_laps_repeat_the_curve():
    np.testing.assert_allclose(curves.ellipse(300, laps=3).x, np.tile(curves.ellipse(100).x, 3), atol=1e-9)
