"""The verbs that every estimator has, and the guards that keep any call from harming it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import Parameter, Signature, get_annotations, signature
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.core.estimate import Estimate, Estimates
from streamest.core.learned import Learned
from streamest.core.samples import LARGEST, Block, as_block, as_row, as_target, as_time
from streamest.core.settings import Settings
from streamest.core.state import State, checksum, nest, part

Signals = Mapping[str, float]
Receipt = tuple[float, ...]
Summary = dict[str, Any]
Job = Callable[[], Summary]

_NO_SIGNALS: Mapping[str, Any] = MappingProxyType({})
_IN_USE = "another thread is using this estimator: give each thread its own, or share it under a lock"


class Estimator(ABC):
    """Learns from one sample at a time, in bounded memory. The arguments are the fields of its `settings`.

    `x` is a number or a sequence, whose length the first sample fixes. A `y` of None or NaN was not measured.
    `signals` holds the values of any signals that the settings name; one left out has no reading. `time` is
    the sample's own, in seconds. A sample that is refused raises ValueError and changes nothing.
    """

    settings: Settings
    """A method annotates this with its own class, which gives the constructor its arguments."""
    settings_class: ClassVar[type[Settings]]
    answer: ClassVar[type[Estimate]] = Estimate
    """The class of this method's estimates."""
    version: ClassVar[str] = "1"
    """Of the algorithm. A checkpoint of another version is dropped, and the model relearns."""
    needs_refit: ClassVar[bool] = False
    """Whether estimates depend on `refit`, whose result must then be handed to `adopt`."""
    __signature__: ClassVar[Signature]

    def __init_subclass__(cls) -> None:
        if own := get_annotations(cls, eval_str=True).get("settings"):
            arguments = [p for p in signature(own).parameters.values() if p.name != "kind"]
            cls.settings_class = own
            cls.__signature__ = Signature(
                [p.replace(kind=Parameter.POSITIONAL_OR_KEYWORD) for p in arguments]
            )

    def __init__(self, *ordered: Any, **named: Any) -> None:
        self.settings = self.settings_class(**self.__signature__.bind(*ordered, **named).arguments)
        self.inputs = 0
        self.input_names: Sequence[str] = ()
        """What reasons call the inputs. Without names, they are numbered from 1."""
        self._refits_deferred = False
        # Kernels release the GIL, and two in one model would corrupt memory. Taking this token is atomic.
        self._turn = [True]

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(**{name: getattr(settings, name) for name in cls.__signature__.parameters})

    def step(
        self, x: ArrayLike, y: float | None = None, signals: Signals = _NO_SIGNALS, time: float = math.nan
    ) -> Estimate:
        """Estimate from `x` without seeing `y`, then learn `y` if there is one."""
        target = y if type(y) is float and -LARGEST <= y <= LARGEST else as_target(y)
        time = time if type(time) is float else as_time(time)
        try:  # `_exclusive`, written out for speed
            self._turn.pop()
        except IndexError:
            raise RuntimeError(_IN_USE) from None
        try:
            return self._step(self._row(x), target, signals, time)
        finally:
            self._turn.append(True)

    def learn(
        self,
        x: ArrayLike,
        y: float | None,
        signals: Signals = _NO_SIGNALS,
        receipt: Receipt = (),
        time: float = math.nan,
    ) -> None:
        """Learn only: history, or a late measurement, with the `receipt` of the estimate made at its time."""
        target, receipt, time = as_target(y), tuple(map(float, receipt)), as_time(time)
        with self._exclusive():
            row = self._row(x)
            if not math.isnan(target):
                self._learn(row, target, signals, receipt, time)

    def estimate(self, x: ArrayLike, signals: Signals = _NO_SIGNALS, time: float = math.nan) -> Estimate:
        """What `step(x)` would answer. Changes nothing."""
        time = as_time(time)
        with self._exclusive():
            if not self.inputs:
                return self._untaught().step(x, None, signals, time)
            return self._estimate(self._row(x), signals, time)

    def run(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        signals: Mapping[str, ArrayLike] = _NO_SIGNALS,
        times: ArrayLike | None = None,
    ) -> Estimates:
        """`step` over arrays, with a row of `X` for each sample."""
        block = as_block(X, y, times, signals)
        if not len(block.x):
            return Estimates(np.empty(0), np.empty(0), np.empty(0), np.empty(0, object))
        with self._exclusive():
            self._row(block.x[0])
            return self._run(block)

    def refit(self) -> Job | None:
        """Work too slow for a step, on a copy of the data: a picklable call that gives a JSON summary."""
        with self._exclusive():
            return self._refit() if self.inputs else None

    def defer_refits(self) -> None:
        """Leave every refit to the caller, who runs it where it delays no step."""
        self._refits_deferred = True

    def adopt(self, summary: Summary) -> None:
        """Answer from this result of `refit` from now on. Only where `needs_refit` is true."""
        with self._exclusive():
            self._adopt(summary)

    def export_state(self) -> State:
        """A copy of the settings, the durable layer and the checkpoint, as arrays and JSON values."""
        with self._exclusive():
            state: State = {"settings": self.settings.model_dump(mode="json"), "inputs": self.inputs}
            if self.inputs:
                state |= nest("durable", self._learned().export_state())
                state |= nest("checkpoint", self._checkpoint()) | {"version": self.version}
            return state | {"checksum": checksum(state)}

    def restore_state(self, state: State) -> bool:
        """Carry on from an `export_state`. Raises ValueError, and changes nothing, if it does not fit.

        Gives False if the model had to relearn: the receipts of its earlier estimates are then void.
        """
        restored = self._untaught()
        try:
            self.settings.check_can_continue(state["settings"])
            resumed = not state["inputs"] or restored._restore(state)
        except KeyError as error:
            raise ValueError(f"the state lacks {error}") from None
        with self._exclusive():
            restored._turn = self._turn
            self.__dict__ = restored.__dict__
        return resumed

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go by the exported state, so they share no array and outlive a release."""
        options = {"input_names": self.input_names, "_refits_deferred": self._refits_deferred}
        return self.from_settings, (self.settings,), (options, self.export_state())

    def __setstate__(self, pickled: tuple[dict[str, Any], State]) -> None:
        vars(self).update(pickled[0])
        self.restore_state(pickled[1])

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Wrap every public call that touches the model."""
        try:
            self._turn.pop()
        except IndexError:
            raise RuntimeError(_IN_USE) from None
        try:
            yield
        finally:
            self._turn.append(True)

    def _input_name(self, place: int) -> str:
        return self.input_names[place] if self.input_names else f"input {place + 1}"

    def _untaught(self) -> Self:
        twin = self.from_settings(self.settings)
        twin.input_names, twin._refits_deferred = self.input_names, self._refits_deferred
        return twin

    def _restore(self, state: State) -> bool:
        learned = Learned.from_state(part("durable", state), state["inputs"])
        self._begin(state["inputs"])
        if state.get("version") != self.version:
            self._relearn(learned)
            return False
        # Kernels check no bounds, so they get only what this very algorithm wrote under these settings.
        if state["checksum"] != checksum({name: v for name, v in state.items() if name != "checksum"}):
            raise ValueError("the state has been changed since it was exported")
        self._resume(learned, part("checkpoint", state))
        return True

    def _row(self, x: Any) -> Floats:
        # Plain numbers go into one array that is used again, at a third of the cost of a new one.
        if isinstance(x, float):
            if self.inputs == 1 and abs(x) <= LARGEST:
                self._x[0] = x
                return self._x
        elif type(x) in (list, tuple) and len(x) == self.inputs > 0:
            try:
                if math.hypot(*x) <= LARGEST:
                    self._x[:] = x
                    return self._x
            except TypeError:
                pass
        row = as_row(x)
        if len(row) != self.inputs:
            if self.inputs:
                raise ValueError(f"x has {len(row)} values, but earlier samples had {self.inputs}")
            self._begin(len(row))
        return row

    def _begin(self, inputs: int) -> None:
        self.settings.check_inputs(inputs)
        self._allocate(inputs)
        self.inputs, self._x = inputs, np.zeros(inputs)

    # A method fills in these four. Its x is checked, contiguous and only lent.

    @abstractmethod
    def _allocate(self, inputs: int) -> None:
        """Become a model of so many inputs that has learned nothing."""

    @abstractmethod
    def _estimate(self, x: Floats, signals: Signals, time: float) -> Estimate: ...

    @abstractmethod
    def _learn(self, x: Floats, y: float, signals: Signals, receipt: Receipt, time: float) -> None: ...

    @abstractmethod
    def _learned(self) -> Learned: ...

    # It overrides these where it can do better.

    def _step(self, x: Floats, y: float, signals: Signals, time: float) -> Estimate:
        estimate = self._estimate(x, signals, time)
        if not math.isnan(y):
            self._learn(x, y, signals, estimate.receipt, time)
        return estimate

    def _run(self, block: Block) -> Estimates:
        answers = []
        for row, (x, y, time) in enumerate(zip(block.x, block.y.tolist(), block.times.tolist(), strict=True)):
            signals = {name: float(column[row]) for name, column in block.signals.items()}
            answers.append(self._step(x, y, signals, time))
        return Estimates.of(answers)

    def _relearn(self, learned: Learned) -> None:
        """Fill a new model from the durable layer alone, which an earlier release may have written."""
        for x, y, time in zip(learned.x, learned.y.tolist(), learned.times.tolist(), strict=True):
            self._learn(x, y, _NO_SIGNALS, (), time)

    def _checkpoint(self) -> State:
        """A copy of all that `_resume` needs beside the durable layer. No sample is stored in both."""
        return {}

    def _resume(self, learned: Learned, checkpoint: State) -> None:
        """Become exactly the model that was exported. The checkpoint is only lent, and may be read-only."""
        self._relearn(learned)

    def _refit(self) -> Job | None:
        return None

    def _adopt(self, summary: Summary) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not depend on refits")
