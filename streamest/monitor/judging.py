"""One step: find the sample's mode, chart it, and name the suspects if a chart is beyond its limit."""

from streamest.core.arrays import Floats
from streamest.core.compiled import entry, kernel
from streamest.monitor.charts import chart_level, chart_motion, restart, shift
from streamest.monitor.isolation import isolate
from streamest.monitor.model import HOME, LEVEL, MODE, PASSAGE, TIME, Memory, Model

_REFILL = 0.05  # of a sample of passage, that each sample within the limits gives back


@entry
def judge(model: Model, memory: Memory, x: Floats, time: float) -> tuple[float, int, int, int, int]:
    """The score, its chart, the mode, and the counts of suspects and of tags with no reading.

    A score above 1 with no suspect is of a sample on its way between modes.
    """
    modes, marks, charts = model.modes, memory.marks, memory.scratch.charts
    shift(memory, x)
    last, pause = int(marks[MODE]), time - marks[TIME]
    mode = _nearest_mode(model, memory, x, max(last, 0))
    if mode != last:
        restart(memory)
    marks[MODE], marks[TIME] = mode, time
    chart_motion(modes, mode, memory, mode == last and not (pause < 0 or pause > model.longest_pause))
    limits, worst, missing = modes.limits[mode], 0, 0
    for chart in range(len(charts)):
        if charts[chart] / limits[chart] > charts[worst] / limits[worst]:
            worst = chart
    for tag in range(len(x)):
        missing += memory.missing[tag]
    score, is_out = charts[worst] / limits[worst], charts[LEVEL] > limits[LEVEL]
    if score <= 1:
        marks[PASSAGE] = max(marks[PASSAGE] - _REFILL, 0.0)
        return score, worst, mode, 0, missing
    if _may_be_passing(model, memory, x, mode):
        if is_out:
            restart(memory)
        return score, worst, mode, 0, missing
    worst = LEVEL if is_out else worst
    return score, worst, mode, isolate(modes, mode, memory, worst), missing


@kernel
def _nearest_mode(model: Model, memory: Memory, x: Floats, present: int) -> int:
    """The present one, as long as the sample is within its limit. Leaves that mode's level charted."""
    modes, nearest = model.modes, present
    least = chart_level(modes, present, memory, x) / modes.limits[present, LEVEL]
    if least > 1 and model.size > 1:
        for mode in range(model.size):
            level = chart_level(modes, mode, memory, x) / modes.limits[mode, LEVEL]
            if level < least:
                nearest, least = mode, level
        chart_level(modes, nearest, memory, x)
    if least <= 1 and nearest != memory.marks[HOME]:
        memory.marks[HOME], memory.marks[PASSAGE] = nearest, 0.0
    return nearest


@kernel
def _may_be_passing(model: Model, memory: Memory, x: Floats, mode: int) -> bool:
    """Whether the sample lies among the modes, and has not been outside them for longer than a passage."""
    if memory.marks[PASSAGE] + 1 > model.longest_passage:
        return False
    memory.marks[PASSAGE] += 1
    among = chart_level(model.modes, model.size, memory, x) <= model.modes.limits[model.size, LEVEL]
    chart_level(model.modes, mode, memory, x)
    return bool(among)
