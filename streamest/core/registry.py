"""Finding methods and codecs by name: those that ship here, and those of other packages, by entry point."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar, cast

from streamest.core.errors import UserError
from streamest.core.estimator import Estimator
from streamest.core.settings import Settings

Member = TypeVar("Member")


class Registry(Generic[Member]):
    """Subclasses of `base`. Each is imported when first asked for, so one that is broken harms no other."""

    def __init__(self, key: str, group: str, base: type[Any], built_in: dict[str, str]) -> None:
        self._key, self._group, self._base, self._built_in = key, group, base, built_in

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._built_in, *sorted(entry_points(group=self._group).names)]))

    @cache  # noqa: B019  (a registry lives as long as the process)
    def load(self, name: str) -> type[Member]:
        if name in self._built_in:
            return cast(type[Member], resolve_name(self._built_in[name]))
        offers = {offer.value: offer for offer in entry_points(group=self._group, name=name)}
        if not offers:
            raise UserError(f"{self._key} must be one of {', '.join(self.names())}, not {name!r}")
        if len(offers) > 1:
            raise UserError(f"{self._key} {name!r} is offered by both {' and '.join(offers)}; uninstall one")
        ((path, offer),) = offers.items()
        try:
            member = offer.load()
        except Exception as error:
            raise UserError(f"{self._key} {name!r} could not be loaded from {path}: {error!r}") from error
        if not (isinstance(member, type) and issubclass(member, self._base)):
            raise UserError(f"{self._key} {name!r} names {path}, which is no {self._base.__name__}")
        return member


# Settings stand apart from their estimators, so that reading a config loads no compiler.
_BUILT_IN = {
    "tracker": ("streamest.tracker.tracker:BranchTracker", "streamest.tracker.settings:TrackerSettings"),
    "piecewise": (
        "streamest.piecewise.regressor:PiecewiseRegressor",
        "streamest.piecewise.settings:PiecewiseSettings",
    ),
    "tol": ("streamest.tol.regressor:TolRegressor", "streamest.tol.settings:TolSettings"),
    "fuzzy": ("streamest.fuzzy.regressor:FuzzyRegressor", "streamest.fuzzy.settings:FuzzySettings"),
    "monitor": ("streamest.monitor.monitor:Monitor", "streamest.monitor.settings:MonitorSettings"),
}
METHODS = Registry[Estimator](
    "kind", "streamest.methods", Estimator, {kind: paths[0] for kind, paths in _BUILT_IN.items()}
)


@cache
def settings_class(kind: str) -> type[Settings]:
    if kind in _BUILT_IN:
        return cast(type[Settings], resolve_name(_BUILT_IN[kind][1]))
    found = METHODS.load(kind).settings_class
    if (own := found.model_fields["kind"].default) != kind:
        raise UserError(f"the entry point {kind!r} names a method whose settings have the kind {own!r}")
    return found


def build(settings: Settings) -> Estimator:
    """A new estimator with these settings."""
    return METHODS.load(settings.kind).from_settings(settings)
