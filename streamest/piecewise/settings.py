"""The settings of `PiecewiseRegressor`."""

from typing import TYPE_CHECKING, Literal

from pydantic import ConfigDict

from streamest.settings import Coverage, Settings, Window

if TYPE_CHECKING:
    from streamest.piecewise.regressor import PiecewiseRegressor


class PiecewiseSettings(Settings):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    kind: Literal["piecewise"] = "piecewise"
    window: Window = 4096
    coverage: Coverage = 0.9

    def build(self) -> "PiecewiseRegressor":
        from streamest.piecewise.regressor import PiecewiseRegressor

        return PiecewiseRegressor(**self.model_dump(exclude={"kind"}))
