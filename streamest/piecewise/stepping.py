"""The default method's one way into compiled code, for single samples and for blocks alike."""

import math

from streamest.arrays import Floats
from streamest.compiled import entry
from streamest.piecewise.answering import answer
from streamest.piecewise.learning import learn
from streamest.piecewise.method import LEARN, NOW, QUANTILE, SCALE, SMOOTH, STEP, VALUE, Outcome
from streamest.piecewise.model import Model
from streamest.piecewise.receipts import is_full, match


@entry
def advance(
    model: Model, receipts: Floats, rows: Floats, targets: Floats, first: int, verb: int, answers: Floats
) -> Outcome:
    """See `Method.advance`."""
    progress, now, inputs = model.progress[0], receipts[NOW], len(model.precision) - 1
    row = first
    while True:
        x, y = rows[row * inputs : (row + 1) * inputs], targets[row]
        finding = answer(model, x, now, verb != SMOOTH)
        answers[row, 0], answers[row, 1], answers[row, 2] = (
            now[VALUE],
            now[QUANTILE] * now[SCALE],
            finding.ground,
        )
        published = receipts[match(model.ledger, x, y, verb, receipts)]
        progress.calls += verb in (STEP, LEARN)
        progress.unmeasured += verb == STEP
        if not math.isnan(y):
            learn(model, x, y, now, finding, published)
        row += 1
        due = progress.learned >= progress.next_chore or is_full(model.ledger)
        if due or row == len(targets):
            return row, due, finding.ground, finding.culprit, finding.sub_area
