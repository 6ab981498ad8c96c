import numpy as np
import pytest
from river import ensemble, evaluate, metrics, preprocessing, stream
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import streamest
from streamest.core.registry import build
from streamest_adapters.river import RiverRegressor
from streamest_adapters.sklearn import PiecewiseRegressor, TolRegressor
from streamest_sim.plant import plant


@parametrize_with_checks([PiecewiseRegressor(), TolRegressor(y_error=1.0)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline():
    x, y, _ = plant(1500)
    assert cross_val_score(make_pipeline(StandardScaler(), PiecewiseRegressor()), x, y, cv=3).min() > 0.99


def test_a_fit_uses_every_row():
    x = np.linspace(0, 1, 3000)[:, None]
    y = 2 * x[:, 0] + (np.arange(3000) == 1000)
    assert list(TolRegressor(y_error=0.1).fit(x, y).estimate([[0.5]]).quality) == ["inconsistent"]


@pytest.mark.parametrize("estimator", [streamest.PiecewiseRegressor(), streamest.TolRegressor(y_error=5)])
def test_rivers_progressive_validation_agrees_with_run(estimator):
    x, y, _ = plant(500)
    score = evaluate.progressive_val_score(
        stream.iter_array(x, y), RiverRegressor(estimator).clone(), metrics.MAE()
    )
    values, means = (
        build(estimator.settings).run(x, y).value,
        np.r_[0, np.cumsum(y)[:-1] / np.arange(1, len(y))],
    )
    assert score.get() == pytest.approx(np.mean(abs(np.where(np.isnan(values), means, values) - y)))
    pipeline = preprocessing.MinMaxScaler() | RiverRegressor(estimator)
    assert evaluate.progressive_val_score(stream.iter_array(x, y), pipeline, metrics.R2()).get() > 0.7


def test_in_rivers_ensembles():
    x, y, _ = plant(500)
    wrapped = RiverRegressor(streamest.PiecewiseRegressor())
    for model in (
        ensemble.BaggingRegressor(wrapped, 3, seed=0),
        ensemble.EWARegressor([wrapped, wrapped.clone()]),
    ):
        assert evaluate.progressive_val_score(stream.iter_array(x, y), model, metrics.R2()).get() > 0.5
