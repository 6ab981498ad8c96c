"""Stored state: a SQLite file with a record for each key, and a journal of the events since."""

from streamest_adapters.store.database import Store
from streamest_adapters.store.estimators import load_estimator, save_estimator
from streamest_adapters.store.recovery import recover

__all__ = ["Store", "load_estimator", "recover", "save_estimator"]
