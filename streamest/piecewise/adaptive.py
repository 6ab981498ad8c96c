"""The default method's state, and the chores between its compiled steps: solves, rebuilds and more room."""

import math
from functools import partial

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import unchecked
from streamest.estimator import Job
from streamest.piecewise import stepping
from streamest.piecewise.drift import JUST_SETTLED, QUICK, SETTLED, reframe
from streamest.piecewise.growth import Fit, curved_inputs, empty_fit
from streamest.piecewise.method import Outcome
from streamest.piecewise.model import RECEIPT_LENGTH, new_model, start_corrections, with_scratch
from streamest.piecewise.rebuild import Rebuilt, rebuild
from streamest.piecewise.receipts import with_room_for_one
from streamest.piecewise.settings import PiecewiseSettings
from streamest.piecewise.shrinkage import new_workspace, solve
from streamest.piecewise.slices import Sliced
from streamest.piecewise.store import SUSPECT, USABLE, enlarged
from streamest.piecewise.sums import accumulate, gather, new_block
from streamest.piecewise.territory import assign, strays_allowed
from streamest.piecewise.tree import ROOT, list_sub_areas, values_at
from streamest.state import State, flatten, nest, part, unflatten

_advance = unchecked(stepping.advance)

_FIRST_BUILD = 2
_GROWTH = 1.4  # until the window is full, the tree is rebuilt each time the samples have grown by this factor
_STEADY_WINDOWS = 4  # from then on, once a window, or once in so many while the plant holds still,
_WORSE = 1.5  # or sooner if the errors have grown by this factor
_BACKDATED = 256  # samples
_SOLVES_A_STEP = 3
_LEAST_SPREAD = 0.01  # added to Σ zzᵀ, which collinear inputs would leave singular


