"""The settings of `PiecewiseRegressor`."""

import math
from typing import Literal, Self

from pydantic import ConfigDict, PositiveFloat, PositiveInt, model_validator

from streamest.core.durations import Duration
from streamest.core.errors import UserError
from streamest.core.settings import Coverage, KernelName, Settings, Window

MOST_INPUTS = 200
MOST_SUB_AREAS = 256

MethodName = Literal["adaptive", "nadaraya_watson"]
Partition = Literal["clusters", "grid"]


class PiecewiseSettings(Settings):
    """A soft sensor: a local model in each sub-area of the inputs' space, learned in one pass."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {},
                {"gradient": True, "contributions": True},
                {"memory": "20s"},
                {"method": "nadaraya_watson"},
                {"method": "nadaraya_watson", "partition": "grid", "sub_areas": 4, "kernel": "triangular"},
            ]
        }
    )

    adjustable = frozenset({"gradient", "contributions"})

    kind: Literal["piecewise"] = "piecewise"
    window: Window = 4096
    coverage: Coverage = 0.9
    gradient: bool = False
    """Whether each estimate carries its slope along every input."""
    method: MethodName = "adaptive"
    """"adaptive" grows its own sub-areas. "nadaraya_watson" is Mikhov's method, and takes the keys below."""
    sub_areas: PositiveInt | tuple[PositiveInt, ...] = 8
    """How many, where 1 is the classical estimate. For a grid, also a list of parts along each input."""
    partition: Partition = "clusters"
    """Whether the sub-areas are k-means clusters or an equal grid."""
    kernel: KernelName = "parabolic"
    """The smoothing kernel."""
    memory: Duration | None = None
    """How far back the inputs can matter. Their dead times and lags are then learned."""
    contributions: bool = False
    """Whether each estimate says what every input has added since the last measurement."""
    input_periods: tuple[PositiveFloat | None, ...] = ()
    """For each input, its period if it wraps. A config takes it from the signal's `period`."""
    target_period: PositiveFloat | None = None
    """The same for the target."""

    @model_validator(mode="after")
    def _keys_fit_the_method(self) -> Self:
        for key in ("sub_areas", "partition", "kernel"):
            if self.method == "adaptive" and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f'{key} applies only to method = "nadaraya_watson"')
        if self.memory and self.method != "adaptive":
            raise ValueError('memory applies only to method = "adaptive"')
        if (self.target_period or any(self.input_periods)) and (self.gradient or self.contributions):
            raise ValueError("a signal with a period has neither a gradient nor contributions")
        if self.target_period and self.memory:
            raise ValueError("a target with a period cannot have a memory")
        if any(self.input_periods) and isinstance(self.sub_areas, tuple):
            raise ValueError("an input with a period needs sub_areas to be one number")
        if isinstance(self.sub_areas, tuple) and self.partition != "grid":
            raise ValueError('a list of sub_areas needs partition = "grid"')
        count = math.prod(self.sub_areas) if isinstance(self.sub_areas, tuple) else self.sub_areas
        if count > MOST_SUB_AREAS:
            raise ValueError(f"there can be at most {MOST_SUB_AREAS} sub_areas, not {count}")
        return self

    def check_inputs(self, count: int) -> None:
        if count > MOST_INPUTS:
            raise UserError(f"a piecewise model takes at most {MOST_INPUTS} inputs, not {count}")
        if self.input_periods and len(self.input_periods) != count:
            raise UserError(f"input_periods lists {len(self.input_periods)} inputs, but there are {count}")
        if isinstance(self.sub_areas, tuple) and len(self.sub_areas) != count:
            raise UserError(f"sub_areas lists {len(self.sub_areas)} inputs, but there are {count}")
