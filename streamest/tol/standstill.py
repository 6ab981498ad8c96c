"""Whether an input stands still, so that its samples would push out those that show its slope."""

import numpy as np

from streamest.core.arrays import Records
from streamest.core.compiled import kernel
from streamest.tol.table import Table, coefficients

# Of the running means: a share of the window, and in samples. A stop shows after three to four times this.
_MEMORY, _SHORTEST_MEMORY = 0.15, 5
_STILL = 0.1  # the share of its range in the window that a still input stays within, either way

MOTION = np.dtype([("mean", np.float64), ("deviation", np.float64)])


@kernel
def stands_still(motions: Records, table: Table, sample: Records, count: int) -> bool:
    """Whether one input is still, and none breaks new ground.

    Takes the sample, the `count`-th, into each input's running mean and mean absolute deviation.
    """
    still, known = False, True
    rate = 1 / min(count, max(_SHORTEST_MEMORY, _MEMORY * table.span[0].ring))
    for j in range(coefficients(table)):
        motion, column = motions[j], table.columns[j]
        motion.mean += rate * (sample[j].mid - motion.mean)
        offset = abs(sample[j].mid - motion.mean)
        motion.deviation += rate * (offset - motion.deviation)
        still |= max(offset, 2 * motion.deviation) < _STILL * (column.high - column.low)
        known &= column.low <= sample[j].mid <= column.high
    return still and known
