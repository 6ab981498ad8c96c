"""`make bench`: the tables of docs/benchmarks.md. A method's own module also prints those of its page."""

import sys
from importlib import import_module

for name in sys.argv[1:] or (
    "tracker",
    "piecewise",
    "soft_sensors",
    "tol",
    "fuzzy",
    "monitor",
    "engine",
    "service",
    "tables",
    "commands",
    "rig",
):
    module = import_module(f"benchmarks.{name}")
    (getattr(module, "speed", None) or module.main)()
