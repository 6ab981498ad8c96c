"""Work a field in swaths, on ground that was never driven. Each swath gives the look-ahead for the next."""

import numpy as np

from streamest import BranchTracker
from streamest_sim.rover import FieldRover

PERIOD = 0.02  # seconds
CLEARANCE = 0.5  # metres
GAIN = 10.0  # per second
AHEAD = (0.4, 0.7)  # metres, on either side of where the rover is when a command takes effect


def no_map(position, ground):
    return None


class TrackerMap:
    def __init__(self):
        self.tracker = BranchTracker(ahead=AHEAD)

    def __call__(self, position, ground):
        """The ground at the two distances ahead, or None."""
        ahead = self.tracker.step(position, ground).ahead
        return None if None in ahead else ahead


class NearestMap:
    """The height of the nearest point of the earlier swaths."""

    RECENT = 50  # samples, which are of this swath

    def __init__(self):
        self.places, self.heights = np.empty(0, complex), []

    def __call__(self, position, ground):
        here = complex(*position)
        self.places = np.append(self.places, here)
        self.heights.append(ground)
        if len(self.heights) <= self.RECENT:
            return None
        way = here - self.places[-6]
        gaps = np.abs(self.places[: -self.RECENT, None] - (here + np.array(AHEAD) * way / abs(way)))
        return [self.heights[index] for index in gaps.argmin(axis=0)] if gaps.min(axis=0).max() < 1 else None


def work(look_ahead, seed=0):
    """Gives the RMS error of the clearance after the first fifth of the field, in metres."""
    rover, climb, errors = FieldRover(seed=seed), 0.0, []
    while rover.laps < 0.99:
        readings = rover.step(PERIOD, climb)
        east, north, speed, clearance, ground = (reading.value for reading in readings.values())
        climb = GAIN * (CLEARANCE - clearance)
        if heights := look_ahead((east, north), ground):
            climb += speed * (heights[1] - heights[0]) / (AHEAD[1] - AHEAD[0])
        if rover.laps > 0.2:
            errors.append(readings["clearance"].truth - CLEARANCE)
    return float(np.sqrt(np.mean(np.square(errors))))


if __name__ == "__main__":
    for name, look_ahead in [
        ("Feedback alone", no_map),
        ("Nearest", NearestMap()),
        ("Tracker", TrackerMap()),
    ]:
        print(f"{name}: {1000 * work(look_ahead):.1f} mm RMS")
