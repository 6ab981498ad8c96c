"""The settings of `TolRegressor`."""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field

from streamest.core.errors import UserError
from streamest.core.settings import Settings, Window

MOST_INPUTS = 100
_LARGEST_ERROR = 1e100


class ErrorBound(NamedTuple):
    """An error of at most `absolute`, plus the reading of `signal`, plus `share` of the value."""

    absolute: float = 0.0
    share: float = 0.0
    signal: str | None = None


def parse_error(stated: float | str) -> ErrorBound:
    """Read a number, a percentage or a signal's name, or a sum of them.

    >>> parse_error("0.1 + 2%")
    ErrorBound(absolute=0.1, share=0.02, signal=None)
    """
    absolute, share, signal = 0.0, 0.0, None
    for part in map(str.strip, re.split(r"(?<![\d.][eE])\+", str(stated))):
        try:
            number = float(part.removesuffix("%"))
        except ValueError:
            if signal or not re.match(r"[^\W\d]", part) or part.endswith("%"):
                raise UserError(
                    f'{stated!r} is no error bound: give a number, "2%", a signal, or a sum like "0.1 + 2%"'
                ) from None
            signal = part
            continue
        if not 0 <= number <= _LARGEST_ERROR:
            raise UserError(f"an error bound must be finite and not negative, but it is {stated!r}")
        if part.endswith("%"):
            share += number / 100
        else:
            absolute += number
    if share >= 1:
        raise UserError(f"a relative error must be under 100%, but it is {stated!r}")
    return ErrorBound(absolute, share, signal)


def _readable(stated: float | str) -> float | str:
    parse_error(stated)
    return stated


StatedError = Annotated[float | str, AfterValidator(_readable)]


class TolSettings(Settings):
    """A linear model whose bounds follow from stated limits on the measurement errors."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"y_error": 0.05},
                {"y_error": "0.05 + 1%", "x_error": 0.01, "window": 200},
                {"y_error": 0.06, "x_error": "0.5%", "outliers": 2},
            ]
        }
    )

    kind: Literal["tol"] = "tol"
    y_error: StatedError
    """The most that a measurement of the target is off by: a number, "2%", a signal, or "0.1 + 2%"."""
    x_error: StatedError | tuple[StatedError, ...] = 0.0
    """The same for the inputs: one for all, or a list with one for each."""
    window: Window = 1000
    intercept: bool = True
    """Whether the model has a constant term. It is the first coefficient."""
    outliers: int = Field(default=0, ge=0, le=100)
    """How many samples in the window may break the stated errors while the bounds still hold."""

    def errors(self, inputs: int) -> list[ErrorBound]:
        """The error of each input, and then the target's."""
        each = self.x_error if isinstance(self.x_error, tuple) else (self.x_error,) * inputs
        return [parse_error(stated) for stated in (*each, self.y_error)]

    def samples_needed(self, inputs: int) -> int:
        return (inputs + self.intercept) * (self.outliers + 1)

    def signals(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(error.signal for error in self.errors(1) if error.signal))

    def check_inputs(self, count: int) -> None:
        if count > MOST_INPUTS:
            raise UserError(f"tol takes at most {MOST_INPUTS} inputs, but there are {count}")
        if isinstance(self.x_error, tuple) and len(self.x_error) != count:
            raise UserError(f"x_error lists {len(self.x_error)} errors, but there are {count} inputs")
        if self.window < self.samples_needed(count):
            raise UserError(
                f"window must be at least {self.samples_needed(count)} for {count} inputs "
                f"and {self.outliers} outliers, but it is {self.window}"
            )
