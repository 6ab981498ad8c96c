"""What every method's settings have in common. Importing settings compiles nothing and loads no numba."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from streamest.errors import nearest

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

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                meant = nearest(str(key).lower(), cls.model_fields)
                raise ValueError(f"unknown key {key!r}; the nearest valid key is {meant!r}")
        return given


class Settings(Strict):
    """A method's constructor arguments, which are also its keys in a config.

    A subclass has a literal `kind`, and lists `examples` in its JSON Schema: the shared checks run each one.
    """

    adjustable: ClassVar[frozenset[str]] = frozenset()
    """The settings that can change without spoiling what was learned."""
    signals_are_set_points: ClassVar[bool] = False
    """Whether `signals` are sent when they change, so that the last one sent still stands."""

    @abstractmethod
    def build(self) -> "Estimator":
        """A new estimator with these settings."""

    def signals(self) -> tuple[str, ...]:
        """The signals that these settings name, which a sample carries beside x and y."""
        return ()

    def check_inputs(self, count: int) -> None:
        """Raise ValueError if these settings cannot serve so many inputs."""

    def can_continue(self, saved: "Settings") -> bool:
        """Whether an estimator with these settings can take over a state exported under `saved`."""
        return self.model_dump(exclude=set(self.adjustable)) == saved.model_dump(exclude=set(self.adjustable))
