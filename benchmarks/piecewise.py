"""The piecewise regressor beside its paper, batch models and River: `python -m benchmarks.piecewise`."""

from itertools import product

import numpy as np

from benchmarks.timing import cost_each, cost_of_each, cpu_seconds, print_table, real_columns, w
from streamest import Estimates, PiecewiseRegressor
from streamest_sim.drifting import drifting
from streamest_sim.plant import CROWDING, plant

TAUGHT, ASKED = 4000, 1000
SETTLING = 300  # the first samples of a stream, which no score counts
RIVERS = ("linear", "Hoeffding tree", "adaptive tree", "k-NN", "Mondrian forest")


def river_model(name):
    from river import forest, linear_model, neighbors, preprocessing, tree

    if name == "Mondrian forest":
        return forest.AMFRegressor(seed=0)
    learners = {
        "linear": linear_model.LinearRegression(),
        "Hoeffding tree": tree.HoeffdingTreeRegressor(),
        "adaptive tree": tree.HoeffdingAdaptiveTreeRegressor(seed=0),
        "k-NN": neighbors.KNNRegressor(engine=neighbors.LazySearch(window_size=1000)),
    }
    return preprocessing.StandardScaler() | learners[name]


def as_dicts(x):
    return [dict(enumerate(row)) for row in x.tolist()]


def late_answers(model, x, y, delay, receipts=True):
    """Each row's estimate, when its measurement comes `delay` rows later."""
    made = []
    for now, row in enumerate(x):
        if (then := now - delay) >= 0:
            model.learn(x[then], y[then], receipt=made[then].receipt if receipts else ())
        made.append(model.step(row))
    numbers = np.array([(answer.value, answer.lower, answer.upper) for answer in made], float)
    return Estimates(*numbers.T, np.array([answer.quality for answer in made]))


def rivers_late(name, x, y, delay):
    model, rows, values = river_model(name), as_dicts(x), []
    for now, row in enumerate(rows):
        if now >= delay:
            model.learn_one(rows[now - delay], y[now - delay])
        values.append(model.predict_one(row))
    return np.array(values, float)


def ours(**settings):
    def predict(x, y, queries):
        model = PiecewiseRegressor(**settings)
        model.run(x, y)
        return model.run(queries).value

    return predict


def rivers(name):
    def predict(x, y, queries):
        model = river_model(name)
        for row, target in zip(as_dicts(x), y.tolist(), strict=True):
            model.learn_one(row, target)
        return np.array([model.predict_one(row) for row in as_dicts(queries)], float)

    return predict


def gradient_boosting(x, y, queries):
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(random_state=0).fit(x, y).predict(queries)


def gaussian_process(x, y, queries):
    """Exact on all the samples, with a length for each input tuned on the first 400."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    start = 10 * RBF(np.full(x.shape[1], 5.0)) + WhiteKernel(1e-3)
    tuned = GaussianProcessRegressor(start, normalize_y=True).fit(x[:400], y[:400]).kernel_
    return GaussianProcessRegressor(tuned, optimizer=None, normalize_y=True).fit(x, y).predict(queries)


def local_polynomial(powers):
    """A weighted fit round each query, with the Gaussian bandwidth that does best on held-out samples."""

    def fit(x, y, queries, width):
        values = []
        for query in queries:
            offsets = x - query
            design = np.column_stack([np.ones(len(x)), *(offsets**power for power in powers)])
            weighted = design.T * np.exp(-0.5 * np.square(offsets / width).sum(axis=1))
            values.append(np.linalg.lstsq(weighted @ design, weighted @ y)[0][0])
        return np.array(values)

    def predict(x, y, queries):
        def error(width):
            return w(y[:200], fit(x[200:], y[200:], x[:200], width))

        width = np.full(x.shape[1], 0.5)
        for factor, along in product((4, 1.6), np.eye(x.shape[1])):
            width = min((width * factor ** (power * along) for power in (-1, 0, 1)), key=error)
        return fit(x, y, queries, width)

    return predict


def papers_experiments():
    models = {
        "Nadaraya–Watson, global": ours(method="nadaraya_watson", sub_areas=1),
        "Nadaraya–Watson, 8 clusters": ours(method="nadaraya_watson"),
        "Nadaraya–Watson, 2×2×2 grid": ours(method="nadaraya_watson", partition="grid"),
        "**The default, one pass**": ours(),
        "River Hoeffding tree": rivers("Hoeffding tree"),
        "River k-NN": rivers("k-NN"),
        "Gradient boosting, batch": gradient_boosting,
        "Local-linear fit, tuned, batch": local_polynomial([1]),
        "Local fit with squares, tuned, batch": local_polynomial([1, 2]),
        "Exact Gaussian process, batch": gaussian_process,
    }

    def error(model, crowding):
        plants = (plant(TAUGHT + ASKED, crowding=crowding, seed=seed) for seed in range(3))
        return np.mean(
            [w(truth[TAUGHT:], model(x[:TAUGHT], y[:TAUGHT], x[TAUGHT:])) for x, y, truth in plants]
        )

    rows = [[name, *(error(model, crowding) for crowding in CROWDING)] for name, model in models.items()]
    print_table("The paper's three experiments, w", ["Model", "Even", "Uneven", "Very uneven"], rows)


def contest(name, x, y, delay):
    """A table's row: our error and coverage, then the last measurement's error and that of River's best."""
    result, scored = late_answers(PiecewiseRegressor(), x, y, delay), slice(SETTLING, None)
    covered = np.mean(((result.lower <= y) & (y <= result.upper))[scored])
    error, best = min((w(y[scored], rivers_late(peer, x, y, delay)[scored]), peer) for peer in RIVERS)
    last = w(y[scored], np.roll(y, delay)[scored])
    return [name, delay, w(y[scored], result.value[scored]), covered, last, f"{error:.3g} ({best})"]


