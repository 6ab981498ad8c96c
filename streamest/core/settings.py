"""What every method's settings have in common. Importing settings compiles nothing and loads no numba."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from streamest.core.errors import nearest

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
    has_target: ClassVar[bool] = True
    """If False, `learn(x)` adds to a reference, and `step(x)` judges a sample against it."""
    signals_are_set_points: ClassVar[bool] = False
    """Whether `signals` are sent when they change, so that the last one sent still stands."""

    kind: str

    def signals(self) -> tuple[str, ...]:
        """The signals that these settings name, which a sample carries beside x and y."""
        return ()

    def check_inputs(self, count: int) -> None:
        """Raise ValueError if these settings cannot serve so many inputs."""

    def check_can_continue(self, saved: dict[str, Any]) -> None:
        """Raise ValueError unless these settings can take over a state that was exported under `saved`."""
        if saved["kind"] != self.kind:
            raise ValueError(f"the state is of a {saved['kind']} estimator, not of a {self.kind} one")
        # Reading stored settings anew fills in the defaults of keys that a later release has added.
        for name, stored in type(self)(**saved):
            if name not in self.adjustable and stored != (own := getattr(self, name)):
                raise ValueError(f"the state was learned with {name} = {stored!r}, not {own!r}")
