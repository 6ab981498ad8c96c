"""The regressors as scikit-learn estimators. A row that gets no value, while warming, is predicted as NaN."""

from typing import Self

from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.core.estimate import Estimates
from streamest.core.estimator import Estimator
from streamest.core.registry import build
from streamest.core.settings import Settings
from streamest.piecewise.settings import PiecewiseSettings
from streamest.tol.settings import TolSettings
from streamest_adapters.extras import require

require("sklearn")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402


class _Wrapper(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Rows are learned in order. The default `window` holds all the rows of the first fit."""

    _method: type[Settings]
    model_: Estimator

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._learn(X, y, afresh=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._learn(X, y, afresh=not hasattr(self, "model_"))

    def predict(self, X: ArrayLike) -> Floats:
        return self.estimate(X).value

    def estimate(self, X: ArrayLike) -> Estimates:
        """`predict`, with the bounds and the quality."""
        check_is_fitted(self)
        return Estimates.of([self.model_.estimate(row) for row in validate_data(self, X, reset=False)])

    def _learn(self, X: ArrayLike, y: ArrayLike, afresh: bool) -> Self:
        rows, targets = validate_data(self, X, y, y_numeric=True, reset=afresh)
        if afresh:
            settings = self.get_params()
            settings["window"] = settings["window"] or max(
                len(rows), self._method.model_fields["window"].default
            )
            self.model_ = build(self._method(**settings))
        self.model_.run(rows, targets)
        return self


class PiecewiseRegressor(_Wrapper):
    _method = PiecewiseSettings

    def __init__(self, window: int | None = None, coverage: float = 0.9) -> None:
        self.window, self.coverage = window, coverage


class TolRegressor(_Wrapper):
    _method = TolSettings

    def __init__(
        self,
        y_error: float | str,
        x_error: float | str | tuple[float | str, ...] = 0.0,
        window: int | None = None,
        intercept: bool = True,
        outliers: int = 0,
    ) -> None:
        self.y_error, self.x_error, self.window = y_error, x_error, window
        self.intercept, self.outliers = intercept, outliers
