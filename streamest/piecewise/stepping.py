"""The default method's one way into compiled code, for single samples and for blocks alike."""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import entry
from streamest.piecewise.method import LEARN_WITH_RECEIPT, PROBE, REASON, RECEIPT, STEP, TARGET, TIME, Outcome
from streamest.piecewise.model import Model
from streamest.piecewise.prediction import answer, fill_value
from streamest.piecewise.update import learn


@entry
def advance(model: Model, published: Floats, rows: Floats, sheet: Floats, first: int, verb: int) -> Outcome:
    """See `Method.advance`."""
    progress, inputs = model.progress[0], len(model.factor) - 1
    if verb == PROBE:
        for row in range(first, len(sheet)):
            fill_value(model, rows[row * inputs : (row + 1) * inputs], sheet[row][RECEIPT:], False)
        return len(sheet), False, 0, 0, 1.0
    row = first
    while True:
        x, now = rows[row * inputs : (row + 1) * inputs], sheet[row][RECEIPT:]
        y, time = sheet[row, TARGET], sheet[row, TIME]
        finding, share = answer(model, x, now), progress.inputs_share
        sheet[row, REASON] = finding.reason
        progress.pace.unmeasured += verb == STEP
        if verb == STEP and time < progress.latest:  # the clock has been reset
            progress.latest = math.nan
        if not math.isnan(y):
            learn(model, x, y, time, now, finding, published if verb == LEARN_WITH_RECEIPT else now)
        row += 1
        due = progress.learned >= progress.next_chore
        if due or row == len(sheet):
            return row, due, finding.culprit, finding.sub_area, share
