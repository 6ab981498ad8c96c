"""Tol: how tight its bounds are, how soon it catches a drifting sensor, and its speed beside HiGHS."""

import highspy
import numpy as np
from scipy.optimize import linprog
from scipy.signal import lfilter

from benchmarks.timing import cost_each, cost_of_each, cpu_seconds, print_table, real_columns, w
from streamest import TolRegressor, fit_tol
from tests.core.tol import oracles

Y_ERROR, X_ERROR = 0.3, 0.02


def plant(size, inputs=6, seed=0, idle=0, x_error=X_ERROR, inertia=0.0, extreme=False):
    """A linear plant with inputs from 0 to 3, whose sensors' errors are uniform, or all at their limits."""
    random = np.random.default_rng(seed)
    x = random.uniform(0, 3, (size, inputs))
    if inertia:
        x = 1.5 + 1.5 * np.sin(lfilter([1 / inertia], [1, 1 / inertia - 1], x - 1.5, axis=0).cumsum(axis=0))
    slopes = random.uniform(0.5, 3, inputs) * random.choice([-1, 1], inputs) * (np.arange(inputs) >= idle)
    errors = random.uniform(-1, 1, (size, inputs + 1))
    errors = np.sign(errors) if extreme else errors
    return x + x_error * errors[:, 1:], 1 + x @ slopes + Y_ERROR * errors[:, 0]


def intervals(x, y, x_error=X_ERROR):
    """Midpoints and radii, with a column for the intercept."""
    radii = np.c_[np.zeros(len(x)), np.full(x.shape, x_error)]
    return np.c_[np.ones(len(x)), x], radii, y, np.full(len(y), Y_ERROR)


def tightness(window=300):
    rows = []
    for x_error, idle, outliers in [
        (0, 0, 0),
        (0.02, 0, 0),
        (0.02, 3, 0),
        (0.1, 3, 0),
        (0.1, 6, 0),
        (0.02, 0, 2),
    ]:
        x, y = plant(3000, idle=idle, x_error=x_error)
        found, ratios = TolRegressor(Y_ERROR, x_error, window, outliers=outliers).run(x, y), []
        for end in range(window, len(y), 300):
            points, radii, outputs, errors = intervals(x[end - window : end], y[end - window : end], x_error)
            lower, upper = oracles.span(np.r_[1, x[end]], radii[0], points, -radii, outputs, errors)
            ratios.append((found.upper - found.lower)[end] / (upper - lower + 2 * Y_ERROR))
        held = ((found.lower <= y) & (y <= found.upper))[window:].mean()
        rows.append(
            [x_error, idle, outliers, f"{held:.1%}", f"{np.median(ratios):.2f}", f"{max(ratios):.2f}"]
        )
    header = [
        "`x_error`",
        "Idle inputs",
        "`outliers`",
        "Measurements held",
        "Width over exact, median",
        "Largest",
    ]
    print_table("Tightness", header, rows)


def reach_found(query, points, radii, outputs, errors):
    """The largest output in the orthants that a local search visits, which is at most the exact one."""
    signs, tried = np.sign(np.linalg.lstsq(points, outputs)[0]), set()
    while tuple(signs) not in tried:
        tried.add(tuple(signs))
        normals = np.r_[points - radii * signs, -points - radii * signs]
        limits = np.r_[errors + outputs, errors - outputs]
        found = linprog(-query - radii[0] * signs, normals, limits, bounds=(None, None))
        signs = np.sign(found.x)
    return -found.fun


def many_inputs(window=500):
    rows = []
    for inputs, idle, x_error in [
        (10, 0, 0.1),
        (10, 8, 0.02),
        (10, 8, 0.05),
        (10, 8, 0.1),
        (20, 0, 0.05),
        (20, 15, 0.01),
        (20, 15, 0.03),
        (20, 15, 0.05),
        (20, 15, 0.1),
    ]:
        x, y = plant(2 * window, inputs, idle=idle, x_error=x_error)
        found, ratios = TolRegressor(Y_ERROR, x_error, window).run(x, y), []
        for end in range(window, len(y), 100):
            query, data = np.r_[1, x[end]], intervals(x[end - window : end], y[end - window : end], x_error)
            width = reach_found(query, *data) + reach_found(-query, *data) + 2 * Y_ERROR
            ratios.append((found.upper - found.lower)[end] / width)
        good = (found.quality == "good")[window:].mean()
        rows.append([inputs, idle, x_error, f"{good:.0%}", f"{np.median(ratios):.2f}"])
    print_table("Many inputs", ["Inputs", "Idle", "`x_error`", "Good", "Width over exact, at most"], rows)


