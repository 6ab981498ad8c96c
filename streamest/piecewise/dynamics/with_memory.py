"""The default method with a `memory`: the tree sees filtered inputs, beside a Gaussian process."""

from dataclasses import replace
from functools import partial

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.durations import SECOND
from streamest.core.estimator import Job, Summary
from streamest.core.learned import Learned
from streamest.core.reasons import GOOD, PAST_UNKNOWN
from streamest.core.state import State, flatten, nest, part
from streamest.piecewise.adaptive import Adaptive, compiled_advance
from streamest.piecewise.dynamics import stored
from streamest.piecewise.dynamics.history import (
    LAGS,
    fill_point,
    new_history,
    reach_back,
    time_of,
    with_sample,
)
from streamest.piecewise.dynamics.identification import Identified, identify, members_among
from streamest.piecewise.dynamics.process import EMPTY, Process, admit, dismiss, predict
from streamest.piecewise.dynamics.responses import describe_responses
from streamest.piecewise.method import (
    ESTIMATE,
    LEARN,
    LEARN_WITH_RECEIPT,
    REASON,
    RECEIPT,
    SKIP,
    STEP,
    TARGET,
    TIME,
    Outcome,
)
from streamest.piecewise.model import CLOCK, PROCESS_VALUE
from streamest.piecewise.rebuild import Rebuilt
from streamest.piecewise.settings import PiecewiseSettings
from streamest.piecewise.slices import Sliced
from streamest.piecewise.store import oldest_first
from streamest.piecewise.summary import Snapshot, summarise, take_snapshot

_FEWEST = 8  # samples, for the first identification
_GROWTH = 0.3  # of the samples kept, after which the next is due
_MOST_UNKNOWN = 0.1  # of the past that the value rests on
_ADMITTED_AT_ONCE = 2  # samples, of those that came during an identification


