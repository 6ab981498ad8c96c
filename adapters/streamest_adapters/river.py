"""Any of the regressors as a River regressor."""

from collections.abc import Hashable, Mapping

from streamest.core.estimator import Estimator
from streamest_adapters.extras import require

require("river")

from river.base import Regressor  # noqa: E402


class RiverRegressor(Regressor):  # type: ignore[misc]
    """The first sample fixes the features. While warming it predicts None, which River leaves unscored.

    Like River's own models, it starts empty: it takes the settings of `estimator`, and learns in `model`.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator, self.model = estimator, estimator.from_settings(estimator.settings)
        self._features: list[Hashable] = []

    def learn_one(self, x: Mapping[Hashable, float], y: float) -> None:
        self._features = self._features or list(x)
        self.model.step(self._row(x), y)

    def predict_one(self, x: Mapping[Hashable, float]) -> float | None:
        return self.model.estimate(self._row(x)).value if self._features else None

    def _row(self, x: Mapping[Hashable, float]) -> list[float]:
        if x.keys() != set(self._features):
            raise ValueError(f"the features must stay {self._features}, but they are {list(x)}")
        return [x[feature] for feature in self._features]
