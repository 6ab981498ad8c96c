"""The default method's state, and the chores between its compiled steps: solves, rebuilds and more room."""

from functools import partial

import numpy as np

from streamest.core.arrays import Floats, Ints, Record, Records
from streamest.core.compiled import unchecked
from streamest.core.estimator import Job
from streamest.core.learned import Learned
from streamest.core.state import State, flatten, nest, part, unflatten
from streamest.piecewise import stepping
from streamest.piecewise.drift import JUST_SETTLED, QUICK, SETTLED, reframe
from streamest.piecewise.growth import Fit, curved_inputs, empty_fit, target_spread
from streamest.piecewise.method import Outcome
from streamest.piecewise.model import RECEIPT_LENGTH, new_model, start_corrections, with_scratch
from streamest.piecewise.rebuild import Rebuilt, rebuild
from streamest.piecewise.receipts import with_room_for_one
from streamest.piecewise.schedule import REVIEW_SHARE, is_disturbed, rebuild_patience
from streamest.piecewise.settings import PiecewiseSettings
from streamest.piecewise.slices import Sliced
from streamest.piecewise.store import SUSPECT, enlarged
from streamest.piecewise.territory import assign
from streamest.piecewise.tree import ROOT, STALE_SHARE, list_sub_areas, values_at
from streamest.piecewise.upkeep import Upkeep, set_precision

_advance, _set_precision = unchecked(stepping.advance), unchecked(set_precision)

_BACKDATED = 256  # samples
_SLOW_INPUTS = 2.0  # the inertia from which the next inputs will be much like the latest
_SHRUNK = 3.0  # the target's range narrows by more than this factor only when a wild value is left out


def _oldest_first(samples: Records) -> Ints:
    return np.argsort(samples["born"])[np.count_nonzero(samples["born"] < 0) :]


