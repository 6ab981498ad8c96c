"""Compiling every kernel before the first real sample, which would otherwise wait seconds for its answer."""

import math

import numpy as np

from streamest.core.estimator import Estimator
from streamest.core.registry import build
from streamest.engine.config import Config


def warm_up(config: Config) -> None:
    """Drive a scratch copy of each estimator through every verb that the engine uses."""
    for wiring in config.estimators.values():
        model = build(wiring.settings)
        model.defer_refits()
        if not wiring.target:
            _warm_up_monitor(model, len(wiring.inputs))
            continue
        signals = dict.fromkeys(wiring.settings.signals(), 1.0)
        rows = [[2 + math.cos(0.4 * n + i) for i in range(len(wiring.inputs))] for n in range(48)]
        for row in rows:
            model.learn(row, sum(row), signals, model.step(row, sum(row), signals).receipt)
        model.run(rows, [sum(row) for row in rows], {name: [1.0] * len(rows) for name in signals})
        model.step(rows[0], None, signals)
        # A screened input is only estimated, and an early reading that proves wild makes a model relearn.
        model.estimate(rows[0], signals)
        model.restore_state(model.export_state() | {"version": None})
        # A refit that estimates depend on runs in a process of its own.
        if not model.needs_refit and (job := model.refit()):
            job()


def _warm_up_monitor(model: Estimator, tags: int) -> None:
    for row in np.random.default_rng(0).normal(size=(100 + 2 * tags, tags)):
        model.learn(row, None)
    model.step(row)
