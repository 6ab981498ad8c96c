"""The plants that `streamest sim` knows by name."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.durations import SECOND, to_duration
from streamest.core.errors import UserError, nearest
from streamest_sim import curves
from streamest_sim.column import Column
from streamest_sim.drifting import drifting
from streamest_sim.hysteresis import Actuator, bouc_wen, sticking_valve
from streamest_sim.plant import INPUTS, plant
from streamest_sim.playback import Playback
from streamest_sim.readings import Plant, Reading
from streamest_sim.rover import Rover
from streamest_sim.samples import Samples

LAP = 157.3  # samples; not a whole number, so that no lap repeats the points of the last
ENDLESS = round(200 * LAP)  # the samples that a generator makes for a run without end, and then repeats


class Entry(NamedTuple):
    about: str
    build: Callable[[int, float, int], Plant]  # from the number of samples, the noise and the seed
    noise: float
    period: str = "20ms"
    target: str = "y"

    def signals(self) -> list[str]:
        return list(self.build(1, 0, 0).step(1, None))

    def table(self, samples: int, seed: int, block: int) -> Iterator[dict[str, Floats]]:
        """Blocks of columns: `t`, each signal at its sample time or else NaN, and the target's `truth`."""
        built, period = self.build(samples, self.noise, seed), to_duration(self.period)
        for first in range(0, samples, block):
            steps = np.arange(first, min(first + block, samples))
            rows = [built.step(period / SECOND, None) for _ in steps]
            cells = {name: [row[name] for row in rows] for name in rows[0]}
            values = {
                name: np.array([c.value if isinstance(c, Reading) else c for c in column], np.float64)
                for name, column in cells.items()
            }
            truths = [cell.truth for cell in cells[self.target] if isinstance(cell, Reading)]
            yield {"t": steps * period / SECOND, **values, "truth": np.array(truths)}


def _played(about: str, generate: Callable[..., Samples], noise: float) -> Entry:
    return Entry(about, lambda count, noise, seed: Playback(generate(count, noise=noise, seed=seed)), noise)


def _lapped(about: str, generate: Callable[..., Samples], lap: float = LAP) -> Entry:
    return _played(about, lambda count, **given: generate(count, laps=count / lap, **given), 0.01)


def _stepped(kind: Callable[..., Plant]) -> Callable[[int, float, int], Plant]:
    return lambda _, noise, seed: kind(noise=noise, seed=seed)


CATALOGUE = {
    "circle": _lapped("A circle: two y for each x", curves.circle),
    "ellipse": _lapped("A tilted ellipse, like a hysteresis loop", curves.ellipse),
    "spiral": _lapped("Three turns of a spiral", curves.spiral, 2 * LAP),
    "cassini_oval": _lapped("An oval with a waist", curves.cassini_oval),
    "figure_of_eight": _lapped("A curve that crosses itself", curves.figure_of_eight),
    "plant": _played("A nonlinear plant with six inputs, sampled evenly", plant, 0.04),
    "plant_crowded": _played("The same, crowded round four points", partial(plant, crowding="severe"), 0.04),
    "plant_void": _played(
        "The same, with an empty middle", partial(plant, voids=[([1.5] * INPUTS, 1.5)]), 0.04
    ),
    "fouling": _played("A four-input process that fouls and is cleaned", drifting, 0.05),
    "bouc_wen": _lapped("Nested hysteresis loops that grow", bouc_wen),
    "valve": _played("A control loop that a sticking valve keeps cycling", sticking_valve, 0.1),
    "actuator": Entry("A piezo-like actuator, swept", _stepped(Actuator), 0.005, target="position"),
    "rover": Entry("A rover on a closed route over rough ground", _stepped(Rover), 0.003, target="ground"),
    "column": Entry("A column with seven tags and a late lab", _stepped(Column), 0.1, "10s", "butane"),
}


def look_up(name: str) -> Entry:
    if name not in CATALOGUE:
        meant = nearest(name, CATALOGUE)
        raise UserError(f"there is no plant {name!r}; the nearest is {meant!r}. `streamest sim` lists them.")
    return CATALOGUE[name]
