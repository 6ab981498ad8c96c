"""The default method's state, and the chores between its compiled steps: solves, rebuilds and more room."""

from functools import partial

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import unchecked
from streamest.core.estimator import Job
from streamest.core.learned import Learned
from streamest.core.state import State, flatten, nest, part, unflatten
from streamest.piecewise import durable, stepping
from streamest.piecewise.domain import assign
from streamest.piecewise.drift import SETTLED, reframe
from streamest.piecewise.method import ESTIMATE, LEARN_WITH_RECEIPT, PROBE, RECEIPT, TARGET, TIME, Outcome
from streamest.piecewise.model import RECEIPT_LENGTH, new_model, with_scratch
from streamest.piecewise.rebuild import Rebuilt, rebuild
from streamest.piecewise.schedule import REVIEW_SHARE, has_outgrown_frame, is_disturbed, rebuild_patience
from streamest.piecewise.scoring import start_scoring
from streamest.piecewise.settings import PiecewiseSettings
from streamest.piecewise.slices import Sliced
from streamest.piecewise.store import enlarged
from streamest.piecewise.summary import summarise, take_snapshot
from streamest.piecewise.tree.growth import Fit, curved_inputs, empty_fit, target_spread
from streamest.piecewise.tree.leaf_refit import LeafRefit, factorise_plane
from streamest.piecewise.tree.nodes import ROOT, STALE_SHARE

compiled_advance, _factorise_plane = unchecked(stepping.advance), unchecked(factorise_plane)

_MATURE, _REVIEW_EVERY = 512, 16  # measurements
_SHRUNK = 3.0  # the target's range narrows by more than this factor only when an outlier is left out


