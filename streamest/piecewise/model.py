"""What the default method's compiled step reads and writes."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.online.conformal import Calibration, new_calibration
from streamest.online.far_off import SCREEN
from streamest.piecewise.blend import BLEND, CORRECTIONS
from streamest.piecewise.drift import DIRECT, new_covariances, new_planes
from streamest.piecewise.neighbours import NEIGHBOUR, NEIGHBOURS
from streamest.piecewise.receipts import Ledger, new_ledger
from streamest.piecewise.store import Store, new_store
from streamest.piecewise.territory import Territory, new_territory
from streamest.piecewise.tree import VISIT, Tree

# A receipt goes on with the value before any correction, the distance from the inputs last measured, and then
# each correction.
BASE, MOVE, FIRST_CORRECTION = 3, 4, 5
RECEIPT_LENGTH = FIRST_CORRECTION + CORRECTIONS

LEVEL_RATES = (1.0, 1 / 4, 1 / 16, 1 / 100)

PROGRESS = np.dtype(
    [
        ("window", np.int64),
        ("learned", np.int64),
        ("calls", np.int64),  # steps, and measurements with no receipt
        ("hand", np.int64),  # the slot filled last
        ("next_chore", np.int64),  # when `learned` reaches this, compiled code hands back to Python
        ("nodes_due", np.int64),  # whether some node may be waiting for a solve
        ("just_settled", np.int64),  # whether settled drift has yet to be backdated
        ("built_at", np.int64),  # `learned` when the latest rebuild began
        ("error_at_build", np.float64),  # `usual_error` when the latest one ended
        ("strays", np.int64),  # since the last survey began
        ("scored", np.int64),
        ("typical_error", np.float64),  # the recent mean size of the published errors
        ("usual_error", np.float64),  # the same over a long time
        ("unaided_error", np.float64),  # and without the corrections that rest on recent measurements
        ("calm_error", np.float64),  # a mean that large errors raise only slowly
        ("strain", np.float64),  # a cumulative sum of the errors that are far above the calm ones
        ("unmeasured", np.int64),  # steps since the last measurement
        ("usual_gap", np.float64),  # the mean of that, when a measurement comes
        ("usual_move", np.float64),  # the mean MOVE of the estimates that were scored
        ("surprises", np.int64),  # how many of the latest measurements in a row were far off,
        ("agreeing", np.int64),  # and of those, how many in a row by as much as the one before
        ("surprise", np.float64),  # the last one's error
        ("sudden", np.int64),  # whether the errors were calm until the first of them
        ("wild_rate", np.float64),  # the share of measurements that were lone surprises
        ("last_step", np.float64),  # the size of the last step in the plant, unless it undid the one before
        ("stepped_at", np.int64),  # `learned` at that time
        ("spread", np.float64),  # the target's standard deviation
        ("leaf_error", np.float64),  # the mean over the samples
        ("inertia", np.float64),  # how many consecutive inputs are worth one independent one
        ("last_target", np.float64),
        ("trend", np.float64),  # the target's last change, plus half the one before, and so on
        ("levels", np.float64, len(LEVEL_RATES)),
        ("drift_evidence", np.float64),  # a cumulative sum of how much the slow filter explains
        ("blend", BLEND),
        ("screen", SCREEN),
    ]
)


class Scratch(NamedTuple):
    visits: Records
    nearest: Records
    vectors: Floats
    distances: Floats


# Rows, and not arrays of their own, since each array adds to the cost of a call from Python.
# In `vectors`: a point's z, its clipped z, a neighbour's inputs, and a Kalman gain. Then `distances`.
SCORES, CLIPPED, POINT, GAIN = range(4)
TO_CELLS, TO_SAMPLES, MINIMA = range(3)


class Model(NamedTuple):
    tree: Tree
    store: Store
    territory: Territory
    precision: Floats  # the inverse of the root's Σ zzᵀ, where z starts with 1
    planes: Floats
    covariances: Floats
    calibration: Calibration
    ledger: Ledger
    progress: Records
    scratch: Scratch


def new_model(tree: Tree, window: int, coverage: float) -> Model:
    inputs, progress = tree.frames.shape[1], np.zeros(1, PROGRESS)
    progress["window"], progress["next_chore"], progress["inertia"] = window, 1, 1
    store, territory = new_store(inputs, window), new_territory(inputs)
    return Model(
        tree,
        store,
        territory,
        np.zeros((inputs + 1, inputs + 1)),
        new_planes(inputs),
        new_covariances(inputs),
        new_calibration(coverage),
        new_ledger(window, RECEIPT_LENGTH),
        progress,
        _new_scratch(tree, store, territory),
    )


def start_corrections(model: Model, mean: float) -> None:
    """Forget all that was learned from errors, for a target with this `mean`."""
    errors = ("scored", "typical_error", "usual_error", "unaided_error", "calm_error", "strain")
    for name in (*errors, "trend", "levels", "drift_evidence", "blend"):
        model.progress[name] = 0
    model.planes[:] = 0
    model.planes[DIRECT, 0] = mean
    model.covariances[:] = new_covariances(len(model.precision) - 1)


def with_scratch(model: Model) -> Model:
    """The model with a scratch that fits its tree, store and cells."""
    return model._replace(scratch=_new_scratch(model.tree, model.store, model.territory))


def _new_scratch(tree: Tree, store: Store, territory: Territory) -> Scratch:
    return Scratch(
        np.empty(len(tree.nodes), VISIT),
        np.empty(NEIGHBOURS + 1, NEIGHBOUR),
        np.empty((4, len(store.columns))),
        np.empty((3, max(len(store.samples), len(territory.crowds)))),
    )
