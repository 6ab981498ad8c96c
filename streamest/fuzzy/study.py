"""The arguments of `fit_fuzzy`, checked and put in one form."""

import inspect
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.fuzzy.curve import Bounds, Curve, Model, checked_bounds
from streamest.fuzzy.formula import MOST_PARAMETERS, Formula
from streamest.fuzzy.least_squares import valleys
from streamest.fuzzy.triangles import Levels, fuzzify, long_form

MOST_LEVELS = 10_000


class Study(NamedTuple):
    names: tuple[str, ...]
    x: Floats  # in long form, without what was not measured
    y: Floats
    levels: Levels
    curve: Curve  # at the levels
    centres: Floats  # the least-squares valleys of the levels' medians, as columns


def new_study(
    model: Model | str, x: ArrayLike, y: ArrayLike, bounds: Bounds, start: ArrayLike | None
) -> Study:
    model = Formula(model) if isinstance(model, str) else model
    defaults = model.bounds if isinstance(model, Formula) else _parameters_of(model, bounds)
    x, y = long_form(x, y)
    levels = fuzzify(x, y)
    count, size = len(defaults), len(levels.counts)
    if not count <= size <= MOST_LEVELS:
        raise UserError(f"this model needs {count} to {MOST_LEVELS:,} distinct x, but there are {size:,}")
    guess = None if start is None else np.array(start, np.float64, ndmin=1)
    if guess is not None and (guess.shape != (count,) or not np.isfinite(guess).all()):
        raise UserError(f"start must hold a finite number for each of {', '.join(defaults)}")
    curve = Curve(model, np.atleast_2d(levels.x), checked_bounds(bounds, defaults))
    if isinstance(model, Formula) and len(model.inputs) != len(curve.x):
        raise UserError(f"x must have a row for each of the inputs {', '.join(model.inputs)}")
    try:
        curve.at(curve.clip(np.ones((count, 2, 3, 1))))
    except (TypeError, ValueError) as error:
        raise UserError(f"the model must broadcast arrays of parameters against x: {error}") from error
    return Study(tuple(defaults), x, y, levels, curve, valleys(curve, levels.triangles[:, 1], guess))


def _parameters_of(model: Model, bounds: Bounds) -> dict[str, tuple[float, float]]:
    """A function's parameters, unbounded: those after x that have no default, or as many as have bounds."""
    arguments = inspect.signature(model).parameters.values()
    named = [argument for argument in arguments if argument.kind < argument.VAR_POSITIONAL][1:]
    count = sum(argument.default is argument.empty for argument in named)
    if bounds is not None and not isinstance(bounds, Mapping):
        count = max(count, len(np.array(bounds, object, ndmin=1)))
    names = [argument.name for argument in named]
    if any(argument.kind == argument.VAR_POSITIONAL for argument in arguments):
        names += [f"theta{j + 1}" for j in range(len(names), count)]
    if not 1 <= len(names[:count]) <= MOST_PARAMETERS:
        raise UserError(f"a model has 1 to {MOST_PARAMETERS} named or bounded parameters, not {count}")
    return dict.fromkeys(names[:count], (-np.inf, np.inf))
