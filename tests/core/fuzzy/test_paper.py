import numpy as np
import pytest

from streamest import fit_fuzzy
from streamest.core.errors import UserError
from streamest.fuzzy.formula import Formula
from streamest.fuzzy.nsga import evolve, rank
from streamest.fuzzy.paper import PaperOptions, c_means, deviations, topsis
from streamest.fuzzy.triangles import Interval
from tests.core.fuzzy.oracles import DUNCAN, NITRITE, distances

SMALL = PaperOptions(runs=9, population=11, generations=5)


@pytest.fixture(scope="module")
def duncan():
    return fit_fuzzy(*DUNCAN, method="paper")


def test_duncans_example(duncan):
    np.testing.assert_allclose(duncan.intervals, [[0.223, 0.242], [0.380, 0.461]], atol=0.015)
    found = duncan.compromises
    assert found.sizes.sum() == 300
    assert (found.clusters == np.abs(found.alphas[:, None] - found.centres).argmin(axis=1)).all()
    assert found.centres[0] < duncan.alpha < found.centres[2]
    assert (duncan.intervals == np.median(found.intervals[found.clusters == 1], axis=0)).all()


def test_each_compromise_has_its_true_costs_and_lies_on_its_front(duncan):
    found = duncan.compromises
    expected = distances(Formula("reaction"), *DUNCAN[1:3], found.triangles.transpose(1, 2, 0), found.alphas)
    np.testing.assert_allclose(found.costs, expected.T)
    for costs, front in zip(found.costs, found.fronts, strict=True):
        assert costs.tolist() in front.tolist()
        assert (np.diff(front, axis=0) * [1, -1] > 0).all()


@pytest.mark.parametrize("rule", ["corners", "range", "endpoints"])
def test_a_seed_fixes_the_result_and_progress_reaches_its_end(rule):
    calls = []
    first = fit_fuzzy(*DUNCAN, "paper", rule=rule, paper=SMALL, progress=lambda *done: calls.append(done))
    again = fit_fuzzy(*DUNCAN, "paper", rule=rule, paper=SMALL)
    other = fit_fuzzy(*DUNCAN, "paper", rule=rule, paper=PaperOptions(9, 11, 5, seed=1))
    assert first.intervals.tolist() == again.intervals.tolist() != other.intervals.tolist()
    assert calls == [(done, 6) for done in range(1, 7)]


def test_the_published_nitrite_intervals_do_not_fit():
    study = fit_fuzzy(*NITRITE, "paper", paper=SMALL).study
    box = Interval(np.array([[97093], [50.01], [0.001]]), np.array([[99896], [50.02], [0.002]]))
    costs = deviations(study.curve, study.levels.triangles, "corners", box, np.array([0.5]))
    assert costs.sum() == pytest.approx(360821, abs=1)


def test_parameters_where_the_model_is_undefined_are_avoided():
    fit = fit_fuzzy(
        "sqrt(a)*x", [1, 2], [[1, 2, 3], [2, 4, 6]], [(-9, 16)], "paper", paper=PaperOptions(9, 30, 20)
    )
    assert 1 <= fit.intervals[0, 0] < 4 < fit.intervals[0, 1] <= 9


@pytest.mark.parametrize("seed", range(5))
def test_ranking_follows_debs_definition(seed):
    costs = np.random.default_rng(seed).random((2, 4, 30))
    order, fronts = rank(costs, 30)
    for run in range(4):
        points, left, merit = costs[:, run].T, set(range(30)), {}
        for number in range(30):
            front = [i for i in left if not any((points[j] < points[i]).all() for j in left)]
            front.sort(key=lambda i: points[i, 0])
            for place, i in enumerate(front):
                inner = 0 < place < len(front) - 1
                gaps = np.abs(points[front[place + 1]] - points[front[place - 1]]) if inner else np.inf
                merit[i] = (number, -np.sum(gaps / (np.ptp(points[front], axis=0) + 1e-300)))
            left -= set(front)
        assert [merit[i] for i in order[run]] == sorted(merit.values())
        assert fronts[run].tolist() == [merit[i][0] for i in order[run]]
    assert (rank(costs, 10)[1] == fronts[:, :10]).all()


def test_every_run_reaches_the_known_front_of_zdt1():
    def zdt1(genes):
        g = 1 + 9 * genes[1:].mean(axis=0)
        return np.array([genes[0], g - np.sqrt(genes[0] * g)])

    generations = evolve(zdt1, (4, 10, 40), np.random.default_rng(0))
    f1, f2 = [next(generations) for _ in range(150)][-1].costs
    assert np.abs(f2 - 1 + np.sqrt(f1)).mean(axis=1).max() < 0.02
    assert np.median(np.ptp(f1, axis=1)) > 0.95


def test_topsis_takes_the_knee_whatever_the_units_and_survives_one_point():
    costs = np.array([[[1, 2, 9, 0]] * 2, [[9000, 2000, 1000, 0], [0, 0, 0, 0]]], float)
    allowed = np.array([[True, True, True, False], [False, False, True, False]])
    assert topsis(costs, allowed).tolist() == [1, 2]


def test_c_means_ends_at_a_minimum_of_bezdeks_objective():
    values = np.random.default_rng(0).beta(2, 1, 200)
    centres, memberships = c_means(values, np.array([0.2, 0.5, 0.8]))

    def objective(centres):
        return (1 / (1 / np.square(values - centres[:, None])).sum(axis=0)).sum()

    assert all(objective(centres) < objective(centres + 1e-4 * nudge) for nudge in [*np.eye(3), *-np.eye(3)])
    np.testing.assert_allclose(memberships.sum(axis=0), 1)
    np.testing.assert_allclose(c_means(np.ones(5), np.ones(3))[0], 1)


@pytest.mark.parametrize("options", [{"runs": 2}, {"population": 3}, {"generations": -1}, {"runs": 10**6}])
def test_impossible_sizes_are_refused(options):
    with pytest.raises(UserError, match=next(iter(options))):
        PaperOptions(**options)