class Adaptive:
    """A `Method`. Its chores depend on the samples alone, so `step` and `run` give the same answers."""

    def __init__(self, inputs: int, settings: PiecewiseSettings) -> None:
        self.published, self._relevance = np.zeros(RECEIPT_LENGTH), np.zeros(inputs)
        self._window, self._forgotten = settings.window, 0
        self._take_fit(empty_fit(inputs))
        self.model = new_model(self._fit.tree, settings.window, settings.coverage)
        self._rebuild: Sliced[Rebuilt] | None = None

    def advance(self, rows: Floats, sheet: Floats, first: int, verb: int) -> Outcome:
        outcome = compiled_advance(self.model, self.published, rows, sheet, first, verb)
        if outcome[1]:
            self._do_chores()
        return outcome

    def point_at(self, x: Floats, time: float) -> Floats:
        return x[:, None]

    def point_last_measured(self) -> Floats:
        return self.model.store.columns[:-1, self.model.progress["hand"][0], None].copy()

    def probe(self, points: Floats, sheet: Floats) -> None:
        compiled_advance(self.model, self.published, points.ravel(), sheet, 0, PROBE)

    def axes(self) -> Records:
        return self.model.domain.axes

    def describe(self, names: list[str]) -> Job:
        return partial(summarise, take_snapshot(self.model, self._relevance), names)

    def learned(self) -> Learned:
        return durable.learned_by(self.model, self._forgotten)

    def relearn(self, learned: Learned) -> None:
        self._replay(learned, learned.x[:, :, None])

    def checkpoint(self) -> State:
        arrays = {"sums": self._fit.sums, "penalties": self._fit.penalties, "relevance": self._relevance}
        return (
            nest("model", durable.without_samples(flatten(self.model)))
            | nest("rebuild", self._rebuild.export() if self._rebuild else {})
            | {name: array.copy() for name, array in arrays.items()}
        )

    def resume(self, learned: Learned, checkpoint: State) -> None:
        arrays = durable.with_samples(part("model", checkpoint), learned)
        self.model = with_scratch(unflatten(self.model, arrays))
        self._take_fit(Fit(self.model.tree, checkpoint["sums"].copy(), checkpoint["penalties"].copy()))
        self._relevance = checkpoint["relevance"].copy()
        self._rebuild = Sliced.restore(rebuild, part("rebuild", checkpoint))
        self._forgotten = learned.measurements - int(self.model.progress["learned"][0])

    def _replay(self, learned: Learned, points: Floats) -> None:
        """Learn the samples again as today's plant would give them, each as late as they used to come."""
        history = durable.read_history(learned)
        durable.begin_with(self.model, history)
        count, sheet = len(points), np.zeros((1, RECEIPT + RECEIPT_LENGTH))
        receipts, delay = np.empty((count, RECEIPT_LENGTH)), min(round(history.delay), count // 4)
        for now in range(count + delay):
            if now < count:
                sheet[0, TARGET], sheet[0, TIME] = np.nan, learned.times[now]
                self._advance_at(points[now], sheet, ESTIMATE)
                receipts[now] = sheet[0, RECEIPT:]
            if (then := now - delay) >= 0:
                sheet[0, TARGET], sheet[0, TIME] = history.targets[then], learned.times[then]
                self.published[:] = receipts[then]
                self._advance_at(points[then], sheet, LEARN_WITH_RECEIPT)
                self._finish_work()
        durable.end_with(self.model, history)
        self._forgotten = learned.measurements - count

    def _advance_at(self, point: Floats, sheet: Floats, verb: int) -> Outcome:
        return self.advance(point[:, 0].copy(), sheet, 0, verb)

    def _finish_work(self) -> None:
        while self._rebuild:
            self._advance_rebuild()

    def _take_fit(self, fit: Fit) -> None:
        self._fit, self._leaf_refit = fit, LeafRefit(*fit)

    def _kept(self) -> int:
        return min(int(self.model.progress["learned"][0]), self._window)

    def _do_chores(self) -> None:
        progress = self.model.progress[0]
        learned, nodes_due = int(progress["learned"]), bool(progress["nodes_due"])
        if learned == len(self.model.store.samples) < self._window:
            self.model = with_scratch(self.model._replace(store=enlarged(self.model.store, self._window)))
        # The schedule costs as much as a solve, so a mature model reads it only now and then amid its solves.
        if not self._rebuild and (not nodes_due or learned < _MATURE or learned % _REVIEW_EVERY == 0):
            self._review(progress)
        # One solve, and one slice of a rebuild. While the slices are short, the solves wait.
        if nodes_due and not (self._rebuild and self._rebuild.is_patient()) and not is_disturbed(progress):
            progress["nodes_due"] = self._leaf_refit.advance(self.model.store, learned, self.model.factor)
        self._advance_rebuild()

        due = learned + 1
        if not (self._rebuild or nodes_due or progress["nodes_due"]):
            due += int(REVIEW_SHARE * min(learned, self._window))
        progress["next_chore"] = min(due, len(self.model.store.samples)) if learned < self._window else due

    def _review(self, progress: Record) -> None:
        progress["outgrown"] |= bool(progress["built_at"]) and has_outgrown_frame(self._fit)
        if (patience := rebuild_patience(self.model)) is not None:
            self._start_rebuild(patience)

    def _start_rebuild(self, patience: int, columns: Floats | None = None) -> None:
        progress, store, kept = self.model.progress[0], self.model.store, self._kept()
        given = {
            "born": store.samples["born"][:kept].copy(),
            "weights": store.samples["weight"][:kept].copy(),
        }
        given["columns"] = store.columns[:, :kept].copy() if columns is None else columns
        self._rebuild = Sliced(rebuild, given | {"curved": curved_inputs(self._relevance)}, patience)
        progress["built_at"], progress["outgrown"] = progress["learned"], 0

    def _advance_rebuild(self) -> None:
        if self._rebuild and (rebuilt := self._rebuild.advance()):
            self._adopt(rebuilt)

    def _adopt(self, rebuilt: Rebuilt) -> None:
        model, (tree, sums, _), domain = self.model, rebuilt.fit, rebuilt.domain
        progress, samples = model.progress[0], model.store.samples[: self._kept()]
        errors = progress["errors"]
        reframe(model.planes, model.tree.frames[ROOT], tree.frames[ROOT])
        newer = self._place_samples(rebuilt, samples)
        old, new = model.domain.axes[-1], domain.axes[-1]
        if model.planes[SETTLED].any():  # the stored targets then differ from the measured ones
            new["low"], new["high"] = old["low"], old["high"]
        elif not errors["scored"] or old["high"] - old["low"] > _SHRUNK * (new["high"] - new["low"]):
            # An outlier came too early to be known for one, and has only now been left out.
            start_scoring(model, tree.nodes["mean"][ROOT])

        nodes = tree.nodes
        nodes["since"], nodes["waiting"] = progress["built_at"], newer / (STALE_SHARE * len(samples))
        nodes["waiting"][ROOT] = progress["nodes_due"] = newer > 0
        leaf_samples = nodes["samples"] * (nodes["left"] == 0)
        progress["leaf_error"] = nodes["error"] @ leaf_samples / leaf_samples.sum()
        errors["spread"], progress["redundancy"] = target_spread(tree, sums[ROOT]), rebuilt.redundancy
        errors["least"] = 1e-9 * errors["spread"] + 1e-14 * abs(nodes["mean"][ROOT]) + 1e-140
        progress["error_at_build"] = errors["usual"]
        _factorise_plane(sums[ROOT], model.factor)
        self.model = with_scratch(model._replace(tree=tree, domain=domain))
        self._take_fit(rebuilt.fit)
        self._relevance, self._rebuild = rebuilt.relevance, None

    def _place_samples(self, rebuilt: Rebuilt, samples: Records) -> int:
        """Give every sample its new cell and weight. Gives how many came during the rebuild."""
        domain, surveyed = rebuilt.domain, samples["born"] < self.model.progress["built_at"]
        slots, newer = surveyed.nonzero()[0], (~surveyed).nonzero()[0]
        cells = samples["cell"][slots] = rebuilt.cells[slots]
        samples["weight"][slots] = rebuilt.weights[slots]
        domain.crowds[:] = np.bincount(cells, minlength=len(domain.crowds))
        x, distances = np.empty(len(self._relevance)), np.empty(len(domain.crowds))
        assign(domain, self.model.store, newer, x, distances)
        return len(newer)
