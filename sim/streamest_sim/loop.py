"""The closed loop that both rigs run: plant, sensors, service, controller.

In each period the plant steps, its readings go out, and whatever arrives within the period goes to the
controller, whose command drives the next step.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from streamest.core.durations import SECOND, to_duration
from streamest.core.errors import UserError
from streamest.core.estimate import Estimate
from streamest.engine.config import Config
from streamest.engine.published import EstimateMessage
from streamest.engine.topics import KEY
from streamest_sim.faults import Duration, Fault, dropouts
from streamest_sim.readings import Plant
from streamest_sim.run import Run, Step, collect
from streamest_sim.simulation import Simulation, check_signals, in_sending_order

Controller = Callable[[Mapping[str, float], Mapping[str, EstimateMessage]], Any]
"""From the last reading of each signal and the standing estimate of each estimator, to a command."""


class Loop(ABC):
    """A scenario written against this runs on a virtual clock and over a broker alike."""

    def __init__(
        self,
        config: Config,
        plant: Plant,
        controller: Controller | None,
        period: Duration,
        seed: int,
        key: str,
    ) -> None:
        self.config, self.plant, self.controller = config, plant, controller
        self._simulation = Simulation(plant, in_sending_order(config), to_duration(period), seed, key)
        self._topics = {name: config.topic_of(name).replace(KEY, key) for name in config.estimators}
        self._command: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @property
    def t(self) -> float:
        """Simulated seconds so far."""
        return (self._simulation.now - self._simulation.start) / SECOND

    def run(self, duration: Duration, until: Callable[[], object] | None = None) -> Run:
        """Run for so long, or to the first step after which `until()` is true."""
        simulation = self._simulation
        targets = {name: wiring.target for name, wiring in self.config.estimators.items()}
        steps = self._steps(simulation.now + to_duration(duration), until)
        run = collect(steps, targets, self.t, simulation.period / SECOND)
        check_signals(simulation.named, self.config)
        return run

    def latest(self, estimator: str) -> EstimateMessage:
        """The estimate that stands now. Once it has expired it is `stale`, as in the client."""
        return self._latest(self._known(estimator))

    def send(self, **signals: float) -> None:
        """Publish signals that the plant does not give, such as a switch or a set point."""
        if unknown := signals.keys() - self.config.source_of:
            raise UserError(f"no source has the signal {min(unknown)!r}")
        self._simulation.send(signals)

    def inject(self, name: str, *faults: Fault, lasting: Duration | None = None) -> None:
        """Give a signal, or every signal of a source, faults from now on. They follow those that it has."""
        self._simulation.inject(name, faults, math.inf if lasting is None else to_duration(lasting))

    def silence(self, name: str, lasting: Duration | None = None) -> None:
        """Let a signal or a source send nothing."""
        self.inject(name, dropouts(1), lasting=lasting)

    def repair(self, name: str) -> None:
        """End the faults of a signal or a source."""
        self._simulation.repair(name)

    def _steps(self, end: int, until: Callable[[], object] | None) -> Iterator[Step]:
        simulation = self._simulation
        while simulation.now < end:
            measured = simulation.readings.copy()
            truths = simulation.step(self._command)
            self._pass_period()
            if self.controller:
                estimates = {name: self._latest(name) for name in self._topics}
                self._command = self.controller(simulation.readings.copy(), estimates)
                yield Step(truths, estimates, measured)
            else:
                self._command = None
                yield Step(truths, {name: self._standing(name) for name in self._topics}, measured)
            if until and until():
                return

    def _known(self, estimator: str) -> str:
        if estimator not in self._topics:
            raise UserError(f"there is no estimator {estimator!r}, only {', '.join(self._topics)}")
        return estimator

    def _standing(self, estimator: str) -> Estimate | EstimateMessage:
        """`_latest`, for a rig to give more cheaply when no controller needs the message."""
        return self._latest(estimator)

    @abstractmethod
    def _latest(self, estimator: str) -> EstimateMessage: ...

    @abstractmethod
    def _pass_period(self) -> None:
        """Deliver the simulation's due messages, and let time pass up to its next step."""
