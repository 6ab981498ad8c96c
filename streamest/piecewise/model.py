"""What the default method's compiled step reads and writes."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.online.conformal import Calibration, new_calibration
from streamest.online.stacking import stack_layout
from streamest.piecewise.domain import RECORD, Domain, new_domain
from streamest.piecewise.drift import JUMP, SLOW, new_covariances, new_planes
from streamest.piecewise.error_level import ERRORS, PACE
from streamest.piecewise.neighbours import NEIGHBOUR, NEIGHBOURS
from streamest.piecewise.store import Store, new_store
from streamest.piecewise.tree.nodes import VISIT, Tree

# The corrections to the tree: one for each filter before SLOW, and then these.
TREND, PROCESS, NEAR_RESIDUALS, NEAR_TARGETS, CORRECTIONS = range(SLOW, SLOW + 5)

# A receipt goes on with the time and the Gaussian process's value, both 0 unless the model has a memory; the
# measurements learned so far; the value before any correction, and after them all; the distance from the
# inputs last measured; the grade of novelty; and each correction.
CLOCK, PROCESS_VALUE, COUNT, BASE, STACKED, MOVE, GRADE, FIRST_CORRECTION = range(3, 11)
RECEIPT_LENGTH = FIRST_CORRECTION + CORRECTIONS

PROGRESS = np.dtype(
    [
        ("window", np.int64),
        ("learned", np.int64),
        ("hand", np.int64),  # the slot filled last
        ("latest", np.float64),  # the time of the newest measurement, or NaN
        ("next_chore", np.int64),  # when `learned` reaches this, compiled code hands back to Python
        ("nodes_due", np.int64),  # whether some node may be waiting for a solve
        ("built_at", np.int64),  # `learned` when the latest rebuild began
        ("error_at_build", np.float64),  # the usual error when the latest one ended
        ("outgrown", np.int64),  # whether the inputs have gone far beyond what the tree was grown on
        ("leaf_error", np.float64),  # the mean over the samples
        ("redundancy", np.float64),  # how many consecutive inputs are worth one independent one
        ("has_process", np.int64),  # whether the caller fills in PROCESS_VALUE
        ("surprises", np.int64),  # how many of the latest measurements in a row were far from their estimates
        ("lone_surprises", np.float64),  # their share of the measurements
        ("drift_evidence", np.float64),
        ("trend", np.float64),  # the target's last change, plus half the one before, and so on
        ("skill", np.float64),  # the log odds that the stack is better than LONG_MEAN
        ("fallback", np.float64),  # the chance that it is not, which is LONG_MEAN's share in the value
        ("inputs_share", np.float64),  # of the weight: all that does not go to means of the measurements
        ("jump", JUMP),
        ("errors", ERRORS),
        ("pace", PACE),
        ("record", RECORD),
        ("stack", stack_layout(CORRECTIONS)),
    ]
)


class Scratch(NamedTuple):
    visits: Records
    nearest: Records
    vectors: Floats
    distances: Floats


# Rows, and not arrays of their own, since each array adds to the cost of a call from Python.
# In `vectors`: a stored sample's inputs, a point's clipped z, its z, and one to spare. Then `distances`.
POINT, CLIPPED, SCORES, SPARE = range(4)
TO_CELLS, TO_SAMPLES, MINIMA = range(3)


class Model(NamedTuple):
    tree: Tree
    store: Store
    domain: Domain
    factor: Floats  # Cholesky's, of the root's Σ zzᵀ, where z starts with 1
    planes: Floats
    covariances: Floats
    calibration: Calibration
    progress: Records
    scratch: Scratch


def new_model(tree: Tree, window: int, coverage: float) -> Model:
    inputs, progress = tree.frames.shape[1], np.zeros(1, PROGRESS)
    progress["window"], progress["next_chore"], progress["redundancy"], progress["latest"] = (
        window,
        1,
        1,
        np.nan,
    )
    store, domain, factor = new_store(inputs, window), new_domain(inputs), np.zeros((inputs + 1, inputs + 1))
    bank, scratch = (new_planes(inputs), new_covariances(inputs)), new_scratch(tree, len(store.samples))
    return Model(tree, store, domain, factor, *bank, new_calibration(coverage), progress, scratch)


def with_scratch(model: Model) -> Model:
    """The model with a scratch that fits its tree, store and cells."""
    return model._replace(
        scratch=new_scratch(model.tree, max(len(model.store.samples), len(model.domain.crowds)))
    )


def new_scratch(tree: Tree, points: int) -> Scratch:
    """For distances to so many `points`."""
    return Scratch(
        np.empty(len(tree.nodes), VISIT),
        np.empty(NEIGHBOURS + 1, NEIGHBOUR),
        np.empty((4, tree.frames.shape[1] + 1)),
        np.empty((3, points)),
    )
