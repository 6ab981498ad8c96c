"""The default method's one way into compiled code, for single samples and for blocks alike."""

import math

import numpy as np

from streamest.arrays import Floats
from streamest.compiled import entry
from streamest.piecewise.answering import answer
from streamest.piecewise.learning import learn
from streamest.piecewise.model import QUANTILE, SCALE, VALUE, Model
from streamest.piecewise.receipts import is_full, recall, remember
from streamest.piecewise.tree import ROOT

STEP, ESTIMATE, LEARN, LEARN_WITH_RECEIPT = range(4)


@entry
def advance(
    model: Model, rows: Floats, targets: Floats, first: int, verb: int, published: Floats, answers: Floats
) -> tuple[int, bool, int, int, int]:
    """Apply `verb` to the flattened `rows` from `first` on, until they end or chores are due.

    Each row of `answers` gets a value, the reach of its bounds and the ground. Gives the next row, whether chores
    are due, and the last row's ground, culprit and sub-area. That row's receipt stays in the scratch.
    """
    progress, now, inputs = model.progress[0], model.scratch.receipt, len(model.precision) - 1
    row = first
    while True:
        x, y = rows[row * inputs : (row + 1) * inputs], targets[row]
        finding = answer(model, x, now)
        if not model.tree.nodes[ROOT].samples:
            now[VALUE] = np.nan
        answers[row, 0], answers[row, 1], answers[row, 2] = (
            now[VALUE],
            now[QUANTILE] * now[SCALE],
            finding.ground,
        )
        if not math.isnan(y):
            receipt = now
            if verb == LEARN_WITH_RECEIPT:
                receipt, progress.given_receipts = published, True
            elif verb == LEARN:
                found = recall(model.receipts, x, published, progress.recalled)
                if found >= 0:
                    receipt, progress.recalled = published, found
            learn(model, x, y, now, finding, receipt)
        elif verb == STEP and not progress.given_receipts and not math.isnan(now[VALUE]):
            remember(model.receipts, x, now)
        row += 1
        due = progress.learned >= progress.next_chore or is_full(model.receipts)
        if due or row == len(targets):
            return row, due, finding.ground, finding.culprit, finding.sub_area
