"""The monitor beside PCA and the Mahalanobis distance, and its speed."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.timing import REAL_DATA, cost_each, cpu_seconds, print_table
from streamest import Monitor

RATE = Monitor().settings.false_alarms
ONSET = 160  # the row at which each Tennessee Eastman fault begins


def taught(reference):
    monitor = Monitor()
    for row in reference:
        monitor.learn(row)
    return monitor


def ours(reference):
    return lambda rows: taught(reference).run(rows).quality == "inconsistent"


def charted(statistics):
    """Each limit is a quantile of held-out fifths, which is as well as these charts can be set."""

    def fit(reference):
        folds = np.array_split(np.arange(len(reference)), 5)
        held_out = np.vstack([statistics(np.delete(reference, f, axis=0), reference[f]) for f in folds])
        limits = np.quantile(held_out, 1 - RATE / held_out.shape[1], axis=0)
        return lambda rows: (statistics(reference, rows) > limits).any(axis=1)

    return fit


def components(reference, rows):
    variances, axes = np.linalg.eigh(np.corrcoef(reference.T))
    scores = (rows - reference.mean(axis=0)) / reference.std(axis=0) @ axes
    return scores[:, ::-1], variances[::-1]


def pca(reference, rows):
    """T² of the components that hold 90% of the variance, and the squared prediction error."""
    scores, variances = components(reference, rows)
    kept = np.searchsorted(np.cumsum(variances), 0.9 * variances.sum()) + 1
    return np.c_[(scores**2 / variances)[:, :kept].sum(axis=1), (scores[:, kept:] ** 2).sum(axis=1)]


def mahalanobis(reference, rows):
    scores, variances = components(reference, rows)
    return (scores**2 / variances).sum(axis=1, keepdims=True)


METHODS = {"PCA": charted(pca), "Mahalanobis": charted(mahalanobis), "Monitor": ours}


def plant(random, samples, tags=10, modes=1, weather=False):
    """Three slow causes and white noise. A mode lasts 170 samples, and the weather moves two tags."""
    causes = lfilter([0.44], [1, -0.9], random.normal(size=(samples, 3)), axis=0)
    x = causes @ random.normal(size=(3, tags)) + 0.2 * random.normal(size=(samples, tags))
    x += 8 * random.normal(size=(modes, tags))[np.arange(samples) // 170 % modes]
    if weather:
        ambient = np.arange(samples) / 300
        x[:, 0] = ambient + 0.1 * random.normal(size=samples)
        x[:, 2] += 0.7 * ambient
    return x


def tennessee_eastman():
    if not (path := REAL_DATA / "tennessee_eastman.csv").exists():
        print("Skipped Tennessee Eastman: the real data sets are not beside this checkout.\n")
        return
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    runs = {int(run): table[table[:, 0] == run, 1:] for run in np.unique(table[:, 0])}
    faults, rows = [run for run in runs if run > 0], []
    for name, fit in METHODS.items():
        judge = fit(runs[0])
        raised = np.array([judge(runs[fault]) for fault in faults])
        sound = np.r_[raised[:, :ONSET].ravel(), judge(runs[-1])].mean()
        found = raised[:, ONSET:].mean(axis=1)
        rows.append([name, f"{sound:.2%}", f"{found.mean():.1%}", *(f"{share:.0%}" for share in found)])
    print_table("Tennessee Eastman: samples in alarm", ["", "Sound", "Faulty", *map(str, faults)], rows)


def simulated():
    plants = {"One mode": {}, "Three modes": {"modes": 3}, "Weather": {"weather": True}}
    plants["Both"] = {"modes": 3, "weather": True}
    rows = []
    for name, kind in plants.items():
        shares = []
        for seed in range(10):
            x = plant(np.random.default_rng(seed), 3300, **kind)
            x[3000:, 1] += 1.5
            raised = [fit(x[:1000])(x[1000:]) for fit in METHODS.values()]
            shares.append([(own[:2000].mean(), own[2000:].mean()) for own in raised])
        rows.append([name, *(f"{sound:.1%}, {faulty:.0%}" for sound, faulty in np.mean(shares, axis=0))])
    print_table("Simulated plants: sound samples in alarm, and faulty ones", ["", *METHODS], rows)


def speed():
    rows = []
    for tags in (10, 33, 200):
        x = plant(np.random.default_rng(0), 10_000, tags)
        monitor = taught(x[:5000])
        monitor.step(x[0])
        wild = x[5000:] + 50 * np.eye(tags)[0]
        costs = [cost_each(monitor.step, [(row,) for row in part]) for part in (x[5000:], wild)]
        rows.append([tags, *costs, cpu_seconds(monitor.refit(), 1)])
    print_table("Monitor", ["Tags", "µs a step", "In alarm", "Seconds to fit 5,000 samples"], rows)


if __name__ == "__main__":
    tennessee_eastman()
    simulated()
    speed()