def late_measurements():
    header = ["Plant", "Delay", "streamest", "Coverage", "Last measurement", "River's best"]
    plants = {drift: drifting(2000, drift=drift) for drift in ("offset", "slope", "fouling", "wander")}
    rows = [contest(name, x, y, delay) for name, (x, y, _) in plants.items() for delay in (1, 8, 24)]
    print_table("Drifting plants, w", header, rows)

    rows = []
    if columns := real_columns("power_plant_ccpp", "AT", "V", "AP", "RH", "PE"):
        table = np.column_stack(columns)[:3000]
        rows.append(contest("Power plant", table[:, :-1], table[:, -1], 1))
    if columns := real_columns("debutanizer", *(f"u{tag}" for tag in range(1, 8)), "y"):
        *tags, y = columns
        lagged = [np.roll(tag, lag) for tag in tags for lag in (0, 4, 8, 12, 16)] + [
            np.roll(y, 8),
            np.roll(y, 9),
        ]
        rows += [contest("Debutanizer", np.column_stack(tags), y, delay) for delay in (8, 24)]
        rows.append(contest("Debutanizer, with lags", np.column_stack(lagged)[16:], y[16:], 8))
    if rows:
        print_table("Real plants, w", header, rows)


def curved_plant(samples, inputs):
    random = np.random.default_rng(0)
    x = random.uniform(0, 3, (samples, inputs))
    return x, np.sin(x[:, 0]) * x[:, -1] + x.mean(axis=1) + random.normal(0, 0.05, samples)


def step_costs(name, x, y, **settings):
    """A table's row, timed once the first quarter of the samples is learned."""
    model, taught = PiecewiseRegressor(**settings), len(x) // 4
    model.run(x[:taught], y[:taught])
    model.estimate(x[0])  # loads the kernels that `run` does not use
    costs = cost_of_each(model.step, list(zip(x[taught:].tolist(), y[taught:].tolist(), strict=True)))
    state = sum(value.nbytes for value in model.export_state().values() if isinstance(value, np.ndarray))
    return [name, costs.mean(), *(round(cost) for cost in np.percentile(costs, [50, 99.9, 100])), state / 1e6]


def speed():
    x, y, _ = plant(20_000, crowding="uneven")
    model, peer, dicts = PiecewiseRegressor(), river_model("Hoeffding tree"), as_dicts(x)

    def river_step(row, target):
        peer.predict_one(row)
        peer.learn_one(row, target)

    costs = {}
    for name, step, rows in [
        ("`step`", model.step, x.tolist()),
        ("River's Hoeffding tree", river_step, dicts),
    ]:
        samples = list(zip(rows, y.tolist(), strict=True))
        cost_each(step, samples[:TAUGHT])
        costs[name] = cost_each(step, samples[TAUGHT:])
    costs["`run`, from empty"] = 1e6 * cpu_seconds(lambda: PiecewiseRegressor().run(x, y)) / len(x)
    costs["`step`, unmeasured"] = cost_each(model.step, [(row,) for row in x[:5000].tolist()])
    rows = [[name, cost, costs["River's Hoeffding tree"] / cost] for name, cost in costs.items()]
    print_table("Piecewise, 6 inputs", ["Call", "µs a sample", "River's time over this"], rows)

    ridge = 5 * np.exp(-8 * (x[:, 0] - x[:, 1]) ** 2) + y
    PiecewiseRegressor(method="nadaraya_watson").run(x[:50], y[:50])  # compiles
    rows = [step_costs("6 inputs", x, y), step_costs("6 inputs, a sharp ridge", x, ridge)]
    rows += [step_costs(f"{inputs} input(s)", *curved_plant(20_000, inputs)) for inputs in (1, 15, 40)]
    rows += [
        step_costs("Window of 100", x, y, window=100),
        step_costs("Window of 100,000", *plant(150_000, crowding="uneven")[:2], window=100_000),
        step_costs("With the gradient", x, y, gradient=True),
        step_costs("Nadaraya–Watson", x, y, method="nadaraya_watson"),
    ]
    header = ["Case", "Mean, µs", "Median", "99.9th percentile", "Worst", "State, MB"]
    print_table("Piecewise `step`, rebuilds included", header, rows)


def main():
    papers_experiments()
    late_measurements()
    speed()


if __name__ == "__main__":
    main()
