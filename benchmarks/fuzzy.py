"""The fuzzy regressions: accuracy, and speed beside pymoo and SciPy. Run as `python -m benchmarks.fuzzy`."""

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.indicators.hv import HV
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM
from pymoo.optimize import minimize
from skfuzzy import cmeans

from benchmarks.timing import cost_each, cpu_seconds, print_table
from streamest import FuzzyRegressor, fit_fuzzy, fit_fuzzy_line
from streamest.fuzzy.formula import Formula
from streamest.fuzzy.paper import PaperOptions, deviations
from streamest.fuzzy.triangles import Interval
from tests.core.fuzzy.oracles import DUNCAN, NIST, NITRITE, distances, evolved_objective, triangles_of

PUBLISHED = {
    "Duncan": [[0.1829, 0.2781], [0.4009, 0.5894]],
    "Nitrite": [[97093, 99896], [50.01, 50.02], [0.001, 0.002]],
}
LEVELS = np.array([0.5, 1, 2, 4, 6, 8, 12, 16])


class DuncanProblem(Problem):
    """The paper's two objectives for pymoo, vectorised over a population."""

    def __init__(self):
        super().__init__(n_var=7, n_obj=2, xl=0, xu=1)
        self.model = Formula("reaction")

    def _evaluate(self, genes, out):
        triangles = triangles_of(genes[:, :6].T, DUNCAN[3])
        out["F"] = distances(self.model, *DUNCAN[1:3], triangles, genes[:, 6]).T


def pymoo_front(seed):
    algorithm = NSGA2(70, crossover=SBX(prob=0.9, eta=20), mutation=PM(prob=1, prob_var=0.01, eta=20))
    return minimize(DuncanProblem(), algorithm, ("n_gen", 51), seed=seed).F  # it counts the random one


def papers_examples():
    rows = []
    for name, problem, generations in [("Duncan", DUNCAN, 50), ("Nitrite", NITRITE, 70)]:
        options, joint = PaperOptions(generations=generations), fit_fuzzy(*problem)
        found = {"Published": np.array(PUBLISHED[name])}
        for rule in ("endpoints", "corners"):
            found[f"Paper's method, {rule}"] = fit_fuzzy(
                *problem, "paper", rule=rule, paper=options
            ).intervals
        found |= {"Joint fit": joint.intervals, "α = ½ alone": fit_fuzzy(*problem, alpha=0.5).intervals}
        for source, intervals in found.items():
            box, study = Interval(intervals[:, :1], intervals[:, 1:]), joint.study
            cost = deviations(study.curve, study.levels.triangles, "corners", box, np.array([0.5])).sum()
            cells = ", ".join(f"[{lower:.5g}, {upper:.5g}]" for lower, upper in intervals.round(4))
            rows.append([name, source, cells, f"{cost:.4f}" if cost < 1 else f"{cost:,.0f}"])
    print_table("The paper's examples", ["Data", "Source", "Intervals", "f₁ + f₂ at α = ½"], rows)


def against_libraries(runs=30):
    ours, theirs = fit_fuzzy(*DUNCAN, "paper").compromises, [pymoo_front(seed) for seed in range(runs)]
    volume = HV(ref_point=np.array([0.3, 0.3]))

    def quartiles(measure, fronts):
        return "{1:.4f} ({0:.4f} to {2:.4f})".format(*np.percentile([*map(measure, fronts)], [25, 50, 75]))

    measures = {"Hypervolume to (0.3, 0.3)": volume, "Least f₁ + f₂": lambda front: front.sum(axis=1).min()}
    rows = [
        [name, *(quartiles(each, fronts) for fronts in (ours.fronts, theirs))]
        for name, each in measures.items()
    ]
    centres, memberships, *_ = cmeans(ours.alphas[None], 3, 2, error=1e-10, maxiter=1000, seed=0)
    sizes = np.bincount(memberships.argmax(axis=0))[centres.ravel().argsort()]
    rows.append(
        ["c-means centres", ours.centres.round(6).tolist(), np.sort(centres.ravel()).round(6).tolist()]
    )
    rows.append(["Cluster sizes", ours.sizes.tolist(), sizes.tolist()])
    print_table("Duncan's data, beside libraries", ["", "streamest", "pymoo and scikit-fuzzy"], rows)


def nist():
    rows = []
    for name, reference in NIST.items():
        model, x, y = Formula(reference["model"]), np.array(reference["x"]), np.array(reference["y"])
        certified, fit = np.array([*reference["certified"].values()]), fit_fuzzy(model, x, y)
        squares = [np.square(y - model(x, *theta)).sum() for theta in (fit.confidence().estimate, certified)]
        at_certified = fit_fuzzy(
            model, x, y, np.sort(certified[:, None] * [0.2, 5]), start=certified
        ).objective
        rows.append(
            [name, len(certified), f"{squares[0] / squares[1]:.6f}", f"{fit.objective / at_certified:.6f}"]
        )
    header = [
        "Set",
        "Parameters",
        "Least squares ÷ certified",
        "Fuzzy objective ÷ that from the certified start",
    ]
    print_table("NIST's reference sets, with no bounds and no start", header, rows)