class WithMemory(Adaptive):
    """A `Method`. Measurements may be rare, so its slow work goes on with every step."""

    def __init__(self, inputs: int, settings: PiecewiseSettings) -> None:
        super().__init__(inputs, settings)
        assert settings.memory
        self._history = new_history(inputs, settings.memory / SECOND, settings.window)
        self._points = np.zeros((len(self.model.store.samples), inputs, LAGS))  # by slot
        self._point, self._known, self._time = np.zeros((inputs, LAGS)), np.zeros(LAGS), 0.0
        self._filters = np.full((inputs, LAGS), 1 / LAGS)
        self._next_filters: Floats | None = None  # those of the rebuild under way
        self._reliance = np.full(LAGS, 1 / LAGS)
        self._process: Process | None = None
        self._search: Sliced[Identified] | None = None
        # Counts of samples: when the latest search began, and up to which the process has been offered them.
        self._searched_at = self._offered = 0

    def advance(self, rows: Floats, sheet: Floats, first: int, verb: int) -> Outcome:
        inputs, sample = len(self._point), sheet[first]
        x, time = rows[first * inputs : (first + 1) * inputs], sample[TIME]
        if verb == SKIP:
            self._history.clock["skipped"] += 1
            return first + 1, False, 0, 0, 1.0
        if verb == LEARN_WITH_RECEIPT and not np.isfinite(time):
            time = min(self.published[CLOCK], self._history.clock["latest"][0])
        point = self.point_at(x, time)
        samples, latest, *_ = self._history.clock.item(0)
        if verb == STEP or (verb == LEARN and (not samples or self._time > latest)):
            self._history = with_sample(self._history, x, self._time)
        elif verb != ESTIMATE:
            reach_back(self._history, self._time)
        unknown, sample[TIME] = 1 - self._known @ self._reliance, self._time
        outcome = self._advance_at(point, sheet[first : first + 1], verb)
        if sample[REASON] == GOOD and unknown > _MOST_UNKNOWN:
            sample[REASON] = PAST_UNKNOWN
        return first + 1, *outcome[1:]

    def point_at(self, x: Floats, time: float) -> Floats:
        self._time = time_of(self._history, float(time))
        fill_point(self._history, x, self._time, self._point, self._known)
        return self._point

    def point_last_measured(self) -> Floats:
        return np.array(self._points[self.model.progress["hand"][0]])

    def probe(self, points: Floats, sheet: Floats) -> None:
        if self._process:
            sheet[:, RECEIPT + PROCESS_VALUE] = predict(self._process, points, self._time)
        super().probe(_filtered(points, self._filters), sheet)

    def describe(self, names: list[str]) -> Job:
        process = self._process and stored.process_from(flatten(self._process))
        return partial(
            _summarise, take_snapshot(self.model, self._relevance), names, process, self._history.delays
        )

    def learned(self) -> Learned:
        learned, points = super().learned(), self._points[oldest_first(self.model.store.samples["born"])]
        return replace(learned, x=points[:, :, 0], extra=learned.extra | stored.extras(points, self._history))

    def relearn(self, learned: Learned) -> None:
        points = stored.read_points(learned, self._history.delays)
        self._history = stored.read_history(learned, self._history)
        times = np.where(np.isfinite(learned.times), learned.times, np.arange(len(points)))
        if len(times) and not self._history.clock["samples"][0]:  # a clock that counts samples must go on
            self._history.clock["latest"] = times.max()
        self._replay(replace(learned, times=times), points)

    def checkpoint(self) -> State:
        own = {
            "filters": self._filters,
            "reliance": self._reliance,
            "filtered": self.model.store.columns[:-1],
        }
        own |= {} if self._next_filters is None else {"next_filters": self._next_filters}
        process = flatten(self._process) if self._process else {}
        process.pop("points", None)
        return (
            super().checkpoint()
            | {name: array.copy() for name, array in own.items()}
            | {"searched_at": self._searched_at, "offered": self._offered}
            | nest("history", stored.history_checkpoint(self._history))
            | nest("process", process)
            | nest("search", self._search.export() if self._search else {})
        )

    def resume(self, learned: Learned, checkpoint: State) -> None:
        super().resume(learned, checkpoint)
        store = self.model.store
        store.columns[:-1] = checkpoint["filtered"]
        self._points = np.zeros((len(store.samples), *self._point.shape))
        self._points[oldest_first(store.samples["born"])] = np.dstack([learned.x, learned.extra["past"]])
        self._history = stored.resumed_history(self._history, learned, part("history", checkpoint))
        self._filters, self._reliance = checkpoint["filters"].copy(), checkpoint["reliance"].copy()
        self._next_filters = np.array(checkpoint["next_filters"]) if "next_filters" in checkpoint else None
        self._searched_at, self._offered = checkpoint["searched_at"], checkpoint["offered"]
        self._search = Sliced.restore(identify, part("search", checkpoint))
        if process := part("process", checkpoint):
            self._process = stored.process_from(process, self._points)

    def _advance_at(self, point: Floats, sheet: Floats, verb: int) -> Outcome:
        sample, time = sheet[0], float(sheet[0, TIME])
        sample[RECEIPT + CLOCK] = time
        sample[RECEIPT + PROCESS_VALUE] = (
            predict(self._process, point[None], time)[0] if self._process else 0.0
        )
        outcome = compiled_advance(
            self.model, self.published, _filtered(point, self._filters), sheet, 0, verb
        )
        if not np.isnan(sample[TARGET]):
            self._keep(point)
        if outcome[1]:
            self._do_chores()
        if verb != ESTIMATE:
            self._work(rebuilding=not outcome[1])
        return outcome

    def _keep(self, point: Floats) -> None:
        slot = int(self.model.progress["hand"][0])
        if slot == len(self._points):
            self._points = np.pad(self._points, ((0, len(self.model.store.samples) - slot), (0, 0), (0, 0)))
        self._points[slot] = point
        if self._process and slot in self._process.slots:
            dismiss(self._process, int((self._process.slots == slot).argmax()))

    def _work(self, rebuilding: bool) -> None:
        """Bring the process up to date, and do a slice of whichever search or rebuild is under way."""
        learned = int(self.model.progress["learned"][0])
        if self._process and self._offered < learned and self.model.progress["jump"]["samples"][0] < 2:
            self._offer(self._process, min(learned, self._offered + _ADMITTED_AT_ONCE))
        if self._rebuild:
            if rebuilding:
                self._advance_rebuild()
        elif self._search:
            if identified := self._search.advance():
                self._take(identified)
        elif learned >= max(_FEWEST, self._searched_at + _GROWTH * min(self._searched_at, self._window)):
            self._start_search(learned)

    def _finish_work(self) -> None:
        while self._rebuild or self._search:
            self._work(rebuilding=True)
        while self._process and self._offered < (learned := int(self.model.progress["learned"][0])):
            self._offer(self._process, learned)

    def _offer(self, process: Process, until: int) -> None:
        store = self.model.store
        for born in range(self._offered, until):
            slot = int(store.slots[born % len(store.slots)])
            sample = store.samples[slot]
            if sample["born"] == born and sample["weight"] > 0:
                admit(process, slot, self._points[slot], sample["time"], store.columns[-1])
        self._offered = until

    def _start_search(self, learned: int) -> None:
        samples, self._searched_at = self.model.store.samples, learned
        slots = members_among(oldest_first(np.where(samples["weight"] > 0, samples["born"], -1)))
        if len(slots) > 1:
            given = {
                "slots": slots,
                "points": self._points[slots],
                "targets": self.model.store.columns[-1, slots],
            }
            given |= {"times": samples["time"][slots], "delays": self._history.delays}
            self._search = Sliced(
                identify, given | {"previous": self._process.parameters if self._process else np.empty(0)}
            )

    def _take(self, identified: Identified) -> None:
        """Answer from the new process at once. The tree keeps its filters until it is grown for new ones."""
        process, store, kept = identified.process, self.model.store, self._kept()
        replaced = (process.slots != EMPTY) & (store.samples["born"][process.slots] >= self._searched_at)
        for place in np.flatnonzero(replaced).tolist():
            dismiss(process, place)
        self._process, self._next_filters, self._reliance = identified
        self._search, self._offered, self.model.progress["has_process"] = None, self._searched_at, True
        inputs = _filtered(self._points[:kept], identified.filters).T
        self._start_rebuild(0, np.ascontiguousarray(np.vstack([inputs, store.columns[-1:, :kept]])))

    def _adopt(self, rebuilt: Rebuilt) -> None:
        if self._next_filters is not None:
            self._filters, self._next_filters, kept = self._next_filters, None, self._kept()
            self.model.store.columns[:-1, :kept] = _filtered(self._points[:kept], self._filters).T
        super()._adopt(rebuilt)


def _filtered(points: Floats, filters: Floats) -> Floats:
    return np.asarray(np.vecdot(points, filters))


def _summarise(snapshot: Snapshot, names: list[str], process: Process | None, delays: Floats) -> Summary:
    fitted = process is not None and np.count_nonzero(process.slots != EMPTY) > 1
    return summarise(snapshot, names, describe_responses(process, delays) if process and fitted else None)
