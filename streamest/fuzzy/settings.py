"""The settings of `FuzzyRegressor`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from streamest.core.settings import Coverage, Settings
from streamest.fuzzy.curve import checked_bounds
from streamest.fuzzy.formula import Formula


class FuzzySettings(Settings):
    """A model of one input whose parameters are triangular fuzzy numbers, refitted from replicates."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{}, {"model": "logistic"}, {"model": "a + b*x^c", "bounds": {"c": [0.1, 5]}}]
        }
    )

    kind: Literal["fuzzy"] = "fuzzy"
    model: str = "line"
    """line, reaction, michaelis_menten, inhibition, exponential, logistic, or a formula in x: a*x/(b+x)."""
    bounds: Annotated[dict[str, tuple[float, float]], BeforeValidator(lambda given: given or {})] = {}  # noqa: RUF012
    """The low and high limit of any parameters, by name."""
    window: Annotated[int, Field(ge=24, le=1_000_000)] = 1000
    """The most samples kept."""
    levels: Annotated[int, Field(ge=8, le=1000)] = 16
    """With more distinct inputs than this, neighbouring ones are gathered into about so many levels."""
    alpha: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The cut at which the fuzzy band and the parameters' intervals are published."""
    tolerance: Annotated[float, Field(gt=0)] | None = None
    """A miss this small, in the target's units, never counts against the fit. By default, 1% of its range."""
    coverage: Coverage = 0.9

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        checked_bounds(self.bounds, Formula(self.model).bounds)
        return self

    def check_inputs(self, count: int) -> None:
        if count != 1:
            raise ValueError(f"a fuzzy estimator takes one input, not {count} values")
