"""Naming the tags behind an alarm, by reconstruction (Alcala and Qin 2009, Automatica 45).

Setting tag j free lowers a distance vᵀPv by (Pv)ⱼ² / Pⱼⱼ. The tag that lowers it most is the first suspect.
It then stays free while the next is sought, so a sound tag is not blamed for disagreeing with a faulty one.
"""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.monitor.charts import leeway
from streamest.monitor.gaussian import distance, reconstruct
from streamest.monitor.model import DRIFT, JUMP, LEVEL, Memory, Modes
from streamest.monitor.settings import MOST_SUSPECTS


@kernel
def isolate(modes: Modes, mode: int, memory: Memory, chart: int) -> int:
    """Fill in the suspects of that chart's alarm, and what each should have read. Gives their count."""
    scratch, limits = memory.scratch, modes.limits[mode]
    slack = leeway(modes, mode, memory)
    if chart == LEVEL or chart == DRIFT:  # noqa: SIM109
        evidence = memory.pair if chart == LEVEL else memory.mean_level
        count = _free_in_turn(modes.level[mode], evidence, limits[LEVEL] * slack, memory)
    elif chart == JUMP:
        count = _free_in_turn(modes.jump[mode], scratch.innovation, limits[JUMP] * slack, memory)
    else:
        count = _noisiest(memory, limits[chart])
    z = scratch.innovation
    for tag in range(len(z)):
        z[tag] = memory.pair[tag]
    for tag in scratch.suspects[:count]:
        memory.missing[tag] = True
    reconstruct(modes.level[mode], z, memory.missing, scratch)
    for rank, tag in enumerate(scratch.suspects[:count]):
        memory.missing[tag] = False
        scratch.expected[rank] = modes.centre[mode, tag] + modes.scale[mode, tag] * z[tag]
    return count


@kernel
def _free_in_turn(precision: Floats, evidence: Floats, limit: float, memory: Memory) -> int:
    """Until what is left is within the limit. It is a Cholesky factorisation that pivots on suspects."""
    scratch = memory.scratch
    gradient, diagonal = scratch.gradient, scratch.vector
    left, freed, count = distance(precision, evidence, gradient), 0, 0
    for tag in range(len(gradient)):
        diagonal[tag] = precision[tag, tag]
    for tag in range(len(gradient)):
        if memory.missing[tag]:
            left -= _free(precision, tag, freed, memory)
            freed += 1
    while count < MOST_SUSPECTS and (left > limit or not count):
        suspect, most = -1, -1.0
        for tag in range(len(gradient)):
            if diagonal[tag] > 0 and gradient[tag] ** 2 / diagonal[tag] > most:
                suspect, most = tag, gradient[tag] ** 2 / diagonal[tag]
        if suspect < 0:
            break
        left -= _free(precision, suspect, freed + count, memory)
        scratch.suspects[count] = suspect
        count += 1
    return count


@kernel
def _free(precision: Floats, pivot: int, freed: int, memory: Memory) -> float:
    """Eliminate a tag from the gradient and the diagonal. Gives the fall in the distance."""
    gradient, diagonal, factor = memory.scratch.gradient, memory.scratch.vector, memory.scratch.factor
    inverse_root = 1 / math.sqrt(diagonal[pivot]) if diagonal[pivot] > 0 else 0.0
    step = gradient[pivot] * inverse_root
    for tag in range(len(gradient)):
        entry = precision[pivot, tag]
        for earlier in range(freed):
            entry -= factor[earlier, pivot] * factor[earlier, tag]
        factor[freed, tag] = entry = entry * inverse_root
        gradient[tag] -= entry * step
        diagonal[tag] -= entry * entry
    diagonal[pivot] = 0.0
    return float(step * step)


@kernel
def _noisiest(memory: Memory, limit: float) -> int:
    for count in range(MOST_SUSPECTS):
        suspect, most = -1, limit
        for tag, noise in enumerate(memory.noise):
            if noise > most and not memory.missing[tag] and not _is_among(memory, tag, count):
                suspect, most = tag, noise
        if suspect < 0:
            return count
        memory.scratch.suspects[count] = suspect
    return MOST_SUSPECTS


@kernel
def _is_among(memory: Memory, tag: int, count: int) -> bool:
    for suspect in memory.scratch.suspects[:count]:  # noqa: SIM110
        if suspect == tag:
            return True
    return False
