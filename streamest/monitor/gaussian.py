"""Distances and conditional means under a normal distribution, given its precision P."""

from streamest.core.arrays import Bools, Floats
from streamest.core.compiled import kernel
from streamest.monitor.model import Scratch
from streamest.online.least_squares import dot, factorise, solve


@kernel
def distance(precision: Floats, z: Floats, gradient: Floats) -> float:
    """zᵀPz. Leaves Pz in `gradient`."""
    size = len(gradient)
    for tag in range(size):
        gradient[tag] = dot(precision[tag], z, size)
    return max(dot(gradient, z, size), 0.0)


@kernel
def reconstruct(precision: Floats, z: Floats, unknown: Bools, scratch: Scratch) -> None:
    """Replace the unknown entries u by their mean given the known ones k: zᵤ = −Pᵤᵤ⁻¹ Pᵤₖ zₖ."""
    places, factor, vector = scratch.places, scratch.factor, scratch.vector
    size, count = len(precision), 0
    for tag in range(size):
        if unknown[tag]:
            z[tag], places[count] = 0.0, tag
            count += 1
    for i in range(count):
        vector[i] = -dot(precision[places[i]], z, size)
        for j in range(i + 1):
            factor[i, j] = precision[places[i], places[j]]
    factorise(factor, count)
    solve(factor, vector, count)
    for i in range(count):
        z[places[i]] = vector[i]
