"""What the default method's compiled step reads and writes."""

from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.buffer import Buffer
from streamest.conformal import Calibration
from streamest.piecewise.blend import BLEND, CORRECTIONS
from streamest.piecewise.neighbours import NEIGHBOUR, NEIGHBOURS
from streamest.piecewise.store import Store
from streamest.piecewise.territory import Territory
from streamest.piecewise.tree import VISIT, Tree

# A receipt: the value, the guess at its error, the quantile of its bounds, the tree's value, each correction.
VALUE, SCALE, QUANTILE, BASE, FIRST_CORRECTION = range(5)
RECEIPT_LENGTH = FIRST_CORRECTION + CORRECTIONS

LEVEL_RATES = (1.0, 1 / 4, 1 / 16, 1 / 100)

PROGRESS = np.dtype(
    [
        ("window", np.int64),
        ("learned", np.int64),
        ("hand", np.int64),  # the slot filled last
        ("next_chore", np.int64),  # when `learned` reaches this, compiled code hands back to Python
        ("strays", np.int64),  # since the last survey began
        ("recalled", np.int64),  # the row of the last receipt found by its inputs
        ("given_receipts", np.bool_),
        ("scored", np.int64),
        ("typical_error", np.float64),  # the recent mean size of the published errors
        ("usual_error", np.float64),  # the same over a long time
        ("surprise", np.float64),  # the last measurement's error, if it was a suspect
        ("spread", np.float64),  # the target's standard deviation
        ("leaf_error", np.float64),  # the mean over the samples
        ("inertia", np.float64),  # how many consecutive inputs are worth one independent one
        ("last_target", np.float64),
        ("levels", np.float64, len(LEVEL_RATES)),
        ("error_with_drift", np.float64),  # recent mean squares of the residual,
        ("error_without_drift", np.float64),  # before and after the slow filter's correction
        ("blend", BLEND),
    ]
)


class Scratch(NamedTuple):
    receipt: Floats
    visits: Records
    nearest: Records
    vectors: Floats
    distances: Floats  # to the cells, and to the samples


# The rows of `vectors`.
SCORES, CLIPPED, POINT, GAIN = range(4)


class Model(NamedTuple):
    tree: Tree
    store: Store
    territory: Territory
    precision: Floats  # the inverse of the root's Σ zzᵀ, where z starts with 1
    planes: Floats
    covariances: Floats
    calibration: Calibration
    receipts: Buffer
    progress: Records
    scratch: Scratch


def with_scratch(model: Model) -> Model:
    """The model with a scratch that fits its tree, store and cells."""
    longest = max(len(model.store.samples), len(model.territory.crowds))
    scratch = Scratch(
        np.zeros(RECEIPT_LENGTH),
        np.zeros(len(model.tree.nodes), VISIT),
        np.zeros(NEIGHBOURS + 1, NEIGHBOUR),
        np.zeros((4, len(model.precision))),
        np.zeros((2, longest)),
    )
    return model._replace(scratch=scratch)
