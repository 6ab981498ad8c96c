"""`STREAMEST_SEED=n pytest` runs the tests on other random numbers, to show that none passes by luck."""

import random
import sys

import numpy as np


def shift_seeds(shift):
    """Mix `shift` into every seed given to NumPy or to `random`: the tests', the plants' and Hypothesis's.

    The estimators' own seeds stay, since they are part of the algorithms.
    """
    default_rng, seed_random = np.random.default_rng, random.Random.seed

    def shifted_rng(seed=None):
        caller = sys._getframe(1).f_globals["__name__"]
        own = caller.startswith(("streamest.", "streamest_adapters.")) and ".checks." not in caller
        if own or not isinstance(seed, int | np.integer | list | tuple):
            return default_rng(seed)
        return default_rng(np.random.SeedSequence(seed, spawn_key=(shift,)))

    def shifted_seed(self, a=None, version=2):
        seed_random(self, a if a is None else f"{a}/{shift}", version)

    np.random.default_rng, random.Random.seed = shifted_rng, shifted_seed
