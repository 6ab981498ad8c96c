"""The default method's state, and the chores between its compiled steps: solves, rebuilds and room to grow."""

import math

import numpy as np

from streamest.arrays import Floats, Ints
from streamest.buffer import with_room
from streamest.compiled import unchecked
from streamest.conformal import new_calibration
from streamest.piecewise import stepping
from streamest.piecewise.drift import DIRECT, QUICK, SETTLED, SLOW, new_covariances, new_planes, reframe
from streamest.piecewise.growth import Fit, new_fit
from streamest.piecewise.model import PROGRESS, RECEIPT_LENGTH, Model, with_scratch
from streamest.piecewise.rebuild import Rebuilt, rebuild, values_at
from streamest.piecewise.receipts import new_receipts
from streamest.piecewise.shrinkage import new_workspace, solve
from streamest.piecewise.slices import Sliced
from streamest.piecewise.store import USABLE, enlarged, new_store
from streamest.piecewise.sums import accumulate, gather, new_block
from streamest.piecewise.territory import assign, new_territory, strays_allowed
from streamest.piecewise.tree import ROOT
from streamest.state import State, flatten, nest, part, unflatten

_advance = unchecked(stepping.advance)

_FIRST_BUILD = 2
_GROWTH = 1.5  # the tree is rebuilt each time the samples learned have grown by this factor,
_LONGEST_WAIT = 2  # and at least once in so many windows
_SOLVES_A_STEP = 4


