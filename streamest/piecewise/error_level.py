"""How large the errors are at the real delay, and whether they have just become much larger."""

import numpy as np

from streamest.core.arrays import Record
from streamest.core.compiled import kernel
from streamest.online.cusum import cusum

# Means of the published errors' size, unless they say otherwise.
ERRORS = np.dtype(
    [
        ("scored", np.int64),
        ("recent", np.float64),
        ("usual", np.float64),  # over a long time
        ("unaided", np.float64),  # the same, without the corrections that rest on recent measurements
        ("calm", np.float64),  # which large errors raise only slowly
        ("alarm", np.float64),  # the CUSUM statistic of the errors that are far above the calm ones
        ("spread", np.float64),  # the target's standard deviation
        ("least", np.float64),  # an error below this is rounding
    ]
)
# The conditions under which the errors were scored.
PACE = np.dtype(
    [
        ("unmeasured", np.int64),  # steps since the last measurement
        ("steps_between", np.float64),  # the mean of that, when a measurement comes
        ("delay", np.float64),  # the mean number of other measurements between an estimate and its own
        ("move", np.float64),  # the mean distance of an estimate's inputs from those last measured
    ]
)

RECENT, LONG = 16, 300  # memories, in measurements
_CALM_MEMORY = 150
_RECENT_SHARE = 0.7  # of the error level; the usual error makes up the rest,
_MOST_USUAL = 3.0  # but counts as no more than this many times the recent one
_NEGLIGIBLE = 0.003  # of the target's standard deviation, added to the calm error
_ALLOWED_MISS = 3.0  # in calm errors: the CUSUM's allowance
_ALARM = 3.0  # its threshold
_LARGEST_STEP, _CEILING = 4.5, 20.0  # the alarm from a lone miss passes with the next measurement
_USUAL_GAPS, _USUAL_MOVES = 2.0, 3.0  # beyond so many, the last measurement begins to count for less


@kernel
def error_level(errors: Record) -> float:
    """The size of error to expect now. Never 0, even for a target that has been constant."""
    if not errors.scored:
        return float(errors.spread + errors.least)
    usual = min(errors.usual, _MOST_USUAL * errors.recent)
    return float(_RECENT_SHARE * errors.recent + (1 - _RECENT_SHARE) * usual + errors.least)


@kernel
def explained_share(errors: Record) -> float:
    """Of the target's variance, unaided. A normal error's variance is π/2 times its mean size squared."""
    return float(max(0.0, 1 - np.pi / 2 * (errors.unaided / (errors.spread + errors.least)) ** 2))


@kernel
def count_error(errors: Record, size: float) -> None:
    errors.scored += 1
    errors.recent += (size - errors.recent) / min(errors.scored, RECENT)
    errors.usual += (size - errors.usual) / min(errors.scored, LONG)


@kernel
def calm_scale(errors: Record, scale: float) -> float:
    """What an expected error of this `scale` would have been in calm times."""
    return float(scale * min(1.0, errors.calm / error_level(errors))) if errors.calm else scale


@kernel
def watch(errors: Record, size: float, scale: float) -> None:
    """The bounds widen within a few measurements of a change, but the value stays wrong for longer."""
    level, negligible = error_level(errors), _NEGLIGIBLE * errors.spread
    miss = size / (calm_scale(errors, scale) + negligible + 1e-300)
    errors.alarm = cusum(errors.alarm, miss - _ALLOWED_MISS, _LARGEST_STEP, _CEILING)
    # A geometric mean, so that errors which have risen for good become usual in much the same time however
    # far.
    memory = min(errors.scored / 2, _CALM_MEMORY) if errors.scored > RECENT and errors.calm else 1.0
    calm = max(errors.calm, min(level, negligible))
    errors.calm = calm * (level / calm) ** (1 / memory) if calm else level


@kernel
def is_contradicted(errors: Record) -> bool:
    return bool(errors.alarm > _ALARM)


@kernel
def freshness(pace: Record, move: float) -> float:
    """1 while the last measurement is about as recent and as near as usual, then falling smoothly to 0.

    The weights and the calibration were earned under the usual conditions, and promise nothing beyond them.
    """
    gap = max(float(pace.steps_between), 1.0)
    overdue = max(0.0, pace.unmeasured - _USUAL_GAPS * gap) / (gap + 4)
    too_far = max(0.0, move / (pace.move + 1e-3) - _USUAL_MOVES) / 2
    return float(1 / (1 + overdue**2 + too_far**2))
