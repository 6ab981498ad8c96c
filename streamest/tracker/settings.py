"""The settings of `BranchTracker`."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from streamest.core.settings import Coverage, KernelName, Settings, Window

TrackerMethod = Literal["filter", "nadaraya_watson", "sequential", "gated"]


class TrackerSettings(Settings):
    """Follows a curve that has several y for one x: a route, or a hysteresis loop."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {},
                {"ahead": [0.2, 0.5]},
                {"invert": "wanted"},
                {"method": "nadaraya_watson", "kernel": "parabolic"},
                {"method": "sequential", "width": 0.4},
                {"method": "gated", "kernel": "rectangular", "width": 0.4},
            ]
        }
    )

    adjustable = frozenset({"ahead", "slew"})
    signals_are_set_points = True

    kind: Literal["tracker"] = "tracker"
    window: Window = 20_000
    """The most points kept. The filter adds one only after moving, and at most one a sample."""
    coverage: Coverage = 0.9
    ahead: Annotated[tuple[NonNegativeFloat, ...], Field(max_length=64)] = ()
    """Distances further along the branch, in the units of x, at which to give the target too."""
    invert: Annotated[str, Field(min_length=1)] | None = None
    """A signal that holds a wanted y. Each answer then gives the x that reaches it. Needs a single input."""
    method: TrackerMethod = "filter"
    """The filter keeps its branch from x alone. The others are the paper's kernel estimators."""
    kernel: KernelName = "triangular"
    """The kernel of the paper's estimators."""
    width: PositiveFloat | None = None
    """The kernel's width in the units of x and y, as in the paper. By default, leave-one-out chooses it."""
    slew: PositiveFloat | None = None
    """The most that the inverse moves in one sample, in the units of x."""
    input_periods: tuple[PositiveFloat | None, ...] = ()
    """For each input, the period after which it wraps, such as 360 for an angle, or None."""
    target_period: PositiveFloat | None = None
    """The period after which the target wraps."""
    geographic: bool = False
    """The first two inputs are latitude and longitude, in degrees. Distances are then in metres."""

    @model_validator(mode="after")
    def _suit_the_method(self) -> Self:
        if self.method != "filter" and (self.ahead or self.invert or self.target_period):
            raise ValueError(
                f'`ahead`, `invert` and a wrapping target need method = "filter", not "{self.method}"'
            )
        if self.slew and not self.invert:
            raise ValueError("`slew` limits the inverse: set `invert`, or drop it")
        if self.invert and (self.target_period or any(self.input_periods)):
            raise ValueError("`invert` needs an input and a target that do not wrap")
        if self.method == "filter" and (self.width or self.kernel != "triangular"):
            raise ValueError("`kernel` and `width` belong to the paper's methods: set `method`, or drop them")
        return self

    def signals(self) -> tuple[str, ...]:
        return (self.invert,) if self.invert else ()

    def check_inputs(self, count: int) -> None:
        if self.invert and count != 1:
            raise ValueError(f"`invert` needs a single input, but there are {count}")
        if self.geographic and count < 2:
            raise ValueError("`geographic` needs two inputs: latitude, and then longitude")
        if len(self.input_periods) not in (0, count):
            raise ValueError(f"there are {count} inputs, but {len(self.input_periods)} `input_periods`")