class Adaptive:
    def __init__(self, inputs: int, window: int, coverage: float) -> None:
        fit, progress = new_fit(inputs, _curved(np.zeros(inputs)), 1), np.zeros(1, PROGRESS)
        progress["window"], progress["next_chore"], progress["inertia"] = window, 1, 1
        model = Model(
            fit.tree,
            new_store(inputs, min(window, 16)),
            new_territory(inputs),
            np.zeros((inputs + 1, inputs + 1)),
            new_planes(inputs),
            new_covariances(inputs),
            new_calibration(coverage),
            new_receipts(window, RECEIPT_LENGTH),
            progress,
            None,  # type: ignore[arg-type]
        )
        self.model, self._fit = with_scratch(model), fit
        self._relevance = np.zeros(inputs)
        self._rebuild: Sliced[Rebuilt] | None = None
        self._built_at, self._error_at_build, self._chores_at = 0, 0.0, 0
        self.published = np.zeros(RECEIPT_LENGTH)
        self.receipt = self.model.scratch.receipt

    def advance(
        self, rows: Floats, targets: Floats, first: int, verb: int, answers: Floats
    ) -> tuple[int, bool, int, int, int]:
        outcome = _advance(self.model, rows, targets, first, verb, self.published, answers)
        if outcome[1]:
            self._do_chores()
        return outcome

    def _refresh_scratch(self, model):
        model = with_scratch(model)
        self.model = model._replace(scratch=model.scratch._replace(receipt=self.receipt))

    def _do_chores(self) -> None:
        self.model = self.model._replace(receipts=with_room(self.model.receipts, 1))
        progress = self.model.progress[0]
        learned, window = int(progress["learned"]), int(progress["window"])
        if learned < progress["next_chore"]:
            return
        if learned == len(self.model.store.samples) < window:
            self._refresh_scratch(self.model._replace(store=enlarged(self.model.store, window)))
        store = self.model.store
        if self._rebuild is None and self._rebuild_is_due(learned, window):
            kept = min(learned, window)
            given = {"columns": store.columns[:, :kept].copy(), "samples": store.samples[:kept].copy()}
            self._rebuild = Sliced(rebuild, given | {"curved": _curved(self._relevance)})
            self._built_at, progress["strays"] = learned, 0

        latest = store.columns[None, :-1, progress["hand"]].copy()
        before = values_at(self.model.tree, latest)[0]
        first = not self.model.tree.nodes["samples"][ROOT]
        if self._rebuild is not None and (rebuilt := self._rebuild.advance()) is not None:
            self._adopt(rebuilt)
        more = self._solve_due_nodes(learned)
        if first:
            self.model.planes[DIRECT, 0] = self.model.tree.nodes["mean"][ROOT]
        else:
            # What the tree has just learned here, the quick corrections must not add a second time.
            learned_here = (values_at(self.model.tree, latest)[0] - before) * (1 - 1 / progress["inertia"])
            progress["levels"] -= learned_here
            self.model.planes[QUICK, 0] -= learned_here
        wait = 1 if more or self._rebuild is not None else max(1, min(learned, window) // 16)
        progress["next_chore"] = min(
            learned + wait, len(store.samples) if learned < window else learned + wait
        )

    def _rebuild_is_due(self, learned: int, window: int) -> bool:
        progress, territory, since = self.model.progress[0], self.model.territory, learned - self._built_at
        kept = min(learned, window)
        if learned >= max(
            _FIRST_BUILD, min(_GROWTH * self._built_at, self._built_at + _LONGEST_WAIT * window)
        ):
            return True
        outgrown = territory.cover["cells"][0] == len(territory.crowds)
        worse = progress["usual_error"] > 1.5 * self._error_at_build and since > kept / 8
        return bool(self._built_at and (outgrown or worse or progress["strays"] > strays_allowed(kept)))

    def _adopt(self, rebuilt: Rebuilt) -> None:
        model, tree, territory = self.model, rebuilt.fit.tree, rebuilt.territory
        progress, store = model.progress[0], model.store
        reframe(model.planes, model.tree.frames[ROOT], tree.frames[ROOT])
        samples = store.samples[: min(progress["learned"], progress["window"])]
        surveyed = np.flatnonzero(samples["born"] < self._built_at)
        newer = np.flatnonzero(samples["born"] >= self._built_at)
        for field in ("cell", "standing"):
            samples[field][surveyed] = rebuilt.samples[field][surveyed]
        territory.crowds[:] = np.bincount(samples["cell"][surveyed], minlength=len(territory.crowds))
        cells = samples["cell"].astype(np.int64)
        work = np.empty((2, max(len(territory.crowds), len(store.columns))))
        assign(territory, store.columns, newer, samples["standing"] == USABLE, cells, work)
        samples["cell"] = cells
        if model.planes[SETTLED].any():
            target, old = territory.axes[-1], model.territory.axes[-1]
            target["low"], target["high"] = old["low"], old["high"]

        tree.nodes["since"] = self._built_at
        leaves = tree.nodes[tree.nodes["left"] == 0]
        progress["leaf_error"] = (leaves["error"] * leaves["samples"]).sum() / leaves["samples"].sum()
        progress["spread"] = math.sqrt(rebuilt.fit.sums[ROOT, -1, -1] / tree.nodes["samples"][ROOT])
        progress["inertia"] = rebuilt.inertia
        self._refresh_scratch(model._replace(tree=tree, territory=territory))
        self._fit, self._relevance, self._rebuild = rebuilt.fit, rebuilt.relevance, None
        self._error_at_build = float(progress["usual_error"])
        self._update_precision()

    def _solve_due_nodes(self, learned: int) -> bool:
        """Gives whether some are left for the next step."""
        (tree, sums, penalties), store = self._fit, self.model.store
        due = np.flatnonzero(tree.nodes["waiting"] >= 1).tolist()
        if due:
            block, work = new_block(tree), new_workspace(tree)
        for node in due[:_SOLVES_A_STEP]:
            slots = np.flatnonzero(store.samples["born"] >= tree.nodes["since"][node])
            slots = slots[store.samples["standing"][slots] == USABLE]
            shares = np.empty(len(slots))
            count = gather(tree.nodes, node, store.columns, slots, shares)
            accumulate(tree, node, store.columns, slots[:count], shares[:count], sums[node], block)
            solve(tree, node, sums[node], penalties[node], work, 0.0)
            tree.nodes["since"][node] = learned
            if node == ROOT:
                self._update_precision()
        return len(due) > _SOLVES_A_STEP

    def _update_precision(self) -> None:
        size = len(self.model.precision)
        lower = self._fit.sums[ROOT, :size, :size]
        self.model.precision[:] = np.linalg.inv(lower + lower.T - np.diag(lower.diagonal() - 0.01))

    def export(self) -> State:
        state = nest("model", flatten(self.model)) | nest(
            "rebuild", self._rebuild.export() if self._rebuild else {}
        )
        return state | {
            "sums": self._fit.sums.copy(),
            "penalties": self._fit.penalties.copy(),
            "relevance": self._relevance.copy(),
            "built_at": self._built_at,
            "error_at_build": self._error_at_build,
        }

    def restore(self, state: State) -> None:
        self._refresh_scratch(unflatten(self.model, part("model", state)))
        self._fit = Fit(self.model.tree, np.array(state["sums"]), np.array(state["penalties"]))
        self._relevance = np.array(state["relevance"])
        self._built_at, self._error_at_build = state["built_at"], state["error_at_build"]
        if under_way := part("rebuild", state):
            self._rebuild = Sliced.restore(rebuild, under_way)


def _curved(relevance: Floats) -> Ints:
    """The inputs that get squares, cubes and products: all of a few, or the most relevant of many."""
    most = 8 if len(relevance) <= 12 else 6
    return np.sort(np.argsort(-relevance, kind="stable")[:most])