def interval_coverage(trials=100):
    model, x, theta, held = Formula("reaction"), DUNCAN[1], np.array([0.2, 0.5]), []
    for seed in range(trials):
        y = model(x, *theta)[:, None] + np.random.default_rng(seed).normal(0, 0.05, (6, 4))
        fit = fit_fuzzy(model, x, y, DUNCAN[3], rule="corners")
        crisp = fit.confidence()
        intervals = np.array([fit.parameters[:, ::2], fit.intervals, crisp.wald, crisp.jackknife])
        held.append((intervals[..., 0] <= theta) & (theta <= intervals[..., 1]))
    names = ["Fuzzy, α = 0", "Fuzzy, α = ½", "95% Wald", "95% jackknife"]
    rows = [
        [name, f"{k1:.0%}", f"{k2:.0%}"] for name, (k1, k2) in zip(names, np.mean(held, axis=0), strict=True)
    ]
    print_table("How often an interval holds the true parameter", ["Interval", "k1", "k2"], rows)


def line_errors(trials=400):
    random, rows = np.random.default_rng(0), []
    noises = {
        "Uniform": lambda: random.uniform(-(3**0.5), 3**0.5, 30),
        "Normal": lambda: random.normal(size=30),
        "Student's t₃": lambda: random.standard_t(3, 30),
        "Normal, with 10% at +15": lambda: random.normal(size=30) + 15 * (random.random(30) < 0.1),
    }
    for name, noise in noises.items():
        slopes = []
        for _ in range(trials):
            x = random.uniform(0, 10, (30, 1)) + np.array([-0.5, 0, 0.5])
            y = 1 + 2 * x + noise()[:, None]
            slopes.append(
                [fit_fuzzy_line(x, y, method=each).slope for each in ("least_squares", "minsadbesd")]
            )
        rows.append(
            [name, *(f"{error:.3f}" for error in np.sqrt(np.square(np.array(slopes) - 2).mean(axis=0)))]
        )
    print_table("The slope's root-mean-square error", ["Noise", "Least squares", "MINSADBESD"], rows)


def streams(size=4000, deviation=0.2):
    random, time, rows = np.random.default_rng(0), np.arange(size), []
    x, noise = random.choice(LEVELS, size), random.normal(0, deviation, size)
    rate, spikes = 10 * x / (3 + x), 1e6 * (random.random(size) < 0.005)
    cases = {
        "Steady": ("michaelis_menten", rate, noise),
        "0.5% spikes": ("michaelis_menten", rate, noise + spikes),
        "A step of 30%": ("michaelis_menten", rate * np.where(time < size // 2, 1, 1.3), noise),
        "A drift of 80%": ("michaelis_menten", rate * (1 + 0.8 * time / size), noise),
        "A fast swing of ±20%": ("michaelis_menten", rate * (1 + 0.2 * np.sin(time / 50)), noise),
        "A line, the wrong model": ("line", rate, noise),
    }
    for name, (model, truth, error) in cases.items():
        y = truth + error
        answers = FuzzyRegressor(model).run(x, y)
        good = answers.quality == "good"
        held = ((answers.lower <= y) & (y <= answers.upper))[good]
        wrong = (np.abs(answers.value - truth)[good] > 3 * deviation).sum()
        rows.append([name, f"{good.mean():.1%}", f"{held.mean():.1%}" if good.any() else "", wrong])
    print_table("Streams", ["Stream", "Good", "Of those, within the 90% bounds", "Good, but 3σ wrong"], rows)


def speed():
    paper = cpu_seconds(lambda: fit_fuzzy(*DUNCAN, "paper"))
    pymoo = 100 * cpu_seconds(lambda: [pymoo_front(seed) for seed in range(3)])
    rows = [["The paper's 300 runs, Duncan", paper, "pymoo, from 3 runs", pymoo, pymoo / paper]]
    for name, (text, *problem) in {"Duncan": DUNCAN, "nitrite": NITRITE}.items():
        ours = cpu_seconds(lambda text=text, problem=problem: fit_fuzzy(text, *problem))
        theirs = cpu_seconds(lambda text=text, problem=problem: evolved_objective(Formula(text), *problem), 1)
        rows.append([f"Joint fit, {name}", ours, "SciPy's differential evolution", theirs, theirs / ours])
    print_table("Fuzzy fits", ["Fit", "CPU s", "Peer", "Its CPU s", "Ratio"], rows)

    random, rows = np.random.default_rng(0), []
    for count in (20, 200, 2000):
        x, y = np.sort(random.normal(size=(2, count, 3)))
        rows.append([count, 1e3 * cpu_seconds(lambda x=x, y=y: fit_fuzzy_line(x, y, method="minsadbesd"), 1)])
    print_table("MINSADBESD", ["Observations", "CPU ms"], [[count, f"{cost:,.1f}"] for count, cost in rows])
    header = ["Window", "step, µs", "run, µs a sample", "First fit, ms", "Refit, ms", "adopt, ms"]
    print_table(
        "FuzzyRegressor, Michaelis–Menten", header, [stream_costs(size) for size in (100, 1000, 100_000)]
    )


def stream_costs(window):
    random = np.random.default_rng(0)
    x = random.uniform(0.5, 16, window + 20_000)
    y = 10 * x / (3 + x) + random.normal(0, 0.2, len(x))
    model = FuzzyRegressor("michaelis_menten", window=window)
    model.defer_refits()
    model.run(x[:window], y[:window])
    first = cpu_seconds(job := model.refit())
    model.adopt(job())
    step = cost_each(model.step, np.c_[x, y][window:].tolist())
    run = cpu_seconds(lambda: model.run(x[window:], y[window:])) / 20_000
    refit, summary = cpu_seconds(job := model.refit()), job()
    return [
        f"{window:,}",
        step,
        1e6 * run,
        1e3 * first,
        1e3 * refit,
        1e3 * cpu_seconds(lambda: model.adopt(summary)),
    ]


def main():
    for table in (papers_examples, against_libraries, nist, interval_coverage, line_errors, streams, speed):
        table()


if __name__ == "__main__":
    main()