class Adaptive:
    """A `Method`. Its chores depend on the samples alone, so `step` and `run` give the same answers."""

    def __init__(self, inputs: int, settings: PiecewiseSettings) -> None:
        self.receipts = np.zeros((2, RECEIPT_LENGTH))
        self._window, self._coverage = settings.window, settings.coverage
        self._begin(inputs)

    def _begin(self, inputs: int) -> None:
        self._relevance = np.zeros(inputs)
        self._take_fit(empty_fit(inputs))
        self.model = new_model(self._fit.tree, self._window, self._coverage)
        self._rebuild: Sliced[Rebuilt] | None = None

    def advance(
        self, rows: Floats, targets: Floats, times: Floats, first: int, verb: int, answers: Records
    ) -> Outcome:
        outcome = _advance(self.model, self.receipts, rows, targets, times, first, verb, answers)
        if outcome[1]:
            self._do_chores()
        return outcome

    def axes(self) -> Records:
        return self.model.territory.axes

    def describe(self) -> Job:
        model, axes = self.model, self.model.territory.axes[:-1]
        points = model.store.columns[:-1, : self._kept()].copy()
        return partial(
            list_sub_areas, model.tree.nodes.copy(), points, axes["low"].copy(), axes["high"].copy()
        )

    def learned(self) -> Learned:
        store, plane, frame = self.model.store, self.model.planes[SETTLED], self.model.tree.frames[ROOT]
        slots = _oldest_first(store.samples)
        x, samples = store.columns[:-1, slots].T, store.samples[slots]
        extra = {
            "drift": plane[0] + ((x - frame["centre"]) * frame["per_unit"]) @ plane[1:],
            "weights": (samples["standing"] != SUSPECT).astype(np.float64),
        }
        count = int(self.model.progress["learned"][0])
        return Learned(x, store.columns[-1, slots], samples["time"], count, extra)

    def export(self) -> State:
        model = flatten(self.model)
        del model["store.columns"]
        under_way = self._rebuild.export() if self._rebuild else {}
        arrays = {"sums": self._fit.sums, "penalties": self._fit.penalties, "relevance": self._relevance}
        return (
            nest("model", model)
            | nest("rebuild", under_way)
            | {name: array.copy() for name, array in arrays.items()}
        )

    def restore(self, learned: Learned, state: State) -> None:
        model = part("model", state)
        model["store.columns"] = np.zeros((learned.x.shape[1] + 1, len(model["store.samples"])))
        model["store.columns"][:, _oldest_first(model["store.samples"])] = np.c_[learned.x, learned.y].T
        self.model = with_scratch(unflatten(self.model, model))
        self._take_fit(Fit(self.model.tree, state["sums"].copy(), state["penalties"].copy()))
        self._relevance = state["relevance"].copy()
        self._rebuild = Sliced.restore(rebuild, part("rebuild", state))

    def _take_fit(self, fit: Fit) -> None:
        self._fit, self._upkeep = fit, Upkeep(*fit)

    def _kept(self) -> int:
        return min(int(self.model.progress["learned"][0]), self._window)

    def _do_chores(self) -> None:
        ledger = with_room_for_one(self.model.ledger)
        if ledger.unmeasured is not self.model.ledger.unmeasured:
            self.model = self.model._replace(ledger=ledger)
        progress = self.model.progress[0]
        learned = int(progress["learned"])
        if learned < progress["next_chore"]:
            return
        if progress["screen"]["begin_again"]:
            self._begin(len(self._relevance))
            return
        if learned == len(self.model.store.samples) < self._window:
            self.model = with_scratch(self.model._replace(store=enlarged(self.model.store, self._window)))
        if progress["just_settled"]:
            self._backdate_drift(learned)
        if self._rebuild is None and (patience := rebuild_patience(self.model)) is not None:
            self._start_rebuild(patience)

        inertia = progress["inertia"]
        before = self._latest_value() if inertia > _SLOW_INPUTS else None
        self._improve_tree(progress, learned)
        if before is not None:
            # What the tree has learned about the latest point, the quick corrections must not add again.
            absorbed = (1 - 1 / inertia) * (self._latest_value() - before)
            progress["levels"] -= absorbed
            self.model.planes[QUICK, 0] -= absorbed

        due = learned + 1
        if not (self._rebuild or progress["nodes_due"]):
            due += int(REVIEW_SHARE * min(learned, self._window))
        progress["next_chore"] = min(due, len(self.model.store.samples)) if learned < self._window else due

    def _improve_tree(self, progress: Record, learned: int) -> None:
        """One solve, and one slice of a rebuild. While the slices are short, the solves wait."""
        patient = self._rebuild and self._rebuild.is_patient()
        if not patient and progress["nodes_due"] and not is_disturbed(progress):
            progress["nodes_due"] = self._upkeep.advance(self.model.store, learned, self.model.precision)
        if self._rebuild and (rebuilt := self._rebuild.advance()):
            self._adopt(rebuilt)

    def _latest_value(self) -> float:
        latest = self.model.store.columns[None, :-1, self.model.progress["hand"][0]].copy()
        return float(values_at(self.model.tree, latest)[0])

    def _backdate_drift(self, learned: int) -> None:
        """Drift is settled some time after it began. Take it out of the recent samples that show it too."""
        tree, store, plane = self.model.tree, self.model.store, self.model.planes[JUST_SETTLED]
        slots = (store.samples["born"] >= max(0, learned - _BACKDATED)).nonzero()[0]
        slots = slots[store.samples["born"][slots] < learned - 1]
        rows, frame = store.columns[:-1, slots].T.copy(), tree.frames[ROOT]
        drift = plane[0] + ((rows - frame["centre"]) * frame["per_unit"] * plane[1:]).sum(axis=1)
        residuals = store.columns[-1, slots] - values_at(tree, rows)
        store.columns[-1, slots] -= np.where(np.abs(residuals - drift) < np.abs(residuals), drift, 0)
        plane[:], self.model.progress["just_settled"] = 0, False

    def _start_rebuild(self, patience: int) -> None:
        progress, store, kept = self.model.progress[0], self.model.store, self._kept()
        given = {"columns": store.columns[:, :kept].copy(), "curved": curved_inputs(self._relevance)}
        given |= {field: store.samples[field][:kept].copy() for field in ("born", "standing")}
        self._rebuild = Sliced(rebuild, given, patience)
        progress["built_at"], progress["strays"] = progress["learned"], 0

    def _adopt(self, rebuilt: Rebuilt) -> None:
        model, (tree, sums, _), territory = self.model, rebuilt.fit, rebuilt.territory
        progress, samples = model.progress[0], model.store.samples[: self._kept()]
        reframe(model.planes, model.tree.frames[ROOT], tree.frames[ROOT])
        newer = self._place_samples(rebuilt, samples)
        old, new = model.territory.axes[-1], territory.axes[-1]
        if model.planes[SETTLED].any():  # the stored targets then differ from the measured ones
            new["low"], new["high"] = old["low"], old["high"]
        elif not progress["scored"] or old["high"] - old["low"] > _SHRUNK * (new["high"] - new["low"]):
            # A wild value came too early to be known for one, and has only now been left out.
            start_corrections(model, tree.nodes["mean"][ROOT])

        nodes = tree.nodes
        nodes["since"], nodes["waiting"] = progress["built_at"], newer / (STALE_SHARE * len(samples))
        nodes["waiting"][ROOT] = progress["nodes_due"] = newer > 0
        leaf_samples = nodes["samples"] * (nodes["left"] == 0)
        progress["leaf_error"] = nodes["error"] @ leaf_samples / leaf_samples.sum()
        progress["spread"], progress["inertia"] = target_spread(tree, sums[ROOT]), rebuilt.inertia
        suspects = np.count_nonzero(samples["standing"] == SUSPECT)
        progress["wild_rate"] = max(progress["wild_rate"], suspects / len(samples))
        progress["error_at_build"] = progress["usual_error"]
        _set_precision(sums[ROOT], model.precision)
        self.model = with_scratch(model._replace(tree=tree, territory=territory))
        self._take_fit(rebuilt.fit)
        self._relevance, self._rebuild = rebuilt.relevance, None

    def _place_samples(self, rebuilt: Rebuilt, samples: Records) -> int:
        """Put every sample in its new cell. Gives how many came during the rebuild."""
        territory, surveyed = rebuilt.territory, samples["born"] < self.model.progress["built_at"]
        slots, newer = surveyed.nonzero()[0], (~surveyed).nonzero()[0]
        cells = samples["cell"][slots] = rebuilt.cells[slots]
        samples["standing"][slots] = rebuilt.standings[slots]
        territory.crowds[:] = np.bincount(cells, minlength=len(territory.crowds))
        x, distances = np.empty(len(self._relevance)), np.empty(len(territory.crowds))
        assign(territory, self.model.store, newer, x, distances)
        return len(newer)
