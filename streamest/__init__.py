"""Streaming estimation for control loops: an estimate, its bounds, and whether to trust it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamest.core.checks import check_estimator as check_estimator
    from streamest.core.estimate import Estimate as Estimate
    from streamest.core.estimate import Estimates as Estimates
    from streamest.core.estimate import Quality as Quality
    from streamest.core.estimator import Estimator as Estimator
    from streamest.core.learned import Learned as Learned
    from streamest.core.settings import Settings as Settings
    from streamest.fuzzy.line import fit_fuzzy_line as fit_fuzzy_line
    from streamest.fuzzy.nonlinear import fit_fuzzy as fit_fuzzy
    from streamest.fuzzy.regressor import FuzzyRegressor as FuzzyRegressor
    from streamest.monitor.monitor import Monitor as Monitor
    from streamest.piecewise.regressor import PiecewiseRegressor as PiecewiseRegressor
    from streamest.tol.fit import fit_tol as fit_tol
    from streamest.tol.regressor import TolRegressor as TolRegressor
    from streamest.tracker.tracker import BranchTracker as BranchTracker

# Resolved on first use, so that a program loads only the methods it runs.
_HOMES = {
    "BranchTracker": "tracker.tracker",
    "Estimate": "core.estimate",
    "Estimates": "core.estimate",
    "Estimator": "core.estimator",
    "FuzzyRegressor": "fuzzy.regressor",
    "Learned": "core.learned",
    "Monitor": "monitor.monitor",
    "PiecewiseRegressor": "piecewise.regressor",
    "Quality": "core.estimate",
    "Settings": "core.settings",
    "TolRegressor": "tol.regressor",
    "check_estimator": "core.checks",
    "fit_fuzzy": "fuzzy.nonlinear",
    "fit_fuzzy_line": "fuzzy.line",
    "fit_tol": "tol.fit",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamest' has no attribute {name!r}")
    return getattr(import_module(f"streamest.{_HOMES[name]}"), name)
