"""The settings of `FuzzyRegressor`."""

from typing import TYPE_CHECKING, Literal

from pydantic import ConfigDict

from streamest.settings import Settings

if TYPE_CHECKING:
    from streamest.fuzzy.regressor import FuzzyRegressor


class FuzzySettings(Settings):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    kind: Literal["fuzzy"] = "fuzzy"

    def build(self) -> "FuzzyRegressor":
        from streamest.fuzzy.regressor import FuzzyRegressor

        return FuzzyRegressor(**self.model_dump(exclude={"kind"}))
