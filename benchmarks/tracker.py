"""The tracker beside its paper and beside k-NN: `python -m benchmarks.tracker [--picture FILE]`."""

import argparse
import pickle
import time

import numpy as np
from scipy.spatial import KDTree

from benchmarks.timing import cost_each, cost_of_each, print_table, real_columns, w
from streamest import BranchTracker
from streamest.tracker.nadaraya_watson import leave_one_out
from streamest.tracker.settings import TrackerSettings
from streamest_sim import curves
from streamest_sim.actuators import KINDS, random_actuator
from streamest_sim.hysteresis import BoucWen, HystereticActuator, bouc_wen, sticking_valve

PUBLISHED = {
    **{(50, 0): 0.1098, (50, 0.05): 0.2173, (50, 0.1): 0.2926},
    **{(100, 0): 0.0469, (100, 0.05): 0.057, (100, 0.1): 0.0817},
    **{(500, 0): 0.0068, (500, 0.05): 0.0283, (500, 0.1): 0.055},
}
REAL = [
    ("pneumatic_friction", "position_mm", "force_N", 3170),
    ("voltammetry_pt", "potential_V", "current_mA", 3000),
    ("kart_13_laps", "x_m", "y_m", 9000),
    ("piezo_5khz", "voltage_V", "travel_um", 12_000),
    ("piezo_minor_loops", "voltage_V", "travel", 2800),
    ("friction_damper", "displacement_in", "force_kip", 7170),
]
SEEDS = 31
METHODS = ["Last y", "Nadaraya–Watson", "Sequential", "Gated", "Default, blind"]


def blind(taught_x, taught_y, x, **settings):
    tracker = BranchTracker(**settings)
    tracker.run(taught_x, taught_y)
    return tracker.run(x)


def one_lap_errors(curve, samples, noise):
    """Median w over seeds: the paper's forms by leave-one-out, and the default blind on a new lap."""
    errors = []
    for seed in range(SEEDS):
        x, y, truth = curve(samples, noise=noise, seed=seed, uneven=True)
        later = curve(samples, seed=SEEDS + seed, uneven=True)
        forms = [TrackerSettings(method=method) for method in ("nadaraya_watson", "sequential", "gated")]
        tracker, told = BranchTracker(), samples // 50 if curve is curves.spiral else 0
        tracker.run(np.r_[x, later.x[:told]], np.r_[y, later.y[:told]])
        errors.append(
            [
                w(truth[1:], y[:-1]),
                *(w(truth, leave_one_out(x, y, form)) for form in forms),
                w(later.truth[told:], tracker.run(later.x[told:]).value),
            ]
        )
    return np.median(errors, axis=0).tolist()


def paper_tables():
    rows = [
        [samples, f"{noise:.0%}", str(published), *one_lap_errors(curves.circle, samples, noise)]
        for (samples, noise), published in PUBLISHED.items()
    ]
    print_table("The paper's circle", ["Samples", "Noise", "Published", *METHODS], rows)
    rows = [
        [curve.__name__, f"{noise:.0%}", *one_lap_errors(curve, 500, noise)]
        for curve in (curves.ellipse, curves.spiral, curves.cassini_oval)
        for noise in (0, 0.05)
    ]
    print_table("Other curves, 500 samples", ["Curve", "Noise", *METHODS], rows)


def nearest_neighbours(x, y, taught):
    """5-NN on x and Δx, for the samples after the taught ones."""
    features = np.c_[x, np.diff(x, prepend=x[0])]
    features /= features[:taught].std(axis=0)
    return y[KDTree(features[:taught]).query(features[taught:], 5)[1]].mean(axis=1)


def prandtl_ishlinskii(x, y, taught):
    """The field's standard: least squares on x and ten play operators, with a light ridge."""
    u, radii = (x - x[:taught].mean()) / np.ptp(x[:taught]), np.linspace(0, 0.45, 11)
    plays = np.full((len(u), len(radii)), u[0])
    for now in range(1, len(u)):
        plays[now] = plays[now - 1].clip(u[now] - radii, u[now] + radii)
    features = np.c_[np.ones(len(u)), plays]
    known, ridge = features[:taught], 1e-6 * taught * np.diag([0] + [1] * len(radii))
    return features[taught:] @ np.linalg.solve(known.T @ known + ridge, known.T @ y[:taught])


