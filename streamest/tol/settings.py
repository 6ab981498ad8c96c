"""The settings of `TolRegressor`."""

from typing import TYPE_CHECKING, Literal

from pydantic import ConfigDict

from streamest.settings import Settings

if TYPE_CHECKING:
    from streamest.tol.regressor import TolRegressor


class TolSettings(Settings):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    kind: Literal["tol"] = "tol"

    def build(self) -> "TolRegressor":
        from streamest.tol.regressor import TolRegressor

        return TolRegressor(**self.model_dump(exclude={"kind"}))