def alarms(start=1500, runs=20):
    rows = []
    for sensor, stated in [("Output", Y_ERROR), ("Input", X_ERROR)]:
        for samples in (10, 100, 1000):
            delays = []
            for seed in range(runs):
                x, y = plant(start + min(100 * samples, 4000), 2, seed, inertia=20)
                drifting = y if sensor == "Output" else x[:, 0]
                drifting += stated / samples * np.maximum(0, np.arange(len(y)) - start)
                alarm = TolRegressor(Y_ERROR, X_ERROR).run(x, y).quality == "inconsistent"
                delays += [alarm.argmax() - start] if alarm.any() else []
            timing = (
                [f"{np.median(delays):.0f}", f"{np.median(delays) / samples:.2g}"] if delays else ["–"] * 2
            )
            rows.append([sensor, f"{samples:,}", f"{len(delays)} of {runs}", *timing])
    header = ["Sensor", "Samples to drift by its stated error", "Caught", "Samples to alarm", "Drift by then"]
    print_table("Drift", header, rows)

    rows = []
    for name, extreme in [("Uniform", False), ("Always at their limits", True)]:
        x, y = plant(500_000, 2, inertia=20, extreme=extreme)
        alarm = TolRegressor(Y_ERROR, X_ERROR).run(x, y).quality == "inconsistent"
        rows.append([name, f"{len(y):,}", alarm.sum()])
    print_table("False alarms", ["Errors", "Samples", "Alarms"], rows)


def power_plant(warm=1000):
    if not (columns := real_columns("power_plant_ccpp", "AT", "V", "AP", "RH", "PE")):
        return
    x, y, rows = np.column_stack(columns[:-1]), columns[-1], []
    for y_error, outliers in [(50, 0), (15, 0), (15, 5)]:
        found = TolRegressor(y_error, outliers=outliers).run(x, y)
        good = found.quality == "good"
        good[:warm] = False
        held, width = (
            ((found.lower <= y) & (y <= found.upper))[good].mean(),
            (found.upper - found.lower)[good],
        )
        scores = [w(y[good], found.value[good]), f"{held:.1%}", np.median(width)]
        rows.append([y_error, outliers, f"{good[warm:].mean():.0%}", *scores])
    print_table("Power plant", ["`y_error`, MW", "`outliers`", "Good", "w", "Held", "Width, MW"], rows)


def warm_highs(x, y, window):
    """Microseconds a sample for HiGHS to keep max Tol alone, with rows added and deleted."""
    points, radii, outputs, errors = intervals(x, y)
    solver, index = highspy.Highs(), np.arange(2 * points.shape[1] + 1, dtype=np.int32)
    solver.setOptionValue("output_flag", False)
    solver.addVars(len(index), np.r_[np.zeros(len(index) - 1), -np.inf], np.full(len(index), np.inf))
    solver.changeColCost(len(index) - 1, -1)

    def step(point, radius, output, error):
        for side in (1, -1):
            normal = np.r_[radius - side * point, radius + side * point, 1]
            solver.addRow(-np.inf, error - side * output, len(index), index, normal)
        if solver.getNumRow() > 2 * window:
            solver.deleteRows(2, index[:2])
            solver.run()

    samples = list(zip(points, radii, outputs, errors, strict=True))
    for sample in samples[: window + 1]:
        step(*sample)
    return cost_each(step, samples[window + 1 : window + 301])


def filled(window, steps, outliers=0, y_error=Y_ERROR, x_error=X_ERROR, **options):
    """A regressor with a full window, and the samples that come next."""
    x, y = plant(window + steps, x_error=x_error, **options)
    model = TolRegressor(y_error, x_error, window, outliers=outliers)
    samples = list(zip(x.tolist(), y.tolist(), strict=True))
    for sample in samples[:window]:
        model.learn(*sample)
    return model, samples[window:]


def speed():
    rows = []
    for name, inertia in [("independent inputs", 0), ("inputs that move smoothly", 20)]:
        model, samples = filled(1000, 10_000, inertia=inertia)
        ours, peer = cost_each(model.step, samples), warm_highs(*plant(1400, inertia=inertia), 1000)
        rows.append(
            [f"`step` with bounds, {name}", ours, "HiGHS kept warm, no bounds", f"{peer / ours:.0f}×"]
        )
    x, r, y, e = intervals(*plant(1000))
    ends = (x - r, x + r, y - e, y + e)
    ours, peer = (
        cpu_seconds(lambda: fit_tol(*ends), 200),
        cpu_seconds(lambda: oracles.max_tol(x, r, y, e), 10),
    )
    rows.append(["`fit_tol`, the maximum", 1e6 * ours, "SciPy's `linprog`", f"{peer / ours:.0f}×"])
    print_table("Tol, 1,000 × 7", ["Work", "µs", "Beside", "Faster by"], rows)

    cases = [
        *((f"Inputs: {inputs}", 1000, {"inputs": inputs, "x_error": 0.005}) for inputs in (1, 20, 40)),
        *((f"Window: {window:,}", window, {}) for window in (100, 1000, 10_000, 100_000)),
        ("Exact inputs", 1000, {"x_error": 0}),
        ("`outliers = 2`", 1000, {"outliers": 2}),
        ("Inconsistent", 1000, {"y_error": 0.1}),
    ]
    rows = []
    for name, window, options in cases:
        model, samples = filled(window, 1000, **options)
        costs = cost_of_each(model.step, samples)
        rows.append(
            [name, f"{costs.mean():,.0f}", f"{costs.max():,.0f}", 1e3 * cpu_seconds(model.refit(), 2)]
        )
    header = ["Against 6 inputs, window of 1,000", "`step`, µs", "Worst, µs", "Refit, ms"]
    print_table("Tol by size", header, rows)


def main():
    tightness()
    many_inputs()
    alarms()
    power_plant()
    speed()


if __name__ == "__main__":
    main()
