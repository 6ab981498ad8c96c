"""What the kernels know of the reference, and what they remember of the latest samples."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.monitor.settings import MOST_SUSPECTS

# The four control charts.
LEVEL, JUMP, DRIFT, NOISE = range(4)
CHARTS = ("level", "jump", "drift", "noise")

DRIFT_WEIGHT, NOISE_WEIGHT = 0.05, 0.07  # of the newest sample in an exponential mean


class Modes(NamedTuple):
    """Each array has an entry for each mode. A sample x is standardised as z = (x − centre) / scale.

    Its innovation is e = z − Az′, where z′ is the sample before.
    """

    centre: Floats
    scale: Floats
    level: Floats  # the precision of z
    dynamics: Floats  # A
    jump: Floats  # the precision of e
    drift: Floats  # of the exponential mean of e
    joint: Floats  # of (z, z′)
    joint_drift: Floats  # the same precision, for a mean of e that is written as z − Az′
    wander: Floats  # 1 / the reach of each tag that drives a harmless drift, and 0 for the others
    limits: Floats  # of each chart
    clips: Floats  # the most that one sample's z and e can weigh in an exponential mean, as squared distances


class Model(NamedTuple):
    """With several modes, `modes` has one more entry, which spans them all and the passages between them."""

    modes: Modes
    size: int  # the count of modes
    longest_passage: float  # in samples
    longest_pause: float  # in seconds


class Scratch(NamedTuple):
    charts: Floats
    innovation: Floats
    gradient: Floats
    vector: Floats
    pair: Floats
    factor: Floats
    places: Ints
    suspects: Ints
    expected: Floats


class Memory(NamedTuple):
    pair: Floats  # z, then z′
    missing: Bools  # of each of those
    mean_level: Floats
    mean_innovation: Floats
    noise: Floats  # each tag's mean square innovation, given the others'
    marks: Floats  # by the places below
    scratch: Scratch


MODE, TIME = range(2)  # of the last sample
HOME, PASSAGE = range(2, 4)  # the last mode that a sample was within, and the samples spent outside it
NO_MODE = -1


def new_memory(tags: int) -> Memory:
    scratch = Scratch(
        charts=np.zeros(len(CHARTS)),
        innovation=np.zeros(tags),
        gradient=np.zeros(tags),
        vector=np.zeros(2 * tags),
        pair=np.zeros(2 * tags),
        factor=np.zeros((2 * tags, 2 * tags)),
        places=np.zeros(2 * tags, np.int64),
        suspects=np.zeros(MOST_SUSPECTS, np.int64),
        expected=np.zeros(MOST_SUSPECTS),
    )
    marks = np.array([NO_MODE, np.nan, NO_MODE, 0])
    pair, missing = np.zeros(2 * tags), np.zeros(2 * tags, bool)
    return Memory(pair, missing, np.zeros(tags), np.zeros(tags), np.ones(tags), marks, scratch)
