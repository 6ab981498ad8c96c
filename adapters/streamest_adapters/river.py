"""Any of the regressors as a River regressor."""

import math
from collections.abc import Hashable, Mapping

from streamest.core.estimator import Estimator
from streamest_adapters.extras import require

require("river")

from river.base import Regressor  # noqa: E402
from river.stats import Mean  # noqa: E402


class RiverRegressor(Regressor):  # type: ignore[misc]
    """The first sample fixes the features. Where the estimator has no value, it predicts the targets' mean.

    River's ensembles need a number, and its own models begin with 0 too.
    Like River's own models, it starts empty: it takes the settings of `estimator`, and learns in `model`.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator, self.model = estimator, estimator.from_settings(estimator.settings)
        self._features: list[Hashable] = []
        self._mean = Mean()

    def learn_one(self, x: Mapping[Hashable, float], y: float | None) -> None:
        self._features = self._features or list(x)
        self.model.step(self._row(x), y)
        if y is not None and not math.isnan(y):
            self._mean.update(y)

    def predict_one(self, x: Mapping[Hashable, float]) -> float:
        value = self.model.estimate(self._row(x)).value if self._features else None
        return float(self._mean.get()) if value is None else value

    def _row(self, x: Mapping[Hashable, float]) -> list[float]:
        if x.keys() != set(self._features):
            raise ValueError(f"the features must stay {self._features}, but they are {list(x)}")
        return [x[feature] for feature in self._features]
