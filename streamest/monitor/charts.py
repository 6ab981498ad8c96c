"""Four control charts of one mode, each for a way that a plant goes wrong.

    level   zᵀPz       Hotelling's T²: the tags are where they have not been, or no longer agree
    jump    eᵀQe       they have moved as the last sample did not foretell
    drift   ēᵀMē       they keep doing so, a little, the same way (Lowry and others 1992, Technometrics 34)
    noise   maxⱼ vⱼ    one has grown noisy: vⱼ is the exponential mean of (Qe)ⱼ² / Qⱼⱼ

A tag with no reading takes its mean given the others, and so adds nothing to any chart.
"""

import math

from streamest.core.arrays import Bools, Floats
from streamest.core.compiled import entry, kernel
from streamest.monitor.gaussian import distance, reconstruct
from streamest.monitor.model import DRIFT, DRIFT_WEIGHT, JUMP, LEVEL, NOISE, NOISE_WEIGHT, Memory, Modes
from streamest.online.least_squares import dot

_FARTHEST = 1e6  # deviations; beyond it, one tag's rounding errors would cast blame on the others
_NOISE_CLIP = 25.0  # so that a lone spike is soon forgotten
_LEVEL_WEIGHT = 0.2
_MOST_LEVERAGE = 4.0  # so that a drifting tag cannot excuse its own wild reading


@kernel
def shift(memory: Memory, x: Floats) -> None:
    """Make the last sample the one before."""
    tags = len(x)
    for tag in range(tags):
        memory.pair[tags + tag], memory.missing[tags + tag] = memory.pair[tag], memory.missing[tag]
        memory.missing[tag] = math.isnan(x[tag])


@kernel
def chart_level(modes: Modes, mode: int, memory: Memory, x: Floats) -> float:
    """Leaves z in the memory."""
    z, centre, scale = memory.pair, modes.centre[mode], modes.scale[mode]
    for tag in range(len(x)):
        z[tag] = min(max((x[tag] - centre[tag]) / scale[tag], -_FARTHEST), _FARTHEST)
    reconstruct(modes.level[mode], z, memory.missing, memory.scratch)
    level = distance(modes.level[mode], z, memory.scratch.gradient) / leeway(modes, mode, memory)
    memory.scratch.charts[LEVEL] = level
    return level


@kernel
def leeway(modes: Modes, mode: int, memory: Memory) -> float:
    """1 + the drift's leverage: the further it has gone, the less is known of where the other tags belong."""
    leverage = 0.0
    for tag, wander in enumerate(modes.wander[mode]):
        leverage += (wander * memory.pair[tag]) ** 2
    return 1 + min(leverage, _MOST_LEVERAGE)


@kernel
def restart(memory: Memory) -> None:
    memory.mean_level[:], memory.mean_innovation[:], memory.noise[:] = 0.0, 0.0, 1.0


@kernel
def chart_motion(modes: Modes, mode: int, memory: Memory, follows: bool) -> None:
    """The other three charts, after `chart_level`. A sample that `follows` none has no innovation."""
    scratch, tags = memory.scratch, len(memory.noise)
    charts, innovation, gradient = scratch.charts, scratch.innovation, scratch.gradient
    _blend(memory.mean_level, memory.pair, _LEVEL_WEIGHT, charts[LEVEL] / modes.clips[mode, LEVEL])
    charts[JUMP], slack = 0.0, leeway(modes, mode, memory)
    if follows:
        reconstruct(modes.joint[mode], memory.pair, memory.missing, scratch)
        before, precision = memory.pair[tags:], modes.jump[mode]
        for tag in range(tags):
            innovation[tag] = memory.pair[tag] - dot(modes.dynamics[mode, tag], before, tags)
        charts[JUMP] = distance(precision, innovation, gradient) / slack
        excess = charts[JUMP] / modes.clips[mode, JUMP]
        _blend(memory.mean_innovation, innovation, DRIFT_WEIGHT, excess)
        _drop_unread(modes, mode, memory)
        for tag in range(tags):
            square = min(gradient[tag] ** 2 / precision[tag, tag] / (slack * max(excess, 1.0)), _NOISE_CLIP)
            memory.noise[tag] += NOISE_WEIGHT * (square - memory.noise[tag])
    charts[DRIFT] = distance(modes.drift[mode], memory.mean_innovation, gradient) / slack
    charts[NOISE] = 0.0
    for tag in range(tags):
        if not memory.missing[tag]:
            charts[NOISE] = max(charts[NOISE], memory.noise[tag])


@kernel
def _drop_unread(modes: Modes, mode: int, memory: Memory) -> None:
    """Take from the mean innovation all that the tags with no reading could explain.

    The errors of their stand-ins last from sample to sample, and would pass for a drift.
    """
    pair, mean, unread = memory.scratch.pair, memory.mean_innovation, 0
    tags = len(mean)
    for tag in range(tags):
        pair[tag], pair[tags + tag] = mean[tag], 0.0
        unread += memory.missing[tag] or memory.missing[tags + tag]
    if unread:
        reconstruct(modes.joint_drift[mode], pair, memory.missing, memory.scratch)
        for tag in range(tags):
            mean[tag] = pair[tag] - dot(modes.dynamics[mode, tag], pair[tags:], tags)


@kernel
def _blend(mean: Floats, newest: Floats, weight: float, excess: float) -> None:
    """An exponential mean, into which a sample whose squared length is `excess` times the clip goes cut."""
    cut = 1 / math.sqrt(max(excess, 1.0))
    for tag in range(len(mean)):
        mean[tag] += weight * (cut * newest[tag] - mean[tag])


@entry
def chart_rows(modes: Modes, memory: Memory, rows: Floats, follows: Bools, charts: Floats) -> None:
    """The charts of each row, in the first mode."""
    for row in range(len(rows)):
        shift(memory, rows[row])
        chart_level(modes, 0, memory, rows[row])
        chart_motion(modes, 0, memory, row > 0 and follows[row])
        for chart in range(charts.shape[1]):
            charts[row, chart] = memory.scratch.charts[chart]
