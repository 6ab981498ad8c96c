"""One damped step of least absolute deviations, by a primal-dual interior-point method.

The problem has thousands of rows but at most 24 unknowns, so each Newton step is one small dense solve.
"""

import numpy as np

from streamest.core.arrays import Floats

_TO_BOUNDARY = 0.9995
_MOST_STEPS = 60


def least_deviations(slopes: Floats, residuals: Floats, costs: Floats, damping: float, gap: float) -> Floats:
    """The d that minimises Σ cost·|e| + ½·damping·|d|² for e = residuals − slopes·d, to within `gap`.

    `costs` has two rows: for where e is negative, and where it is positive. With a zero and a large cost,
    a row is an inequality. Each row has a multiplier u between −costs[0] and costs[1]. At the optimum,
    damping·d = slopesᵀu, and u is at the upper end where e > 0 and at the lower where e < 0.

    >>> least_deviations(np.ones((3, 1)), np.array([1.0, 2, 9]), np.ones((2, 3)), 1e-9, 1e-9).round(6)
    array([2.])
    """
    signs = np.array([[1.0], [-1.0]])
    ridge = damping * np.eye(slopes.shape[1])
    move = np.zeros(slopes.shape[1])
    room = np.where(costs > 0, costs, 1.0)  # from u to each of its ends
    room *= costs.sum(axis=0) / room.sum(axis=0)
    parts = np.maximum(-signs * residuals, 0) + 1 / room  # the negative and positive parts of e
    for _ in range(_MOST_STEPS):
        slack = parts * room
        if slack.sum() < gap:
            break
        ratio = parts / room
        weights = 1 / (ratio[0] + ratio[1])
        try:
            inverse = np.linalg.inv((slopes.T * weights) @ slopes + ridge)
        except np.linalg.LinAlgError:  # as close as rounding allows
            break
        errors, multipliers = residuals - slopes @ move, room[0] - costs[0]
        # Mehrotra's two passes: aim at no slack, then at as much as that step shows to be safe.
        aim = np.zeros_like(room)
        for last in (False, True):
            target = errors + aim[0] - aim[1]
            change = inverse @ ((multipliers + weights * target) @ slopes - damping * move)
            room_change = signs * (weights * (target - slopes @ change))
            parts_change = aim - parts - ratio * room_change
            length = _TO_BOUNDARY / max(1.0, -(room_change / room).min(), -(parts_change / parts).min())
            if not last:
                left = np.vdot(room + length * room_change, parts + length * parts_change) / slack.sum()
                aim = (left**3 * slack.sum() / slack.size - room_change * parts_change) / room
        if not np.isfinite(change.sum() + length):
            break
        move += length * change
        room += length * room_change
        parts += length * parts_change
    return move
