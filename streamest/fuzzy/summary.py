"""What a refit's summary must hold before kernels may answer from it. It can come from a file or a caller."""

from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from streamest.core.estimator import Summary
from streamest.fuzzy.formula import Formula

_Count = Annotated[int, Field(ge=0, le=2**53, strict=True)]


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, title="fuzzy fit")


class _Levels(_Finite):
    x: Annotated[list[float], Field(min_length=1)]
    x_low: list[float]
    x_high: list[float]
    bridged: list[bool]
    value: list[float]
    band_lower: list[float]
    band_upper: list[float]
    bias: list[float]
    lean: list[float]
    spread: list[PositiveFloat]
    allowed: list[PositiveFloat]
    allowed_lean: list[PositiveFloat]

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if any(len(column) != len(self.x) for _, column in self) or (np.diff(self.x) < 0).any():
            raise ValueError("the levels must have columns of one length, in the order of x")
        return self


class NoFit(_Finite):
    reason: str


class Fit(_Finite):
    parameters: dict[str, tuple[float, float, float]]
    levels: _Levels
    matches: bool
    reach: NonNegativeFloat | None
    first_sample: _Count
    samples: _Count


def read_summary(summary: Summary, formula: Formula) -> Fit | NoFit:
    """Raises ValueError unless this could be the result of a refit of `formula`."""
    if not isinstance(summary, dict) or "model" not in summary:
        raise ValueError("this is not the result of a fuzzy estimator's refit")
    if summary["model"] != formula.text:
        raise ValueError(f"this fit is of {summary['model']!r}, not of {formula.text!r}")
    if not summary.get("fitted"):
        return NoFit.model_validate(summary)
    fit = Fit.model_validate(summary)
    if fit.parameters.keys() != set(formula.names):
        raise ValueError(f"this fit's parameters are not {', '.join(formula.names)}")
    return fit