def blind_row(name, x, y, taught):
    neighbours = nearest_neighbours(x, y, taught)
    result, truth = blind(x[:taught], y[:taught], x[taught:]), y[taught:]
    good = result.quality == "good"
    covered = (result.lower <= truth) & (truth <= result.upper)
    wrong = good & (np.abs(result.value - truth) > 0.75 * max(truth.std(), y[:taught].std()))
    errors = [w(truth, estimate) for estimate in (neighbours, prandtl_ishlinskii(x, y, taught), result.value)]
    return [name, *errors, *(f"{share.mean():.1%}" for share in (good, covered[good], wrong))]


def blind_table():
    rows = []
    for name, x, y, taught in REAL:
        if columns := real_columns(name, x, y):
            rows.append(blind_row(name, *(column[:20_000] for column in columns), taught))
    for period in (15, 40):
        x, y, _ = sticking_valve(1500, period=period)
        rows.append(blind_row(f"Sticking valve, {period} samples a cycle", x, y, 750))
    for name, amplitudes in [
        ("growing again", (1, 4, 1, 4)),
        ("outgrowing the map", (1, 4)),
        ("shrinking", (4, 4, 4, 1)),
    ]:
        x, y, _ = bouc_wen(3000, noise=0.01, laps=20, amplitudes=amplitudes)
        rows.append(blind_row(f"Bouc–Wen, {name}", x, y, 2000))
    x = 0.6 * np.sin(np.arange(6000) / 30) + 0.4 * np.sin(np.arange(6000) / 71 + 1)
    for kind in KINDS:
        actuator = random_actuator(kind)
        y = np.array([actuator.step(command) for command in x])
        rows.append(blind_row(f"Actuator, {kind.replace('_', '-')}", x, y, 4000))
    header = [
        "Data",
        "5-NN on x, Δx",
        "Prandtl–Ishlinskii",
        "Default",
        "Good",
        "Of those, in bounds",
        "Far off, yet good",
    ]
    print_table("Blind on loops", header, rows)


def inversion_table():
    tick, rows = np.arange(6000), []
    reference = 0.45 * np.sin(tick[:2000] / 41) + 0.3 * np.sin(tick[:2000] / 97 + 2)
    lessons = {
        ("Actuator", "minor loops"): 0.6 * np.sin(tick / 30) + 0.4 * np.sin(tick / 71 + 1),
        ("Actuator", "the major loop only"): np.sin(tick / 30),
        ("Bouc–Wen", "minor loops"): 0.6 * np.sin(tick / 30) + 0.4 * np.sin(tick / 71 + 1),
    }
    for (plant, lesson), commands in lessons.items():
        errors = []
        for mode in ("single-valued", "blind", "measured"):
            actuator = HystereticActuator() if plant == "Actuator" else BoucWen(0.4, beta=1.0, gamma=0.5)
            tracker = BranchTracker(invert="wanted")
            positions = [actuator.step(command) for command in commands]
            tracker.run(commands, positions)
            single_valued = np.polynomial.Polynomial.fit(positions, commands, 5)
            command, position, misses = commands[-1], positions[-1], []
            for wanted in reference:
                inverse = tracker.step(
                    command, position if mode == "measured" else None, {"wanted": wanted}
                ).inverse
                command = single_valued(wanted) if mode == "single-valued" else inverse or command
                position = actuator.step(command)
                misses.append(abs(position - wanted))
            errors.append(float(np.mean(misses[50:])))
        rows.append([plant, lesson, *errors])
    print_table("Feed-forward", ["Plant", "Taught on", "Single-valued inverse", "Blind", "Measured"], rows)


def loop(samples, inputs=1):
    angle = np.arange(samples) * 0.0211
    x = np.cos(angle[:, None] + np.arange(inputs))
    return x[:, 0] if inputs == 1 else x, np.sin(angle) + np.random.default_rng(0).normal(0, 0.01, samples)


