import numpy as np
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from streamest.core.compiled import entry
from streamest.online.least_squares import factorise, forward_substitute, inverse_diagonal, solve


@entry
def _everything(matrix, solution, whitened, variances, scratch):
    size = len(solution)
    factorise(matrix, size)
    solve(matrix, solution, size)
    forward_substitute(matrix, whitened, size)
    for place in range(size):
        variances[place] = inverse_diagonal(matrix, place, size, scratch)


def solved(matrix, vector):
    """From the lower triangle alone, in the corner of a larger array."""
    size = len(vector)
    padded = np.full((size + 2, size + 2), np.nan)
    padded[np.tril_indices(size)] = matrix[np.tril_indices(size)]
    solution, whitened, variances = vector.copy(), vector.copy(), np.empty(size)
    _everything(padded, solution, whitened, variances, np.empty(size))
    return solution, whitened, variances


@given(st.integers(1, 30), st.integers(0, 2**32))
def test_it_agrees_with_scipy_in_any_units(size, seed):
    rng = np.random.default_rng(seed)
    x, units = rng.normal(size=(3 * size + 5, size)), 10.0 ** rng.integers(-30, 30, size)
    gram, vector = x.T @ x, rng.normal(size=size)
    solution, whitened, variances = solved(gram * np.outer(units, units), vector * units)
    factor = scipy.linalg.cholesky(gram, lower=True)
    assert np.allclose(solution * units, scipy.linalg.cho_solve((factor, True), vector))
    assert np.allclose(whitened, scipy.linalg.solve_triangular(factor, vector, lower=True))
    assert np.allclose(variances * units**2, np.diag(scipy.linalg.inv(gram)))


def test_an_idle_a_repeated_and_a_struck_out_unknown_get_no_coefficient():
    x = np.random.default_rng(0).normal(size=(50, 6))
    x[:, 1], x[:, 3] = 0.0, 2 * x[:, 0]
    y = x.sum(axis=1) + np.sin(np.arange(50))
    gram = x.T @ x
    gram[4, 4] = 0.0
    solution, _, _ = solved(gram, x.T @ y)
    assert not solution[[1, 3, 4]].any()
    assert np.allclose(solution[[0, 2, 5]], scipy.linalg.lstsq(x[:, [0, 2, 5]], y)[0])
