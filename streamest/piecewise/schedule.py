"""When the tree is grown again, and how much of a hurry that is in."""

from streamest.core.arrays import Record
from streamest.piecewise.model import Model
from streamest.piecewise.tree.growth import Fit
from streamest.piecewise.tree.nodes import ROOT

REVIEW_SHARE = 1 / 8  # of the samples kept, after which a rebuild is considered again

_OUTGROWN = 4.0  # times an input's variance
_FIRST_BUILD = 2  # samples
_GROWTH = 1.4  # until the window is full, the tree is rebuilt each time the samples have grown by this factor
_STEADY_WINDOWS = 4  # from then on, once a window, or once in so many while the plant holds still,
_WORSE = 1.5  # or sooner if the errors have grown by this factor
_STEADY = 1.05  # the plant holds still if recent measurements cut the errors by less than this factor
# A rebuild keeps to short slices for this share of the samples kept, or the larger if little is left to gain.
_PATIENCE, _MOST_PATIENCE = 1 / 16, 1.0
_LITTLE_TO_GAIN = 0.003  # the recent error, as a share of the target's standard deviation
_EXACT, _EXACT_GROWTH = 0.0005, 3.0  # below this share, the samples must grow by this factor instead
_FEWEST_TO_WAIT = 128  # samples; with fewer, each one matters


def is_disturbed(progress: Record) -> bool:
    """While a jump is suspected, the newest samples may hold one that has yet to be taken out."""
    return bool(progress["jump"]["samples"] > 1)


def has_outgrown_frame(fit: Fit) -> bool:
    """Whether an input has come to vary much more than when the tree was grown, and its penalties learned."""
    squares = fit.sums[ROOT].diagonal()[: 1 + fit.tree.frames.shape[1]].tolist()
    return bool(max(squares) > _OUTGROWN * squares[0])


def rebuild_patience(model: Model) -> int | None:
    """How many short slices a rebuild that starts now may take, or None if none is due."""
    progress = model.progress[0]
    learned, window, errors = int(progress["learned"]), int(progress["window"]), progress["errors"]
    built_at, kept, disturbed = int(progress["built_at"]), min(learned, window), is_disturbed(progress)
    if built_at:
        worse = (
            errors["usual"] > _WORSE * progress["error_at_build"] and learned - built_at > REVIEW_SHARE * kept
        )
        out_of_cells = model.domain.cover["cells"][0] == len(model.domain.crowds)
        if (worse and not disturbed) or out_of_cells or progress["outgrown"]:
            return 0
    if disturbed or learned < _next_routine(built_at, window, errors):
        return None
    if kept < _FEWEST_TO_WAIT:
        return 0
    near = errors["recent"] < _LITTLE_TO_GAIN * errors["spread"]
    return int(kept * (_MOST_PATIENCE if near else _PATIENCE))


def _next_routine(built_at: int, window: int, errors: Record) -> float:
    if built_at < window:
        exact = built_at >= _FEWEST_TO_WAIT and errors["recent"] < _EXACT * errors["spread"]
        return max(_FIRST_BUILD, (_EXACT_GROWTH if exact else _GROWTH) * built_at)
    steady = errors["unaided"] < _STEADY * errors["usual"]
    return built_at + window * (_STEADY_WINDOWS if steady else 1)
