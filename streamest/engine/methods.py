"""The methods that a config can name. A new method adds its settings here, and the shared checks find it."""

from streamest.fuzzy.settings import FuzzySettings
from streamest.piecewise.settings import PiecewiseSettings
from streamest.tol.settings import TolSettings
from streamest.tracker.settings import TrackerSettings

Method = TrackerSettings | PiecewiseSettings | TolSettings | FuzzySettings