class Adaptive:
    """A `Method`. Its chores depend on the samples alone, so `step` and `run` give the same answers."""

    def __init__(self, inputs: int, settings: PiecewiseSettings) -> None:
        self.receipts = np.zeros((2, RECEIPT_LENGTH))
        self._window, self._relevance = settings.window, np.zeros(inputs)
        self._fit = empty_fit(inputs)
        self.model = new_model(self._fit.tree, settings.window, settings.coverage)
        self._rebuild: Sliced[Rebuilt] | None = None
        self._built_at, self._error_at_build = 0, 0.0

    def advance(self, rows: Floats, targets: Floats, first: int, verb: int, answers: Records) -> Outcome:
        outcome = _advance(self.model, self.receipts, rows, targets, first, verb, answers)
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

    def export(self) -> State:
        under_way = self._rebuild.export() if self._rebuild else {}
        arrays = {"sums": self._fit.sums, "penalties": self._fit.penalties, "relevance": self._relevance}
        return (
            nest("model", flatten(self.model))
            | nest("rebuild", under_way)
            | {name: array.copy() for name, array in arrays.items()}
            | {"built_at": self._built_at, "error_at_build": self._error_at_build}
        )

    def restore(self, state: State) -> None:
        self.model = with_scratch(unflatten(self.model, part("model", state)))
        self._fit = Fit(self.model.tree, state["sums"].copy(), state["penalties"].copy())
        self._relevance = state["relevance"].copy()
        self._built_at, self._error_at_build = state["built_at"], state["error_at_build"]
        self._rebuild = Sliced.restore(rebuild, part("rebuild", state))

    def _kept(self) -> int:
        return min(int(self.model.progress["learned"][0]), self._window)

    def _do_chores(self) -> None:
        self.model = self.model._replace(ledger=with_room_for_one(self.model.ledger))
        progress = self.model.progress[0]
        learned = int(progress["learned"])
        if learned < progress["next_chore"]:
            return
        if learned == len(self.model.store.samples) < self._window:
            self.model = with_scratch(self.model._replace(store=enlarged(self.model.store, self._window)))
        store, kept = self.model.store, self._kept()
        if self.model.planes[JUST_SETTLED].any():
            self._backdate_drift(learned)
        # Just after a sudden change, the newest samples may hold drift that has yet to be taken out.
        disturbed = progress["typical_error"] > 2 * progress["usual_error"] and progress["inertia"] < 10
        if self._rebuild is None and self._rebuild_is_due(learned, bool(disturbed)):
            given = {"columns": store.columns[:, :kept].copy(), "samples": store.samples[:kept].copy()}
            self._rebuild = Sliced(rebuild, given | {"curved": curved_inputs(self._relevance)})
            self._built_at, progress["strays"] = learned, 0

        # What the tree learns about the latest point, the quick corrections must not add a second time.
        # That matters as far as the next inputs will be like the latest.
        carried = 1 - 1 / progress["inertia"]
        latest = store.columns[None, :-1, progress["hand"]].copy()
        before = values_at(self.model.tree, latest)[0] if carried > 0.5 else None
        if self._rebuild is not None and (rebuilt := self._rebuild.advance()) is not None:
            self._adopt(rebuilt)
        unfinished = (not disturbed and self._solve_due_nodes(learned)) or self._rebuild is not None
        if before is not None:
            absorbed = carried * (values_at(self.model.tree, latest)[0] - before)
            progress["levels"] -= absorbed
            self.model.planes[QUICK, 0] -= absorbed

        due = learned + (1 if unfinished else 1 + kept // 8)
        progress["next_chore"] = min(due, len(store.samples)) if kept < self._window else due

    def _backdate_drift(self, learned: int) -> None:
        """Drift is settled some time after it began. Take it out of the recent samples that show it too."""
        tree, store, plane = self.model.tree, self.model.store, self.model.planes[JUST_SETTLED]
        slots = (store.samples["born"] >= max(0, learned - _BACKDATED)).nonzero()[0]
        slots = slots[store.samples["born"][slots] < learned - 1]
        rows, frame = store.columns[:-1, slots].T.copy(), tree.frames[ROOT]
        drift = plane[0] + ((rows - frame["centre"]) * frame["per_unit"] * plane[1:]).sum(axis=1)
        residuals = store.columns[-1, slots] - values_at(tree, rows)
        store.columns[-1, slots] -= np.where(np.abs(residuals - drift) < np.abs(residuals), drift, 0)
        plane[:] = 0

    def _rebuild_is_due(self, learned: int, disturbed: bool) -> bool:
        progress, territory, built_at = self.model.progress[0], self.model.territory, self._built_at
        if not built_at:
            return learned >= _FIRST_BUILD
        steady = progress["unaided_error"] < 1.05 * progress["usual_error"]
        wait = (_GROWTH - 1) * built_at
        if built_at >= self._window:
            wait = self._window * (_STEADY_WINDOWS if steady else 1)
        worse = (
            progress["usual_error"] > _WORSE * self._error_at_build and learned - built_at > self._kept() / 8
        )
        outgrown = territory.cover["cells"][0] == len(territory.crowds)
        strayed = progress["strays"] > strays_allowed(self._kept())
        return bool(outgrown or strayed or (not disturbed and (learned - built_at >= wait or worse)))

    def _adopt(self, rebuilt: Rebuilt) -> None:
        model, tree, territory = self.model, rebuilt.fit.tree, rebuilt.territory
        progress, samples = model.progress[0], model.store.samples[: self._kept()]
        reframe(model.planes, model.tree.frames[ROOT], tree.frames[ROOT])

        surveyed = np.flatnonzero(samples["born"] < self._built_at)
        for field in ("cell", "standing"):
            samples[field][surveyed] = rebuilt.samples[field][surveyed]
        territory.crowds[:] = np.bincount(samples["cell"][surveyed], minlength=len(territory.crowds))
        newer = np.flatnonzero(samples["born"] >= self._built_at)
        assign(territory, model.store, newer, np.empty(len(self._relevance)), np.empty(len(territory.crowds)))
        old, new = model.territory.axes[-1], territory.axes[-1]
        if model.planes[SETTLED].any():  # the stored targets then differ from the measured ones
            new["low"], new["high"] = old["low"], old["high"]
        elif not progress["scored"] or old["high"] - old["low"] > 3 * (new["high"] - new["low"]):
            # A wild value came too early to be known for one, and has only now been fenced out.
            start_corrections(model, tree.nodes["mean"][ROOT])

        progress["wild_rate"] = max(progress["wild_rate"], np.mean(samples["standing"] == SUSPECT))
        tree.nodes["since"] = self._built_at
        leaves = tree.nodes[tree.nodes["left"] == 0]
        progress["leaf_error"] = np.average(leaves["error"], weights=leaves["samples"])
        progress["spread"] = math.sqrt(rebuilt.fit.sums[ROOT, -1, -1] / tree.nodes["samples"][ROOT])
        progress["inertia"] = rebuilt.inertia
        self.model = with_scratch(model._replace(tree=tree, territory=territory))
        self._fit, self._relevance, self._rebuild = rebuilt.fit, rebuilt.relevance, None
        self._error_at_build = float(progress["usual_error"])
        self._solve(ROOT, int(progress["learned"]))

    def _solve_due_nodes(self, learned: int) -> bool:
        """Solve a few nodes, parents first. Gives whether more are due."""
        due = (self.model.tree.nodes["waiting"] >= 1).nonzero()[0].tolist()
        for node in due[:_SOLVES_A_STEP]:
            self._solve(node, learned)
        return len(due) > _SOLVES_A_STEP

    def _solve(self, node: int, learned: int) -> None:
        """Add the waiting samples to a node's sums, and solve it again."""
        (tree, sums, penalties), store, precision = self._fit, self.model.store, self.model.precision
        slots = (store.samples["born"] >= tree.nodes["since"][node]).nonzero()[0]
        slots = slots[store.samples["standing"][slots] == USABLE]
        shares = np.empty(len(slots))
        count = gather(tree.nodes, node, store.columns, slots, shares)
        accumulate(tree, node, store.columns, slots[:count], shares, sums[node], new_block(tree))
        solve(tree, node, sums[node], penalties[node], new_workspace(tree), 0.0)
        tree.nodes["since"][node] = learned
        if node == ROOT:
            lower = sums[ROOT, : len(precision), : len(precision)]
            padding = _LEAST_SPREAD + 1e-9 * lower.diagonal()
            precision[:] = np.linalg.inv(lower + lower.T - np.diag(lower.diagonal() - padding))
