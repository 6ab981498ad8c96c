"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# A structured array. Compiled code reads and writes its fields by name: `totals[0].count += 1`.
Records = NDArray[Any]
Record = Any  # one element of `Records`
