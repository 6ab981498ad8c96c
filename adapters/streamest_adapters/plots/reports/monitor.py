"""A monitor's part of the report of `replay`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from streamest.core.arrays import Records
from streamest_adapters.plots.monitor import SCORE_LABEL, TOP_SCORE, with_limit
from streamest_adapters.plots.reports.digest import Digest
from streamest_adapters.plots.reports.document import Picture, Sheet
from streamest_adapters.plots.timeline import draw_timeline, timeline_layers
from streamest_adapters.replay.alarms import HEADINGS, alarm_rows
from streamest_adapters.replay.scores import Scoreboard


def monitor_parts(scoreboard: Scoreboard, name: str) -> list[Picture | Sheet]:
    if not (judged := int(scoreboard.qualities(name).sum())):
        return []
    digest = Digest(partial(_capped, scoreboard, name), judged)
    label, view = digest.axis("sample")
    scores = draw_timeline(timeline_layers(digest.estimates, *view), label, SCORE_LABEL, digest.dated, 320)
    rows = alarm_rows(scoreboard, name)
    return [
        Picture("Score", "Above the dashed line, a sample is in alarm.", with_limit(scores), wide=True),
        Sheet("Alarms", "As they would have been published." if rows else "None.", HEADINGS, rows, wide=True),
    ]


def _capped(scoreboard: Scoreboard, name: str) -> Iterator[Records]:
    for block in scoreboard.rows(name):
        rows = block.copy()
        rows["y"] = rows["value"] = np.minimum(rows["value"], TOP_SCORE)
        yield rows
