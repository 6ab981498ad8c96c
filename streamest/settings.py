"""What every method's settings have in common. Importing settings compiles nothing and loads no numba."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from streamest.estimator import Estimator

Coverage = Annotated[
    float, Field(ge=0.5, le=0.999, description="The share of measurements that the bounds should hold.")
]
Window = Annotated[int, Field(ge=2, le=10_000_000, description="The most samples kept.")]
KernelName = Literal["rectangular", "triangular", "parabolic"]


class Strict(BaseModel):
    """A frozen model that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Settings(Strict):
    """A method's constructor arguments, which are also its keys in a config.

    A subclass has a literal `kind`, and lists `examples` in its JSON Schema: the shared checks run each one.
    """

    @abstractmethod
    def build(self) -> "Estimator":
        """A new estimator with these settings."""

    def signals(self) -> tuple[str, ...]:
        """The signals that these settings name, which a sample carries beside x and y."""
        return ()

    def check_inputs(self, count: int) -> None:
        """Raise ValueError if these settings cannot serve so many inputs."""
