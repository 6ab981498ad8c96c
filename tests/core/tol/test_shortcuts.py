"""The shortcuts that spare the solver work: the first box around a united set, and the shortlist of rows."""

import numpy as np
import pytest

from streamest import TolRegressor
from streamest.tol.box import first_box
from streamest.tol.intervals import Intervals
from streamest.tol.table import table_of
from tests.core.tol import oracles
from tests.core.tol.test_regressor import INPUTS, plant


@pytest.mark.parametrize("x_error", [0.01, 0.2, 0.4])
@pytest.mark.parametrize("seed", range(3))
def test_the_first_box_holds_the_united_set(seed, x_error):
    x, y, _ = plant(60, (2, 0, -0.1), x_error, seed)
    x, e = np.c_[np.ones(60), x], np.full(60, 0.3)
    r = np.c_[np.zeros(60), np.random.default_rng(seed).uniform(x_error, 1.1 * x_error, (60, 3))]
    table = table_of(Intervals(np.c_[x, y].T.copy(), np.c_[r, e].T.copy()))
    box, hull = first_box(table, np.arange(1, 4), 0.0), oracles.hull(x, -r, y, e)[1:]
    assert (box[:, 0] <= hull[:, 0]).all()
    assert (box[:, 1] >= hull[:, 1]).all()


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"x_error": 0.02},
        {"x_error": "0.02 + 1%", "y_error": "0.3 + 1%"},
        {"x_error": 0.02, "outliers": 1, "window": 4500},
        {"intercept": False},
    ],
)
def test_the_shortlist_changes_no_answer(inputs, settings, monkeypatch):
    settings = {"y_error": 0.3, "window": 2200} | settings
    x, y, _ = plant(8000, (2, 0, -1), 0.02 * ("x_error" in settings), inputs=inputs)
    y -= "intercept" in settings
    y[2600] += 1
    listed = TolRegressor(**settings).run(x, y)
    monkeypatch.setattr("streamest.tol.shortlist._MOST_LISTED", 0)
    unlisted = TolRegressor(**settings).run(x, y)
    assert listed.quality.tolist() == unlisted.quality.tolist()
    np.testing.assert_allclose([listed.lower, listed.upper], [unlisted.lower, unlisted.upper], atol=1e-7)
