"""Seeded simulated plants, sensor faults, and a rig that runs the real engine on a virtual clock."""

from streamest_sim import curves, faults
from streamest_sim.column import Column
from streamest_sim.hysteresis import Actuator
from streamest_sim.loop import Controller, Loop
from streamest_sim.playback import Playback
from streamest_sim.readings import Plant, Reading
from streamest_sim.rig import Rig
from streamest_sim.rover import Rover
from streamest_sim.run import Run, Trace
from streamest_sim.samples import Samples

__all__ = [
    "Actuator",
    "Column",
    "Controller",
    "Loop",
    "Plant",
    "Playback",
    "Reading",
    "Rig",
    "Rover",
    "Run",
    "Samples",
    "Trace",
    "curves",
    "faults",
]
