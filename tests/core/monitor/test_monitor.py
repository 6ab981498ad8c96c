"""The monitor in Python: its charts against NumPy, its rate of false alarms, and whom it blames."""

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.monitor import plant, taught
from streamest import Monitor
from streamest.monitor.charts import chart_rows
from streamest.monitor.model import DRIFT_WEIGHT, NOISE_WEIGHT, new_memory

SEEDS = range(5)


def in_alarm(monitor, rows):
    return monitor.run(rows).quality == "inconsistent"


def sound(seed=0, **kind):
    x = plant(np.random.default_rng(seed), 3000, **kind)
    return taught(x[:1000]), x[1000:]


def test_the_charts_and_a_missing_tag_agree_with_numpy():
    monitor, x = sound()
    monitor.step(x[0])
    modes, x, found = monitor._model.modes, x[:50], np.zeros((50, 4))
    modes.clips[:] = np.inf
    chart_rows(modes, new_memory(10), x, np.ones(50, bool), found)
    z = (x - modes.centre) / modes.scale
    e = z[1:] - z[:-1] @ modes.dynamics[0].T
    mean = lfilter([DRIFT_WEIGHT], [1, DRIFT_WEIGHT - 1], e, axis=0)
    squares = (e @ modes.jump[0]) ** 2 / np.diag(modes.jump[0])
    noise = 1 + lfilter([NOISE_WEIGHT], [1, NOISE_WEIGHT - 1], squares - 1, axis=0)
    pairs = ((z[1:], modes.level), (e, modes.jump), (mean, modes.drift))
    expected = [*(np.einsum("ni,ij,nj->n", v, p[0], v) for v, p in pairs), noise.max(axis=1)]
    np.testing.assert_allclose(found[1:].T, expected, rtol=1e-8)

    x[:, :2] = np.nan
    chart_rows(modes, new_memory(10), x, np.ones(50, bool), found)
    marginal = np.linalg.inv(np.linalg.inv(modes.level[0])[2:, 2:])
    np.testing.assert_allclose(found[:, 0], (z[:, 2:] @ marginal * z[:, 2:]).sum(axis=1), rtol=1e-8)


@pytest.mark.parametrize(
    "kind", [{}, {"tags": 60}, {"modes": 3}, {"weather": True}, {"modes": 3, "weather": True}], ids=str
)
def test_sound_samples_pass_and_a_biased_sensor_is_named(kind):
    false, named, misses = [], [], []
    for seed in SEEDS:
        monitor, x = sound(seed, **kind)
        false.append(in_alarm(monitor, x[:1800]).mean())
        answers = [monitor.step(row + 4 * (np.arange(len(row)) == 1)) for row in x[1800:]]
        named.append(np.mean([answer.suspects[:1] == (1,) for answer in answers]))
        misses.append(
            np.median([abs(a.expected[0] - y) for a, y in zip(answers, x[1800:, 1], strict=True) if a.alarm])
        )
    assert np.median(false) <= 0.008 and np.median(named) > 0.95 and np.median(misses) < 0.5
    assert len(monitor.refit()()["modes"]) == kind.get("modes", 1)


@pytest.mark.parametrize("rate", [0.05, 0.005, 0.0005])
def test_the_rate_of_false_alarms_is_met_and_not_far_undercut(rate):
    shares = []
    for seed in SEEDS:
        x, monitor = plant(np.random.default_rng(seed), 15_000), Monitor(false_alarms=rate)
        for row in x[:3000]:
            monitor.learn(row)
        shares.append(in_alarm(monitor, x[3000:]).mean())
    assert rate / 30 < np.mean(shares) <= 1.2 * rate


@pytest.mark.parametrize("reading", [-9999, 32767, 3.4e38, -1e100, 500])
def test_a_wild_reading_is_named_at_once_and_soon_forgotten(reading):
    monitor, x = sound()
    truth, x[10, 3] = x[10, 3], reading
    answers = [monitor.step(row) for row in x[:60]]
    assert answers[10].suspects[0] == 3 and answers[10].expected[0] == pytest.approx(truth, abs=2)
    assert np.mean([answer.alarm for answer in answers[40:]]) < 0.5


def test_spikes_in_the_reference_do_not_blunt_it():
    x = plant(np.random.default_rng(0), 1200)
    x[[100, 400, 700], 1] += 15
    x[1000:, 1] += 4
    assert in_alarm(taught(x[:1000]), x[1000:]).mean() > 0.95


def test_a_tag_that_grows_noisy_is_named():
    named = []
    for seed in SEEDS:
        monitor, x = sound(seed)
        x[:, 4] += np.random.default_rng(seed).normal(0, 0.6, len(x))
        named.append(np.mean([monitor.step(row).suspects[:1] == (4,) for row in x[:300]]))
    assert np.median(named) > 0.7


def test_it_carries_on_without_some_tags():
    monitor, x = sound()
    x[:, 0] = np.nan
    assert in_alarm(monitor, x[:1500]).mean() < 0.03
    answer = monitor.step([None, x[1500, 1] + 10, *x[1500, 2:]])
    assert (answer.missing, answer.suspects[0]) == ((0,), 1)
    answer = monitor.step([None] * 10)
    assert (answer.quality, answer.alarm) == ("lost", None)


def test_a_slow_passage_is_no_fault_but_stopping_on_the_way_is():
    random = np.random.default_rng(0)
    route = lfilter([0.25], [1, -0.75], np.arange(3200) // 200 % 2)[:, None] * 10
    x = plant(random, 3200)
    monitor = taught((x + route)[:1600])
    assert in_alarm(monitor, (x + route)[1600:2800]).mean() < 0.03
    assert in_alarm(monitor, x[2800:] + 5)[100:].all()


def test_a_tag_that_never_moved_may_not():
    x = np.c_[plant(np.random.default_rng(0), 600), np.zeros(600), np.full(600, 50.0)]
    monitor = taught(x[:500])
    assert in_alarm(monitor, x[500:]).mean() < 0.3
    assert monitor.step(x[-1] + 0.01 * np.eye(12)[11]).suspects[0] == 11


def test_a_long_reference_keeps_its_first_mode():
    x = plant(np.random.default_rng(0), 16_000)
    x[3000:] += 10
    monitor = taught(x)
    assert in_alarm(monitor, x[:500]).mean() < 0.05 and monitor.samples == 16_000


def test_too_many_tags_are_refused():
    with pytest.raises(ValueError, match="at most 200 tags"):
        Monitor().learn(np.zeros(201))


def test_tennessee_eastman(real_data):
    table = np.loadtxt(real_data / "tennessee_eastman.csv", delimiter=",", skiprows=1)
    reference = table[table[:, 0] == 0, 1:]
    raised = np.array([in_alarm(taught(reference), table[table[:, 0] == run, 1:]) for run in (4, 5, 10, 19)])
    assert raised[:, :160].mean() < 0.005 and raised[:, 160:].mean() > 0.95