def speed():
    from river import neighbors

    x, y = loop(4600)
    peer = neighbors.KNNRegressor(engine=neighbors.LazySearch(window_size=4000))
    pairs = [({"x": a}, b) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    for pair in pairs[:4000]:
        peer.learn_one(*pair)
    river = cost_each(lambda a, b: (peer.predict_one(a), peer.learn_one(a, b)), pairs[4000:])

    cases = [
        *[(f"window {window:,}", 1, {"window": window}) for window in (4000, 500, 100_000)],
        *[(f"{inputs} inputs", inputs, {}) for inputs in (2, 40)],
        ("three look-aheads", 1, {"ahead": [0.2, 0.5, 1.0]}),
        ("inversion", 1, {"invert": "wanted"}),
        ("the paper's gated form", 1, {"method": "gated"}),
    ]
    rows = []
    for name, inputs, settings in cases:
        settings = {"window": 4000} | settings
        taught = settings["window"] + 2000
        x, y = loop(taught + 12_000, inputs)
        tracker = BranchTracker(**settings)
        tracker.run(x[:taught], y[:taught])
        start = time.process_time()
        tracker.run(x[taught:-9000], y[taught:-9000])
        ran = (time.process_time() - start) / 3000 * 1e6
        later = [(a, b, {"wanted": b}) for a, b in zip(x[-9000:].tolist(), y[-9000:].tolist(), strict=True)]
        measured, worst = (
            cost_each(tracker.step, later[:3000]),
            cost_of_each(tracker.step, later[3000:6000]).max(),
        )
        unmeasured = cost_each(tracker.step, [(a, None, signals) for a, _, signals in later[6000:]])
        size = len(pickle.dumps(tracker.export_state())) // 1024
        rows.append([name, measured, unmeasured, ran, round(worst), size])
    header = ["Case", "Measured step, µs", "Blind step, µs", "`run`, µs", "Worst step, µs", "State, KiB"]
    print_table("Tracker, with a window of 4,000 unless stated", header, rows)
    print_table("Tracker beside River", ["River's k-NN, µs", "Times ours"], [[river, river / rows[0][1]]])


def picture(path):
    """A figure of eight, taught for two laps and then followed from x alone. Needs matplotlib."""
    from matplotlib.figure import Figure

    taught, later = curves.figure_of_eight(500, noise=0.06, laps=2), curves.figure_of_eight(130)
    tracker = BranchTracker(ahead=[2, 4, 6])
    tracker.run(taught.x, taught.y)
    answers, now = [tracker.step(x) for x in later.x], 25
    value, lower, upper = np.array([(a.value, a.lower, a.upper) for a in answers], float).T
    grey, blue, orange = "#9aa3ad", "#1665c0", "#e0670b"

    figure = Figure(figsize=(11, 3.9), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    left.plot(taught.x, taught.y, ".", color=grey, markersize=3, label="taught, two laps")
    left.plot(later.x[: now + 1], value[: now + 1], color=blue, linewidth=2.5, label="followed from x alone")
    left.plot(later.x[now], value[now], "o", color=blue, markersize=9)
    left.plot(later.x[now] - np.array([2, 4, 6]), answers[now].ahead, "o", color=orange, label="look-ahead")
    left.axvline(later.x[now], color=grey, linestyle=":")
    left.set(title="One x, two y: the tracker keeps its branch", xlabel="x", ylabel="y")
    nearest = KDTree(taught.x[:, None]).query(later.x[:, None], 20)[1]
    right.plot(taught.y[nearest].mean(axis=1), color=grey, label="ordinary regression")
    right.fill_between(range(len(value)), lower, upper, color=blue, alpha=0.2, linewidth=0)
    right.plot(value, color=blue, linewidth=2, label="tracker, with bounds")
    right.plot(later.truth, "k--", linewidth=1, label="truth")
    right.set(title="The next lap, twice as fast, with y never measured", xlabel="sample")
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3, frameon=False)
    figure.savefig(path, dpi=120)


def main():
    paper_tables()
    blind_table()
    inversion_table()
    speed()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="draw the picture of docs/tracker.md into this file instead")
    file = parser.parse_args().picture
    picture(file) if file else main()
