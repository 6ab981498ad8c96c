"""The default method's one way into compiled code, for single samples and for blocks alike."""

import math

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import entry
from streamest.core.reasons import GOOD
from streamest.piecewise.answering import answer, fill_value
from streamest.piecewise.learning import learn
from streamest.piecewise.method import LEARN, NOW, QUANTILE, SCALE, SMOOTH, STEP, VALUE, Outcome
from streamest.piecewise.model import Model
from streamest.piecewise.receipts import is_full, match


@entry
def advance(
    model: Model,
    receipts: Floats,
    rows: Floats,
    targets: Floats,
    times: Floats,
    first: int,
    verb: int,
    answers: Records,
) -> Outcome:
    """See `Method.advance`."""
    progress, now, inputs = model.progress[0], receipts[NOW], len(model.precision) - 1
    if verb == SMOOTH:
        for row in range(first, len(targets)):
            fill_value(model, rows[row * inputs : (row + 1) * inputs], now, False)
            answers[row].value = now[VALUE]
        return len(targets), False, GOOD, 0, 0
    row = first
    while True:
        x, y = rows[row * inputs : (row + 1) * inputs], targets[row]
        finding = answer(model, x, now)
        answers[row].value, answers[row].reach = now[VALUE], now[QUANTILE] * now[SCALE]
        answers[row].verdict = finding.verdict
        published = receipts[match(model.ledger, x, y, verb, receipts)]
        progress.calls += verb in (STEP, LEARN)
        progress.unmeasured += verb == STEP
        if not math.isnan(y):
            learn(model, x, y, times[row], now, finding, published)
        row += 1
        due = progress.learned >= progress.next_chore or is_full(model.ledger)
        if due or row == len(targets):
            return row, due, finding.verdict, finding.culprit, finding.sub_area
