import math

import numpy as np

from streamest.core.compiled import entry
from streamest.online.cusum import cusum


@entry
def follow(excesses, largest_step, ceiling, statistics):
    statistic = 0.0
    for i in range(len(excesses)):
        statistic = statistics[i] = cusum(statistic, excesses[i], largest_step, ceiling)


def statistics_of(excesses, largest_step=math.inf, ceiling=math.inf):
    statistics = np.empty(len(excesses))
    follow(np.array(excesses, float), largest_step, ceiling, statistics)
    return statistics


def test_it_is_the_rise_of_the_running_sum_above_its_lowest_point():
    excesses = np.random.default_rng(0).normal(-0.1, 1, 500)
    sums = np.cumsum([0, *excesses])
    assert np.allclose(statistics_of(excesses), (sums - np.minimum.accumulate(sums))[1:])


def test_the_limits_bound_one_step_and_the_statistic():
    assert statistics_of([100, 100, 100, -1, -100], 4.0, 10.0).tolist() == [4, 8, 10, 9, 0]
