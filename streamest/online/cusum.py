"""The cumulative sum test for a change, after Page (1954), "Continuous inspection schemes", Biometrika 41.

    S ← max(0, S + z − k)

S stays near zero while the mean of z is below the allowance k, and climbs once it is above. The caller keeps
S, and compares it with a threshold. A test for a change either way keeps one S for z and one for −z.
"""

from streamest.core.compiled import kernel


@kernel
def cusum(statistic: float, excess: float, largest_step: float, ceiling: float) -> float:
    """The next S, from the `excess` z − k. Either limit may be infinite.

    With a `largest_step` below the threshold, no lone outlier raises the alarm. The `ceiling` bounds the time
    that S takes to fall once the change is over.
    """
    return min(max(statistic + min(excess, largest_step), 0.0), ceiling)
