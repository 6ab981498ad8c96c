"""What a method declares and fills in. `Estimator` builds the verbs on it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import Parameter, Signature, get_annotations, signature
from types import MappingProxyType
from typing import Any, ClassVar, Self

from streamest.core.arrays import Floats
from streamest.core.estimate import Estimate, Estimates, Quality
from streamest.core.learned import Learned
from streamest.core.samples import Block
from streamest.core.settings import Settings
from streamest.core.state import State

Signals = Mapping[str, float]
Receipt = tuple[float, ...]
Summary = dict[str, Any]
Job = Callable[[], Summary]

NO_SIGNALS: Mapping[str, Any] = MappingProxyType({})
IN_USE = "another thread is using this estimator: give each thread its own, or share it under a lock"


class Method(ABC):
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
        given = settings.model_dump(include=set(cls.__signature__.parameters))  # a duration keeps its unit
        return cls(**given)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Wrap every public call that touches the model."""
        try:
            self._turn.pop()
        except IndexError:
            raise RuntimeError(IN_USE) from None
        try:
            yield
        finally:
            self._turn.append(True)

    def _input_name(self, place: int) -> str:
        return self.input_names[place] if self.input_names else f"input {place + 1}"

    # A method fills in these four. Its x is checked, screened, contiguous and only lent.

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
        return Estimates.of([self._step(*block.sample(row)) for row in range(len(block.x))])

    def _relearn(self, learned: Learned) -> None:
        """Fill a new model from the durable layer alone, which an earlier release may have written."""
        for x, y, time in zip(learned.x, learned.y.tolist(), learned.times.tolist(), strict=True):
            self._learn(x, y, NO_SIGNALS, (), time)

    def _checkpoint(self) -> State:
        """A copy of all that `_resume` needs beside the durable layer. No sample is stored in both."""
        return {}

    def _resume(self, learned: Learned, checkpoint: State) -> None:
        """Become exactly the model that was exported. The checkpoint is only lent, and may be read-only."""
        self._relearn(learned)

    def _skip(self) -> None:  # noqa: B027
        """Note a measurement that was screened out, for a method that numbers them."""

    def _distrust(self, estimate: Estimate, quality: Quality, reason: str | None) -> None:
        """Mark down an estimate, on grounds that the method has not seen."""
        estimate.quality, estimate.reason = quality, reason

    def _refit(self) -> Job | None:
        return None

    def _adopt(self, summary: Summary) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not depend on refits")
